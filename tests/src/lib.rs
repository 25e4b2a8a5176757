//! Simulated storage that loses power, and sweeps that cut it at every step.

pub mod card;
pub mod flash;
pub mod flight;
pub mod power;
pub mod sweep;
pub mod workload;
