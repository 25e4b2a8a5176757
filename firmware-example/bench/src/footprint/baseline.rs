//! A program that logs nothing, whose size is taken off the others'.
#![no_std]
#![no_main]

mod harness;

fn run(port: &mut harness::Port) -> Option<usize> {
    embedded_io::Write::write(port, &[]).ok()
}
