//! Exported Parquet, as an independent implementation reads it.

use std::fs::{self, File};
use std::process::Command;

use fastrand::Rng;

use crate::support::model::{self, Datum, Typed};
use crate::support::{IDENTITY, log_of};

/// Copies each Parquet file to Arrow's own format, which keeps every bit of what pyarrow read.
const COPY: &str = "import sys, pyarrow.feather as f, pyarrow.parquet as p
for name in sys.argv[1:]: f.write_feather(p.read_table(name), name + '.arrow', 'uncompressed')";

#[test]
fn nested_parquet_reads_back_equal() {
    let folder = tempfile::tempdir().unwrap();
    let export = |seed| {
        let mut rng = Rng::with_seed(seed);
        let tree = model::schema(&mut rng);
        let rows = model::values(&mut rng, &tree, 200);
        let [log, parquet] = ["silt", "parquet"].map(|extension| {
            folder.path().join(format!("{seed}.{extension}")).to_str().unwrap().to_owned()
        });
        let bytes = log_of(IDENTITY, |log| {
            let stream = log.dynamic_stream("s", &tree).unwrap();
            rows.iter().for_each(|row| log.push(stream, &Typed(&tree, row)).unwrap());
        });
        fs::write(&log, bytes).unwrap();
        assert_eq!(siltlog_cli::run(["silt", "export", &log, "-o", &parquet]), 0);
        (parquet, tree, rows)
    };
    let exports: Vec<_> = (0..80).map(export).collect();
    xtask::run(
        Command::new(xtask::setup::python().unwrap())
            .args(["-c", COPY])
            .args(exports.iter().map(|export| &export.0)),
    )
    .unwrap();
    for (parquet, tree, rows) in exports {
        let batches =
            arrow_ipc::reader::FileReader::try_new(File::open(parquet + ".arrow").unwrap(), None)
                .unwrap();
        assert!(batches.flat_map(|batch| Datum::rows(&batch.unwrap())).eq(rows), "{tree}");
    }
}
