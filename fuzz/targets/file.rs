//! Whole logs, edited and with their checksums repaired, through every reader.
#![no_main]

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use siltlog::{Blob, Compaction, Config, Index, Reader, Record, Salvage, WriteOptions, Writer};
use siltlog_core::coding::Plain;
use siltlog_core::coding::deflate::Inflater;
use siltlog_core::frame::{self, Head, Kind};
use siltlog_core::reader::{InMemory, Rows};
use siltlog_core::record::FieldType;
use siltlog_core::scanner::{Event, Scanner, Step};
use siltlog_tests::sweep::IDENTITY;

#[derive(Record)]
enum State {
    Idle,
    Moving { speed: f32, path: Vec<[i16; 2]> },
}

#[derive(Record)]
struct Sample {
    #[silt(time = "ms", wraps)]
    t: u32,
    on: Option<bool>,
    note: String,
    state: State,
    tags: Vec<Option<f64>>,
}

#[derive(Record)]
struct Photo {
    #[silt(time = "ms")]
    t: u64,
    image: Blob,
}

fn sample(n: u32) -> Sample {
    let state = if n % 3 == 1 {
        State::Idle
    } else {
        State::Moving { speed: n as f32 / 10.0, path: vec![[n as i16, -3]; n as usize % 4] }
    };
    let tags = (0..n % 3).map(|key| (n % 5 > key).then(|| f64::from(n).sqrt())).collect();
    Sample {
        t: n * 10 + n % 3,
        on: (n % 7 > 1).then_some(n % 4 > 1),
        note: format!("motor {} is warm", n % 11),
        state,
        tags,
    }
}

/// A row, a block, a block in pages and a blob, in each of two boots.
static FRAMES: LazyLock<Vec<(Head, Vec<u8>)>> = LazyLock::new(|| {
    let (mut bytes, mut frames, mut scanner) = (Vec::new(), Vec::new(), Scanner::new());
    for (boot, commits) in [(0, [1, 40, 150]), (1, [2, 0, 0])] {
        let mut options = WriteOptions::default();
        options.config = Config::new(IDENTITY);
        (options.config.boot, options.config.position, options.config.page_len) =
            (boot, frames.len() as u64, 512);
        let mut log = Writer::new(&mut bytes, options).unwrap();
        let (samples, photos) =
            (log.stream::<Sample>("samples").unwrap(), log.stream::<Photo>("photos").unwrap());
        log.index(samples, Index::Bloom("note")).unwrap();
        for rows in commits {
            (0..rows).for_each(|n| log.push(samples, &sample(n)).unwrap());
            log.commit().unwrap();
        }
        let image = log.write_blob(photos, "image", &[7; 700][..]).unwrap();
        log.push(photos, &Photo { t: 1, image }).unwrap();
        log.finish().unwrap();
        while let Step::Event(Event::Frame { frame, .. }) =
            scanner.next(Plain, &bytes[scanner.offset() as usize..], true).unwrap()
        {
            frames.push((
                frame.head,
                frame.body(&mut vec![0; frame.scratch_len()]).unwrap().to_vec(),
            ));
        }
    }
    frames
});

#[derive(Arbitrary, Debug)]
enum Edit {
    Set { at: u16, byte: u8 },
    Splice { at: u16, len: u8, bytes: Vec<u8> },
    Head { kind: u8, position: u64, boot: u32 },
    Copy { to: u8 },
    Drop,
}

fn edited(edits: &[(u8, Edit)]) -> Vec<u8> {
    let mut frames = FRAMES.clone();
    for (index, edit) in edits.iter().take(4) {
        let (index, count) = (usize::from(*index) % frames.len(), frames.len());
        let (head, body) = &mut frames[index];
        let (end, place) = (body.len(), |at: u16| usize::from(at) % (body.len() + 1));
        match *edit {
            Edit::Set { at, byte } => {
                let at = place(at);
                body.get_mut(at).into_iter().for_each(|old| *old = byte);
            }
            Edit::Splice { at, len, ref bytes } => {
                drop(body.splice(
                    place(at)..end.min(place(at) + usize::from(len)),
                    bytes.iter().copied(),
                ))
            }
            Edit::Head { kind, position, boot } => {
                *head = Head { kind: Kind(kind % 0x80), position, boot }
            }
            Edit::Copy { to } => frames[usize::from(to) % count].1 = body.clone(),
            Edit::Drop => drop(frames.remove(index)),
        }
    }
    let mut log = Vec::new();
    for (head, body) in frames {
        let key = IDENTITY.key().for_kind(head.kind);
        let mut bytes = vec![0; frame::max_encoded_len(body.len())];
        let len = frame::encode(Plain, key, head, &body, &mut bytes).unwrap();
        log.extend_from_slice(&bytes[..len]);
    }
    log
}

/// Counts the rows that can be read, in each way that there is.
fn read(log: &[u8]) -> siltlog::Result<usize> {
    let (log, mut rows) = (Reader::from_bytes(log.to_vec())?, 0);
    for stream in log.streams() {
        let scan = || log.scan(&stream.name).unwrap().skip_damaged();
        for scan in [scan(), scan().scaled().with_column("_utc").with_column("_row")] {
            rows += scan
                .batches()
                .into_iter()
                .flatten()
                .map_while(Result::ok)
                .map(|batch| batch.num_rows())
                .sum::<usize>();
        }
        rows += scan().rows::<Sample>().into_iter().flatten().map_while(Result::ok).count();
        let filtered = scan().filter("t > 100 and _row != 3".parse().unwrap());
        for scan in [filtered, scan().byte_range(900..4000), scan().row_range(30..50)] {
            scan.batches().into_iter().flatten().map_while(Result::ok).for_each(drop);
        }
    }
    Ok(rows)
}

/// Compacts a log with the one that it was edited from, and reads the result.
fn compact(log: &[u8]) -> siltlog::Result<usize> {
    let (mut options, mut compacted) = (Compaction::default(), Vec::new());
    options.skip_damaged = true;
    Reader::concat([Reader::from_bytes(log.to_vec())?, Reader::from_bytes(edited(&[]))?])?
        .compact(&options, &mut compacted)?;
    read(&compacted)
}

fn read_on_device(log: &[u8]) {
    let (mut buffer, mut scratch) = ([0; 2048], [0; 1024]);
    let Ok(mut reader) =
        siltlog_core::Reader::new(InMemory::new(log), "samples", Sample::SCHEMA, &mut buffer)
    else {
        return;
    };
    for _ in 0..FRAMES.len() {
        if let Ok(Some(block)) = reader.next_block() {
            Rows::<Sample, { Sample::COLUMNS }>::with_strings(
                &block,
                &mut scratch,
                &mut Inflater::new(),
            )
            .into_iter()
            .flatten()
            .for_each(drop);
        }
    }
}

libfuzzer_sys::fuzz_target!(|edits: Vec<(u8, Edit)>| {
    let (log, mut recovered) = (edited(&edits), Vec::new());
    let rows = read(&log);
    assert!(!edits.is_empty() || rows.unwrap() == 3 * 193 + 2 * 2);
    let compacted = compact(&log);
    assert!(!edits.is_empty() || compacted.unwrap() == 3 * 193 + 2 * 2);
    read_on_device(&log);
    if Salvage::from_bytes(log).and_then(|salvage| salvage.write(0, &mut recovered)).is_ok() {
        let _ = Reader::from_bytes(recovered);
    }
});
