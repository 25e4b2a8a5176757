//! The numeric coding: plain and vector kernels agree on any bytes, and any values come back.
#![no_main]

use siltlog::kernels::{Level, Vector};
use siltlog_core::coding::Plain;
use siltlog_core::coding::numeric::{self, Number, Planner};

fn bits<T: Number>(values: &[T]) -> Vec<[u8; 8]> {
    let mut bits = vec![[0; 8]; values.len()];
    values.iter().zip(&mut bits).for_each(|(value, bits)| value.write(bits));
    bits
}

fn decode<T: Number>(bytes: &[u8], count: usize) -> Option<Vec<T>> {
    let (mut plain, mut vector) = (vec![T::default(); count], vec![T::default(); count]);
    let len = numeric::decode(Plain, bytes, &mut plain).ok();
    assert_eq!(len, fearless_simd::dispatch!(Level::new(), simd => numeric::decode(Vector(simd), bytes, &mut vector)).ok());
    len?;
    assert_eq!(bits(&plain), bits(&vector));
    Some(plain)
}

fn check<T: Number>(count: usize, bytes: &[u8]) {
    let raw = bytes.chunks(size_of::<T>()).map(|bytes| {
        T::from_low_bits(bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    });
    let values = decode(bytes, count).unwrap_or_else(|| raw.collect());
    for planner in [Planner::Quick, Planner::Thorough] {
        let mut coded = vec![0; numeric::max_encoded_len::<T>(values.len())];
        let len = numeric::encode(planner, &values, &mut coded).unwrap();
        assert_eq!(bits(&decode::<T>(&coded[..len], values.len()).unwrap()), bits(&values));
    }
}

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &[u8])| {
    let checks = [
        check::<bool>,
        check::<u8>,
        check::<i8>,
        check::<u16>,
        check::<i16>,
        check::<u32>,
        check::<i32>,
        check::<u64>,
        check::<i64>,
        check::<f32>,
        check::<f64>,
    ];
    checks[usize::from(input.0) % checks.len()](input.1.into(), input.2);
});
