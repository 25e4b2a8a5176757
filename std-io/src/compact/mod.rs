//! Many logs into one with large blocks, in which each row still says where it came from.

mod edit;
mod row;
mod runs;

use std::collections::{HashMap, HashSet};
use std::io::Write;

use siltlog_core::writer::Index;
use siltlog_core::{Blob, Stream};

use crate::read::clock::{Anchor, AnchorColumns};
use crate::read::overlap;
use crate::read::provenance::{ANCHORS, ORIGINS, RUNS, Run, StoredOrigin, number_field};
use crate::read::{BlobReader, Blocks, Cursor, Decoded, Entries, Job, Origin, RowKey};
use crate::{Clash, Dynamic, Error, Filter, Reader, Result, RowRange, Tree, WriteOptions, Writer};
pub use edit::Edit;
use edit::Edited;
use row::StoredRow;

/// How [`Reader::compact`] works. All but `skip_damaged` go by the name of a stream.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compaction {
    /// Changes to top-level fields, in this order.
    pub edits: Vec<(String, Edit)>,
    /// The rows to leave out: those for which a filter is true, before any edit.
    pub deletions: HashMap<String, Filter>,
    /// The field to look rows up by, after the edits. It gets bloom filters, unless it is the time.
    /// Default: the inputs' key, or else the time.
    pub keys: HashMap<String, String>,
    /// Leave out what is damaged, instead of failing.
    pub skip_damaged: bool,
}

/// What [`Reader::compact`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Compacted {
    /// The rows written.
    pub rows: u64,
    /// The rows that a deletion left out.
    pub deleted: u64,
    /// The rows that turned out to be damaged.
    pub skipped: Vec<RowRange>,
    /// Rows that have the same key and differ. Both were written.
    pub clashes: Vec<Clash>,
}

/// One version of one stream, on its way to the output.
struct Target {
    stream: usize,
    version: usize,
    edited: Edited,
    anchors: Vec<AnchorColumns>,
    output: Stream<Dynamic>,
}

struct Compactor<'a, W: Write> {
    input: &'a Reader,
    log: Writer<W>,
    /// For each file, the new number of each of its origins.
    origins: Vec<Vec<u32>>,
    runs: Vec<Run>,
    /// The file and the key of the row before.
    last: Option<(usize, RowKey)>,
    anchors: Stream<Anchor>,
    done: Compacted,
}

impl Reader {
    /// Writes all streams as one finished log, with large blocks, statistics and an index. Each row is
    /// written once, and keeps its device, generation, boot, number, metadata and date; so the log can
    /// be compacted again with later copies of its sources. The versions of a schema follow each other.
    pub fn compact(&self, options: &Compaction, out: impl Write) -> Result<Compacted> {
        let named = options
            .edits
            .iter()
            .map(|edit| &edit.0)
            .chain(options.deletions.keys())
            .chain(options.keys.keys());
        named.into_iter().try_for_each(|name| self.stream(name).map(drop))?;
        if self.health().lost_provenance {
            return Err(Error::Edit("an input is a compacted log that has lost the record of where its rows came from, so they cannot be told from others".into()));
        }
        let mut log = Writer::new(out, WriteOptions::default())?;
        let (origins_stream, runs_stream) =
            (log.stream::<StoredOrigin>(ORIGINS)?, log.stream::<Run>(RUNS)?);
        let mut this = Compactor {
            input: self,
            anchors: log.stream(ANCHORS)?,
            log,
            last: None,
            origins: Vec::new(),
            runs: Vec::new(),
            done: Compacted::default(),
        };
        let targets = this.declare(options)?;

        let origins = this.number_origins()?;
        for target in &targets {
            this.copy(options, target)?;
            this.keep_counts(target)?;
        }
        for (log, origins) in self.catalog.files.iter().zip(&this.origins) {
            log.anchors.iter().try_for_each(|anchor| {
                this.log.push(this.anchors, &anchor.clone().renumbered(origins))
            })?;
        }
        origins
            .into_iter()
            .try_for_each(|origin| this.log.push(origins_stream, &StoredOrigin::from(origin)))?;
        this.runs.iter().try_for_each(|run| this.log.push(runs_stream, run))?;
        this.log.finish().map(|()| this.done)
    }
}

impl<'a, W: Write> Compactor<'a, W> {
    fn declare(&mut self, options: &Compaction) -> Result<Vec<Target>> {
        let (mut targets, mut declared) = (Vec::new(), HashMap::new());
        for (stream, info) in self.input.streams().iter().enumerate() {
            let edits: Vec<_> = options
                .edits
                .iter()
                .filter(|edit| edit.0 == info.name)
                .map(|edit| &edit.1)
                .collect();
            let (versions, key) =
                (edit::apply(&info.versions, &edits)?, options.keys.get(&info.name));
            if let Some(key) =
                key.filter(|key| !versions.iter().any(|edited| edited.tree.has_key(key)))
            {
                return Err(Error::Edit(format!(
                    "stream {:?} has no top-level field {key:?} of numbers, strings or bytes to be its key",
                    info.name
                )));
            }
            for (version, edited) in versions.into_iter().enumerate() {
                let tree = Tree::structure(
                    "",
                    edited.tree.children.iter().cloned().chain([number_field()]).collect(),
                );
                // Edits can make two versions the same.
                let output = match declared.entry((stream, tree.encode()?)) {
                    std::collections::hash_map::Entry::Occupied(known) => *known.get(),
                    std::collections::hash_map::Entry::Vacant(place) => {
                        let output = *place.insert(self.log.dynamic_stream(&info.name, &tree)?);
                        if let Some(key) = key.or(info.key.as_ref()).filter(|key| {
                            tree.has_key(key)
                                && tree.time_field().is_none_or(|time| time.name != **key)
                        }) {
                            self.log.index(output, Index::Bloom(key))?;
                        }
                        output
                    }
                };
                targets.push(Target {
                    stream,
                    version,
                    edited,
                    anchors: AnchorColumns::of(&info.versions[version]),
                    output,
                });
            }
        }
        Ok(targets)
    }

    /// Copies of a boot become one origin, and boots that only share their numbers stay apart.
    fn number_origins(&mut self) -> Result<Vec<&'a Origin>> {
        let (rivals, mut numbers, mut all) =
            (overlap::rivals(&self.input.catalog)?, HashMap::new(), Vec::new());
        for stream in self.input.streams() {
            self.done.clashes.extend_from_slice(self.input.scan(&stream.name)?.clashes()?);
        }
        for (file, log) in self.input.catalog.files.iter().enumerate() {
            let mut seen = HashSet::new();
            let own = log.origins.iter().enumerate().map(|(index, origin)| {
                let is_alone = !seen.insert(origin) || origin.log.is_none();
                *numbers
                    .entry((
                        origin,
                        rivals.get(&(file, index)).copied().or(is_alone.then_some((file, index))),
                    ))
                    .or_insert_with(|| {
                        all.push(origin);
                        all.len() as u32 - 1
                    })
            });
            self.origins.push(own.collect());
        }
        Ok(all)
    }

    fn copy(&mut self, options: &Compaction, target: &Target) -> Result<()> {
        let name = &self.input.streams()[target.stream].name;
        let (mut scan, deletion) = (self.input.scan(name)?, options.deletions.get(name));
        scan.only_rows_of = Some(target.version);
        scan = deletion.into_iter().cloned().fold(
            if options.skip_damaged { scan.skip_damaged() } else { scan },
            crate::Scan::filter,
        );
        let mut blocks = Blocks::new(Job::whole(scan)?)?;
        while let Some(decoded) = blocks.next()? {
            self.copy_batch(target, &decoded, deletion.is_some(), &mut blocks)
                .map_err(|error| blocks.fail(decoded.file, error))?;
        }
        self.done.skipped.append(&mut blocks.skipped);
        self.log.commit()
    }

    fn copy_batch(
        &mut self,
        target: &Target,
        decoded: &Decoded,
        deletes: bool,
        blocks: &mut Blocks,
    ) -> Result<()> {
        let mut cursors: Vec<_> = target
            .edited
            .columns
            .iter()
            .map(|&column| Entries::new(decoded.columns[column].as_ref().expect("all are decoded")))
            .collect();
        let (catalog, mut blobs) = (&self.input.catalog, Vec::new());
        let claims = &overlap::distinct(catalog, target.stream)?.claims;
        // Other rows may be dated by an anchor that is left out.
        for columns in &target.anchors {
            let is_dropped =
                columns.columns().any(|column| !target.edited.columns.contains(&column));
            for anchor in columns.detach(catalog, decoded, |row| {
                decoded.kept.is_set(row) && (is_dropped || deletes && decoded.matches.is_set(row))
            }) {
                self.log.push(self.anchors, &anchor.renumbered(&self.origins[decoded.file]))?;
            }
        }
        for (row, key) in decoded.row_keys().enumerate() {
            let (mut is_kept, is_deleted) =
                (decoded.kept.is_set(row), deletes && decoded.matches.is_set(row));
            if is_kept && !is_deleted {
                blobs.clear();
                match self.copy_blobs(target, &cursors, blocks, &mut blobs) {
                    Ok(()) => self.log.push(
                        target.output,
                        &StoredRow {
                            edited: &target.edited,
                            cursors: &cursors,
                            blobs: &blobs,
                            number: key.number,
                        },
                    )?,
                    Err(cause) => {
                        blocks.skip(
                            self.input.catalog.files[decoded.file].spans[key.span].schema.0.boot,
                            key.stored..key.stored + 1,
                            cause,
                        )?;
                        is_kept = false;
                    }
                }
            }
            if is_kept {
                self.cover(
                    target,
                    decoded.file,
                    key,
                    claims.get(&(decoded.file, key.span)),
                    !is_deleted,
                );
                *if is_deleted { &mut self.done.deleted } else { &mut self.done.rows } += 1;
            }
            self.last = Some((decoded.file, key));
            cursors.iter_mut().for_each(|cursor| cursor.row().for_each(drop));
        }
        Ok(())
    }

    fn copy_blobs(
        &mut self,
        target: &Target,
        cursors: &[Entries],
        blocks: &mut Blocks,
        blobs: &mut Vec<Blob>,
    ) -> Result<()> {
        for (column, field) in &target.edited.blobs {
            let mut cursor = cursors[*column];
            let values = &cursor.data.values;
            for blob in
                cursor.row().filter_map(|(_, value)| values.bits(value?)).map(Blob::from_bits)
            {
                let content = BlobReader::new(
                    blocks.pieces().expect("rows came from a task"),
                    Cursor::new(blob.number, blob.len as usize),
                );
                blobs.push(self.log.write_blob(target.output, field, content).map_err(
                    |error| match error {
                        Error::Io(error) => error.downcast().unwrap_or_else(Error::Io),
                        other => other,
                    },
                )?);
            }
        }
        Ok(())
    }
}
