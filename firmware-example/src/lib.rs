//! A monitoring station that logs with siltlog: no allocator, and 4 KiB of RAM for the log.
#![no_std]

#[cfg(target_os = "none")]
pub mod board;
pub mod sensors;
pub mod station;
