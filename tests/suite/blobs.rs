//! Values larger than RAM, pages of large blocks, and the choice of compression.

use std::io::Read;

use arrow_array::cast::AsArray;
use fastrand::Rng;
use siltlog::{Error, Reader, Scan};
use siltlog_core::frame::Kind;
use siltlog_core::writer::least_buffer;
use siltlog_core::{Blob, Config, Record, WriteError, Writer};

use crate::support::{IDENTITY, add, frames, log_of, open, read_rows, shown, signals};

#[derive(Record)]
struct Shot {
    n: u32,
    image: Blob,
}

#[derive(Record, Debug, PartialEq)]
struct Number {
    n: u32,
}

fn image(n: u32, len: usize) -> Vec<u8> {
    signals::bytes(&mut Rng::with_seed(n.into()), len)
}

fn images(scan: Scan) -> Result<Vec<Vec<u8>>, Error> {
    let batches = scan.columns(["image"]).batches()?.collect::<Result<Vec<_>, _>>()?;
    Ok(batches
        .iter()
        .flat_map(|batch| {
            batch.column(0).as_binary::<i32>().iter().map(|image| image.unwrap().to_vec())
        })
        .collect())
}

/// Shots of these lengths through a buffer of `len` bytes, with other rows between their pieces.
fn shots(len: usize, lengths: &[usize]) -> Vec<u8> {
    let (mut buffer, mut out, mut ticks) = (vec![0; len], Vec::new(), 0..);
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let (shots, others) =
        (log.stream::<Shot>("shots").unwrap(), log.stream::<Number>("ticks").unwrap());
    for (n, &len) in (0..).zip(lengths) {
        let mut blob = log.begin_blob(shots, "image").unwrap();
        for part in image(n, len).chunks(1500) {
            log.write_blob(&mut blob, part, &mut out).unwrap();
            log.write(others, &Number { n: ticks.next().unwrap() }, &mut out).unwrap();
        }
        log.write(shots, &Shot { n, image: blob.finish() }, &mut out).unwrap();
    }
    log.finish(&mut out).unwrap();
    assert!(read_rows::<Number>(&out, "ticks").iter().map(|tick| tick.n).eq(0..ticks.start));
    out
}

#[test]
fn blobs_go_through_any_buffer_while_other_streams_log() {
    for (len, lengths) in [
        (4096, [1_000_000, 0, 1]),
        (least_buffer(&[Shot::SCHEMA, Number::SCHEMA], 64), [5000, 3, 0]),
    ] {
        let expected: Vec<_> = (0..).zip(lengths).map(|(n, len)| image(n, len)).collect();
        assert!(images(open(&shots(len, &lengths)).scan("shots").unwrap()).unwrap() == expected);
    }
}

#[test]
fn a_value_is_never_returned_shortened() {
    let log = shots(4096, &[3000, 3000, 3000]);
    let pieces: Vec<_> = frames(&log)
        .into_iter()
        .filter(|frame| frame.head.kind == Kind::PIECE && frame.body[1] == 1)
        .collect();
    assert!(pieces.len() >= 4);
    for place in pieces
        .iter()
        .flat_map(|piece| (piece.bytes.start..piece.bytes.start + 12).chain([piece.bytes.end - 9]))
    {
        let mut damaged = log.clone();
        damaged[place] ^= 0x10;
        let scan = open(&damaged).scan("shots").unwrap();
        assert!(matches!(images(scan.clone()), Err(Error::Damaged(_))), "byte {place}");
        assert_eq!(images(scan.clone().skip_damaged()).unwrap(), [image(0, 3000), image(2, 3000)]);
        assert_eq!(shown(scan.clone().skip_damaged().columns(["n"])), ["0", "1", "2"]);

        let mut rows = scan.skip_damaged().rows::<Shot>().unwrap();
        let shot = rows.nth(1).unwrap().unwrap();
        assert!(rows.blob(shot.image).unwrap().read_to_end(&mut Vec::new()).is_err());
    }
    for cut in (100..log.len()).step_by(97) {
        let found = images(open(&log[..cut]).scan("shots").unwrap()).unwrap();
        assert!(found.iter().zip(0..).all(|(found, n)| *found == image(n, 3000)));
    }
}

#[test]
fn reading_other_columns_reads_neither_blobs_nor_pages() {
    #[derive(Record)]
    struct Sweep {
        n: u32,
        noise: [u64; 8],
    }
    let log = log_of(IDENTITY, |log| {
        let shots = log.stream::<Shot>("shots").unwrap();
        for n in 0..8 {
            let image = log.write_blob(shots, "image", &image(n, 1 << 20)[..]).unwrap();
            log.push(shots, &Shot { n, image }).unwrap();
        }
    });
    let mut config = Config::new(IDENTITY);
    config.block_len = 4 << 20;
    let paged = log_of(config, |log| {
        let mut rng = Rng::with_seed(1);
        add(
            log,
            "shots",
            (0..100_000).map(|n| Sweep { n, noise: std::array::from_fn(|_| rng.u64(..)) }),
        );
    });
    assert!(frames(&paged).iter().all(|frame| frame.body.len() < (64 << 10) + 20));

    for (bytes, rows) in [(log, 8), (paged, 100_000)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let reader = Reader::open(&file).unwrap();
        assert!(
            reader
                .scan("shots")
                .unwrap()
                .rows::<Number>()
                .unwrap()
                .map(|row| row.unwrap().n)
                .eq(0..rows)
        );
        println!("{} of {} bytes were read", reader.traffic().bytes, reader.byte_len());
        assert!(reader.traffic().bytes < reader.byte_len() / 20);
    }
}

#[test]
fn a_damaged_page_costs_its_block_only_where_its_column_is_read() {
    #[derive(Record)]
    struct Two {
        n: u32,
        noise: u32,
    }
    let mut config = Config::new(IDENTITY);
    (config.block_len, config.page_len) = (2000, 500);
    let mut log = log_of(config, |log| {
        add(log, "s", (0..1000).map(|n| Two { n, noise: Rng::with_seed(n.into()).u32(..) }))
    });
    let page = frames(&log)
        .into_iter()
        .find(|frame| frame.head.kind == Kind::PAGE && frame.body[1] == 1)
        .unwrap();
    log[page.bytes.start + 100] ^= 1;

    let scan = open(&log).scan("s").unwrap();
    assert_eq!(shown(scan.clone().columns(["n"])).len(), 1000);
    assert!(matches!(scan.clone().batches().unwrap().next(), Some(Err(Error::Damaged(_)))));
    let mut batches = scan.skip_damaged().batches().unwrap();
    let rows: usize = batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum();
    assert!(rows > 400 && batches.skipped()[0].rows == (0..1000 - rows as u64));

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    assert!(Reader::open_verified(&file).unwrap().health().is_damaged());
}

#[test]
fn many_large_blobs_come_in_batches_of_bounded_size() {
    #[derive(Record)]
    struct Burst {
        #[silt(compress)]
        images: Vec<Option<Blob>>,
    }
    let log = log_of(IDENTITY, |log| {
        let stream = log.stream::<Burst>("s").unwrap();
        let blob = log.write_blob(stream, "images", std::io::repeat(7).take(10 << 20)).unwrap();
        (0..8).for_each(|_| {
            log.push(stream, &Burst { images: vec![Some(blob), None, Some(blob)] }).unwrap()
        });
    });
    assert!(log.len() < 100_000, "the attribute reaches the blobs of a list");
    let batches = open(&log).scan("s").unwrap().batches().unwrap().map(Result::unwrap);
    let sizes: Vec<_> = batches
        .map(|batch| {
            (
                batch.num_rows(),
                batch.column(0).as_list::<i32>().values().as_binary::<i32>().values().len(),
            )
        })
        .collect();
    assert_eq!(sizes, [(2, 40 << 20); 4]);
}

#[test]
fn compression_is_chosen_for_each_column() {
    #[derive(Record)]
    struct Choices<'a> {
        text: &'a str,
        #[silt(compress = false)]
        sealed: &'a [u8],
        raw: Blob,
        #[silt(compress)]
        dump: Blob,
    }
    let (mut buffer, mut out) = ([0; 8192], Vec::new());
    let mut log = Writer::new(&mut buffer, IDENTITY).unwrap();
    let stream = log.stream::<Choices>("s").unwrap();
    assert_eq!(log.begin_blob(stream, "text").unwrap_err(), WriteError::NoSuchBlob);
    for _ in 0..3 {
        let [raw, dump] = [("raw", b'r'), ("dump", b'd')].map(|(field, byte)| {
            let mut blob = log.begin_blob(stream, field).unwrap();
            log.write_blob(&mut blob, &[byte; 200], &mut out).unwrap();
            blob.finish()
        });
        log.write(
            stream,
            &Choices { text: &"t".repeat(200), sealed: &[b's'; 200], raw, dump },
            &mut out,
        )
        .unwrap();
    }
    log.finish(&mut out).unwrap();
    let stored = b"tsrd".map(|letter| out.iter().filter(|&&byte| byte == letter).count() / 100);
    assert_eq!(stored, [0, 6, 6, 0]);
    assert_eq!(
        shown(open(&out).scan("s").unwrap())[2],
        ["t", "73", "72", "64"].map(|text| text.repeat(200)).join(" ")
    );
}

#[test]
fn a_blob_of_another_stream_or_log_is_refused() {
    let refused = |pushed| matches!(pushed, Err(Error::Write(WriteError::ForeignBlob)));
    log_of(IDENTITY, |log| {
        let [left, right] = ["left", "right"].map(|name| log.stream::<Shot>(name).unwrap());
        let shot = Shot { n: 0, image: log.write_blob(left, "image", &b"pixels"[..]).unwrap() };
        assert!(refused(log.push(right, &shot)));
        log_of(siltlog::Identity { generation: 2, ..IDENTITY }, |other| {
            let left = other.stream::<Shot>("left").unwrap();
            assert!(refused(other.push(left, &shot)));
        });
    });
}
