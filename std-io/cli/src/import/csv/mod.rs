//! A CSV file as record batches.
//!
//! The first rows suggest how each column is read, and the rest are converted on that assumption. If
//! one does not bear it out, all are surveyed and converted again. So the result is always that of the
//! whole file, and most files are read once.

mod convert;
mod encoding;
mod facts;
mod head;
mod headings;
mod layout;
mod nest;
mod notes;
mod options;
mod plan;
mod records;
mod rows;
mod separator;
mod sheet;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use arrow_array::RecordBatch;
use encoding_rs::Encoding;
use pariter::IteratorExt;
use siltlog::Tree;
use siltlog::core::schema::{LeafType, Shape};

use crate::progress::Progress;
use convert::Converter;
use encoding::{guess_encoding, text};
use facts::{Facts, is_quoted_code};
use layout::Layout;
pub use options::Options;
use plan::{Evidence, Plan};
use records::Records;
use rows::{Count, Oddities};
use sheet::Sheet;

/// The header must end within this many bytes.
const HEAD_LEN: u64 = 1 << 20;
/// A log repeats its header, which has the title.
const MAX_TITLE_LEN: usize = 1024;
/// The rows that suggest how columns are read.
const FIRST_ROWS: usize = 1024;

pub struct Table<'a> {
    path: &'a Path,
    encoding: &'static Encoding,
    options: &'a Options,
    schema: Option<&'a Tree>,
    layout: Layout,
}

/// Takes a schema and its batches.
pub type Consumer<'a, T> =
    dyn FnMut(&Tree, &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<T> + 'a;

impl<'a> Table<'a> {
    pub fn open(path: &'a Path, schema: Option<&'a Tree>, options: &'a Options) -> Result<Self> {
        let encoding = options.encoding.map_or_else(|| guess_encoding(File::open(path)?), Ok)?;
        let mut head = Vec::new();
        text(File::open(path)?, encoding).take(HEAD_LEN).read_to_end(&mut head)?;
        head.truncate(
            memchr::memrchr2(b'\n', b'\r', &head)
                .filter(|_| head.len() as u64 == HEAD_LEN)
                .unwrap_or(head.len()),
        );
        let names = schema
            .map(|schema| {
                anyhow::Ok(
                    plan::leaves(schema)?
                        .iter()
                        .map(|leaf| leaf.name.trim().to_lowercase())
                        .collect::<HashSet<_>>(),
                )
            })
            .transpose()?;
        Ok(Self {
            layout: Layout::find(&String::from_utf8_lossy(&head), names.as_ref(), options)?,
            path,
            encoding,
            options,
            schema,
        })
    }

    /// What stands around the header, such as the logger's serial number.
    pub fn title(&self) -> String {
        let mut title = self.layout.title.join(" | ").replace('\t', " ");
        title.truncate(title.floor_char_boundary(MAX_TITLE_LEN));
        title
    }

    /// Calls `consume` with the schema and the rows, and again if that schema turns out not to hold.
    /// Gives its result, and what the user should hear of.
    pub fn read<T>(&self, consume: &mut Consumer<T>) -> Result<(T, Vec<String>)> {
        let mut sheets = self.sheets(None)?;
        let mut first = sheets.next().unwrap_or(Ok(Sheet::default()))?.into_text()?;
        let is_all = first.records.len() <= FIRST_ROWS && sheets.next().is_none();
        first.records.truncate(FIRST_ROWS);
        let assumed = self.survey_sheet(first)?;
        if is_all {
            return self.convert(&self.plan(&assumed)?, None, consume);
        }
        match self
            .plan(&assumed)
            .map_err(|error| error.context(Unforeseen))
            .and_then(|plan| self.convert(&plan, Some(&assumed), consume))
        {
            Err(error) if error.is::<Unforeseen>() => {
                self.convert(&self.plan(&self.survey()?)?, None, consume)
            }
            done => done,
        }
    }

    fn sheets(
        &self,
        progress: Option<&Progress>,
    ) -> Result<impl Iterator<Item = Result<Sheet<Vec<u8>>>> + Send + use<>> {
        let file = progress
            .map_or(&indicatif::ProgressBar::hidden(), |progress| progress)
            .wrap_read(File::open(self.path)?);
        let mut records =
            Records::new(text(file, self.encoding), self.layout.separator, self.layout.skip_spaces);
        records.skip_to(self.layout.first_line)?;
        let mut records = Some(records);
        Ok(std::iter::from_fn(move || {
            records.as_mut()?.next_sheet().inspect_err(|_| records = None).transpose()
        }))
    }

    /// Lets `take` have what `work` makes of each sheet on other threads, in order.
    fn each_sheet<U: Send, T>(
        &self,
        label: &str,
        work: impl Fn(Sheet<Vec<u8>>) -> Result<U> + Sync,
        take: impl FnOnce(&mut dyn Iterator<Item = Result<U>>) -> Result<T>,
    ) -> Result<T> {
        let progress = Progress::bytes(label, self.path.metadata()?.len());
        let sheets = self.sheets(Some(&progress))?;
        // One core is left to whatever takes the results, which everything waits for.
        let workers =
            std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).max(1));
        std::thread::scope(|scope| {
            take(
                &mut sheets
                    .readahead_scoped_custom(scope, |ahead| ahead.buffer_size(2))
                    .parallel_map_scoped_custom(
                        scope,
                        |pool| pool.threads(workers).buffer_size(2 * workers + 2),
                        |sheet| work(sheet?),
                    ),
            )
        })
    }

    fn survey(&self) -> Result<Vec<Facts>> {
        self.each_sheet(
            "finding the types",
            |sheet| self.survey_sheet(sheet.into_text()?),
            |sheets| {
                let mut all = vec![Facts::default(); self.layout.headings.len()];
                for later in sheets {
                    all.iter_mut().zip(later?).for_each(|(facts, later)| facts.join(later));
                }
                Ok(all)
            },
        )
    }

    fn survey_sheet(&self, mut sheet: Sheet) -> Result<Vec<Facts>> {
        let layout = &self.layout;
        layout.keep_rows(&mut sheet, false)?;
        let minds_quotes = self.schema.is_none() && layout.has_bare_numbers;
        let column = |index| {
            let mut facts = Facts::default();
            for record in &sheet.records {
                let cell = sheet.cell(record, index);
                facts.add(
                    record.line,
                    cell.text,
                    minds_quotes && is_quoted_code(cell, layout.separator),
                );
            }
            facts
        };
        Ok((0..layout.headings.len()).map(column).collect())
    }

    fn plan(&self, facts: &[Facts]) -> Result<Plan> {
        let evidence = Evidence { layout: &self.layout, facts, options: self.options };
        self.schema.map_or_else(|| evidence.by_cells(), |schema| evidence.by_schema(schema))
    }

    fn convert<T>(
        &self,
        plan: &Plan,
        assumed: Option<&[Facts]>,
        consume: &mut Consumer<T>,
    ) -> Result<(T, Vec<String>)> {
        let converter = Converter {
            layout: &self.layout,
            plan,
            assumed,
            has_schema: self.schema.is_some(),
            verbatim: self.options.verbatim,
        };
        // An empty line is a row only where that is the one way to spell a null.
        let keep_empty = self.schema.is_some()
            && plan.columns.iter().all(|column| {
                column.field.optional
                    || matches!(column.field.shape, Shape::Leaf(LeafType::Text | LeafType::Bytes))
            });
        let work = |sheet: Sheet<Vec<u8>>| {
            let (mut sheet, mut missing) =
                (sheet.into_text()?, vec![Count::default(); plan.columns.len()]);
            let oddities = self.layout.keep_rows(&mut sheet, keep_empty)?;
            let batch = converter.batch(&sheet, &mut missing).map_err(|error| {
                if assumed.is_some() { error.context(Unforeseen) } else { error }
            })?;
            Ok((batch, oddities, missing))
        };
        let (mut oddities, mut missing) =
            (Oddities::default(), vec![Count::default(); plan.columns.len()]);
        let done = self.each_sheet("importing", work, |sheets| {
            let mut batches = sheets.map(|sheet| {
                let (batch, odd, absent) = sheet?;
                oddities.add(odd);
                missing.iter_mut().zip(absent).for_each(|(count, later)| count.add(later));
                Ok(batch)
            });
            consume(&plan.tree, &mut batches)
        })?;
        Ok((done, self.notes(plan, oddities, &missing)))
    }
}

/// Marks an error that may go away once all rows have been surveyed.
#[derive(Debug)]
struct Unforeseen;

impl std::fmt::Display for Unforeseen {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("by the first rows")
    }
}
