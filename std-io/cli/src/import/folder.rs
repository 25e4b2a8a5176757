//! The files in a folder as rows: name, size and content.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use siltlog::core::writer::Memory;
use siltlog::{Blob, Dynamic, Record, Stream, Tree, Writer};
use walkdir::WalkDir;

use crate::progress::Progress;
use crate::terminal;

#[derive(Record)]
struct Packed<'a> {
    name: &'a str,
    #[silt(unit = "B")]
    size: u64,
    content: Blob,
}

pub fn schema(compress: bool) -> Tree {
    let mut tree = Tree::of(Packed::SCHEMA);
    tree.children[2].attributes.compress = compress.then_some(true);
    tree
}

/// Each file's name within the folder, with slashes, and its path.
pub struct Folder(Vec<(String, PathBuf)>);

impl Folder {
    /// Lists the files, but not `output`, which may be an earlier log among them.
    pub fn list(root: &Path, output: &Path) -> Result<Self> {
        let (output, mut files) = (output.canonicalize().ok(), Vec::new());
        let root = root.canonicalize()?;
        for entry in WalkDir::new(&root).sort_by_file_name() {
            let entry = entry?;
            let relative = entry.path().strip_prefix(&root)?;
            if entry.file_type().is_file() && Some(entry.path()) != output.as_deref() {
                let parts: Option<Vec<_>> = relative.iter().map(|part| part.to_str()).collect();
                let name =
                    parts.with_context(|| format!("the name {relative:?} is not UTF-8"))?.join("/");
                files.push((name, entry.into_path()));
            } else if !entry.file_type().is_dir() && !entry.file_type().is_file() {
                terminal::note(format_args!(
                    "{} is a link or a device, and is left out",
                    relative.display()
                ));
            }
        }
        Ok(Self(files))
    }

    pub fn copy(
        &self,
        log: &mut Writer<impl Write, impl Memory>,
        stream: Stream<Dynamic>,
    ) -> Result<u64> {
        let progress = Progress::rows("packing", Some(self.0.len() as u64));
        for (name, path) in progress.wrap_iter(self.0.iter()) {
            let mut pack = || {
                let content = log.write_blob(stream, "content", File::open(path)?)?;
                log.push(stream, &Packed { name, size: content.len.into(), content })
            };
            pack().with_context(|| name.clone())?;
        }
        Ok(self.0.len() as u64)
    }
}
