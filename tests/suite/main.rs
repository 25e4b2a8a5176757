//! Tests across crates, in one program so that it is linked once.

mod budgets;
mod codings;
mod damage;
mod derive;
mod files;
mod firmware;
mod frames;
mod kernels;
mod leaves;
mod round_trip;
mod specification;
mod support;
mod writer;
