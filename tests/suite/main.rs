//! Tests across crates, in one program so that it is linked once.

mod blobs;
mod budgets;
mod card;
mod changes;
mod clocks;
mod codings;
mod compile_errors;
mod damage;
mod derive;
mod device_rows;
mod files;
mod firmware;
mod frames;
mod kernels;
mod leaves;
mod nesting;
mod pyarrow;
mod ring;
mod round_trip;
mod sparse;
mod specification;
mod support;
mod writer;
