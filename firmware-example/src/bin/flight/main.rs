//! A flight logger on Embassy. An interrupt samples the IMU at 1 kHz, one task gathers rows and
//! another writes them to a card that stalls, and `defmt` messages go into the log too.
//!
//! It writes `flight.silt`. If there is a file named `crash`, it panics in flight and rescues what it
//! has to `rescue.silt`.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
mod card;
#[cfg(target_os = "none")]
mod clock;
#[cfg(target_os = "none")]
mod logger;

firmware_example::needs_a_board!();
