//! Each vector kernel against its plain twin, on every instruction set that this CPU has.

use fastrand::Rng;
use fearless_simd::{Level, Simd, dispatch};
use proptest::prelude::*;
use siltlog::kernels::{Host, HostInflater, Vector};
use siltlog_core::coding::Plain;
use siltlog_core::coding::deflate::{Inflate, Inflater};
use siltlog_core::coding::numeric::{self, GroupKernels, Number, Planner};
use siltlog_core::frame::FrameKernels;

use crate::support::{seeded, signals};

fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        best.as_sse4_2().map(Simd::level).into_iter().chain(best.as_avx2().map(Simd::level)),
    );
    levels
}

/// Damaged input too: the twins must refuse the same bytes, and make the same of the rest.
fn compare_decoders<T: Number + PartialEq + std::fmt::Debug>(rng: &mut Rng) {
    let count = rng.usize(1..300);
    let values: Vec<T> =
        signals::numbers(rng, T::TYPE, count).into_iter().map(T::from_low_bits).collect();
    let mut bytes = vec![0; numeric::max_encoded_len::<T>(count)];
    let len = numeric::encode(Planner::Quick, &values, &mut bytes).unwrap();
    bytes.truncate(len);
    for _ in 0..6 {
        let (mut plain, mut vector) = (values.clone(), values.clone());
        let expected = numeric::decode(Plain, &bytes, &mut plain).map(|len| (len, &plain));
        for level in levels() {
            let found =
                dispatch!(level, simd => numeric::decode(Vector(simd), &bytes, &mut vector));
            assert_eq!(found.map(|len| (len, &vector)), expected, "{level:?}");
        }
        bytes[rng.usize(..len)] = rng.u8(..);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn decoding(seed: u64) {
        compare_decoders::<i32>(&mut Rng::with_seed(seed));
        compare_decoders::<u64>(&mut Rng::with_seed(seed));
    }

    #[test]
    fn unpacking(bytes: [u8; 128], width in 1..=32u32, count in 1..=32usize) {
        let input = &bytes[..(count * width as usize).div_ceil(8)];
        let (mut plain, mut vector) = ([0; 32], [0; 32]);
        Plain.unpack(input, width, count, &mut plain);
        for level in levels() {
            dispatch!(level, simd => Vector(simd).unpack(input, width, count, &mut vector));
            prop_assert_eq!(&vector[..count], &plain[..count]);
        }
    }

    #[test]
    fn checksums_and_marks(seed: u64, len in 0..400usize, start: u32) {
        let bytes = signals::bytes(&mut Rng::with_seed(seed), len);
        for from in 0..len {
            let expected = bytes[from..].windows(2).position(|pair| matches!(pair, [0x1e, 0xc0 | 0xc1]));
            prop_assert_eq!(Plain.find_mark(&bytes[from..]), expected);
            for level in levels() {
                prop_assert_eq!(Host(level).find_mark(&bytes[from..]), expected);
            }
        }
        prop_assert_eq!(Host::default().crc32(start, &bytes), Plain.crc32(start, &bytes));
    }

    #[test]
    fn inflating(seed: u64, len in 1..3000usize) {
        let mut rng = Rng::with_seed(seed);
        let input = signals::bytes(&mut rng, len);
        let (packed, mut host) = (miniz_oxide::deflate::compress_to_vec(&input, 6), HostInflater::default());
        let (mut plain, mut vector) = (vec![0; len], vec![0; len]);
        for bad in [&packed[..packed.len() - 1], &[&packed[..], &[0]].concat(), &[0xff; 9]] {
            prop_assert!(host.inflate(bad, &mut vector).is_err() && Inflater::new().inflate(bad, &mut plain).is_err());
        }
        prop_assert_eq!(host.inflate(&packed, &mut vector[1..]), Inflater::new().inflate(&packed, &mut plain[1..]));
        prop_assert_eq!(host.inflate(&packed, &mut vector), Ok(len));
        prop_assert_eq!(vector, input);
    }
}
