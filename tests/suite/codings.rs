//! Each coding alone: against an independent implementation, its size bound, and bad input.

use fastrand::Rng;
use parquet::encodings::rle::{RleDecoder, RleEncoder};
use proptest::collection::vec;
use proptest::prelude::*;
use siltlog_core::coding::deflate::{Inflate, Inflater};
use siltlog_core::coding::dictionary::{self, Dictionary, Lookup};
use siltlog_core::coding::numeric::{self, Number, Planner};
use siltlog_core::coding::{Error, Plain, bitpack, deflate, hybrid, vint};

use crate::support::{seeded, signals};

/// Encodes into the bound, and checks that exactly as much room as was used is needed.
fn encoded(bound: usize, mut encode: impl FnMut(&mut [u8]) -> Result<usize, Error>) -> Vec<u8> {
    let mut bytes = vec![0xaa; bound];
    let len = encode(&mut bytes).unwrap();
    bytes.truncate(len);
    let mut exact = vec![0x55; len];
    assert_eq!((encode(&mut exact), &exact), (Ok(len), &bytes));
    if len > 0 {
        assert_eq!(encode(&mut exact[..len - 1]), Err(Error::OutputFull));
    }
    bytes
}

fn runs_of_width() -> impl Strategy<Value = (u32, Vec<u32>)> {
    let runs = vec(
        (any::<u32>(), prop_oneof![4 => 1..3usize, 2 => 1..40usize, 1 => 500..700usize]),
        0..300,
    );
    (prop_oneof![1..=4u32, 0..=32u32], runs).prop_map(|(width, runs)| {
        let values =
            runs.into_iter().flat_map(|(value, len)| vec![value.unbounded_shr(32 - width); len]);
        (width, values.collect())
    })
}

fn check_numbers<T: Number>(rng: &mut Rng) {
    let count = rng.usize(..700);
    let values: Vec<T> =
        signals::numbers(rng, T::TYPE, count).into_iter().map(T::from_low_bits).collect();
    let bits = |values: &[T]| -> Vec<[u8; 8]> {
        let write = |value: &T| {
            let mut bytes = [0; 8];
            value.write(&mut bytes);
            bytes
        };
        values.iter().map(write).collect()
    };
    for planner in [Planner::Quick, Planner::Thorough] {
        let bytes = encoded(numeric::max_encoded_len::<T>(count), |out| {
            numeric::encode(planner, &values, out)
        });
        let mut back = vec![T::default(); count];
        assert_eq!(numeric::decode(Plain, &bytes, &mut back), Ok(bytes.len()));
        assert!(bits(&back) == bits(&values), "{} by the {planner:?} planner", T::TYPE.name());
        if count > 0 {
            assert!(numeric::decode(Plain, &bytes[..rng.usize(..bytes.len())], &mut back).is_err());
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn vints_agree_with_postcard(bits: u64, shift in 0..64u32) {
        let (unsigned, signed) = (bits >> shift, bits as i64 >> shift);
        let bytes = encoded(vint::MAX_LEN, |out| vint::encode(unsigned, out));
        prop_assert_eq!(&bytes, &postcard::to_allocvec(&unsigned).unwrap());
        prop_assert_eq!(vint::decode(&bytes), Ok((unsigned, vint::encoded_len(unsigned))));
        prop_assert_eq!(vint::decode(&bytes[..bytes.len() - 1]), Err(Error::Truncated));

        let bytes = encoded(vint::MAX_LEN, |out| vint::encode(vint::zigzag(signed), out));
        prop_assert_eq!(&bytes, &postcard::to_allocvec(&signed).unwrap());
        prop_assert_eq!(vint::unzigzag(vint::decode(&bytes).unwrap().0), signed);
    }

    #[test]
    fn bit_packing_round_trips((width, values) in runs_of_width()) {
        let bytes = encoded(bitpack::packed_len(values.len(), width), |out| bitpack::pack(&values, width, out));
        let mut back = vec![1; values.len()];
        prop_assert_eq!(bitpack::unpack(&bytes, width, &mut back), Ok(bitpack::packed_len(values.len(), width)));
        prop_assert_eq!(back, values);
    }

    #[test]
    fn the_hybrid_agrees_with_parquet((width, values) in runs_of_width()) {
        let ours = encoded(hybrid::max_encoded_len(values.len(), width), |out| hybrid::encode(&values, width, out));
        let mut back = vec![1; values.len()];
        prop_assert_eq!(hybrid::decode(&ours, width, &mut back), Ok(ours.len()));
        prop_assert_eq!(&back, &values);

        let mut decoder = RleDecoder::new(width as u8);
        decoder.set_data(ours.into()).unwrap();
        back.fill(1);
        prop_assert_eq!(decoder.get_batch(&mut back).unwrap(), values.len());
        prop_assert_eq!(&back, &values);

        let mut encoder = RleEncoder::new(width as u8, 0);
        values.iter().for_each(|&value| encoder.put(value.into()));
        back.fill(1);
        hybrid::decode(&encoder.consume(), width, &mut back).unwrap();
        prop_assert_eq!(back, values);
    }

    #[test]
    fn numbers_come_back_to_the_bit(seed: u64) {
        let checks = [
            check_numbers::<bool>, check_numbers::<u8>, check_numbers::<i8>, check_numbers::<u16>,
            check_numbers::<i16>, check_numbers::<u32>, check_numbers::<i32>, check_numbers::<u64>,
            check_numbers::<i64>, check_numbers::<f32>, check_numbers::<f64>,
        ];
        let mut rng = Rng::with_seed(seed);
        checks.iter().for_each(|check| check(&mut rng));
    }

    #[test]
    fn deflate_inflates_in_miniz(seed: u64, len in prop_oneof![9 => 0..3000usize, 1 => 60_000..140_000usize], table in 0..2000usize) {
        let mut rng = Rng::with_seed(seed);
        let input = if rng.u8(..5) == 0 { (0..len).map(|_| rng.u8(..)).collect() } else { signals::bytes(&mut rng, len) };
        let bytes = encoded(deflate::max_compressed_len(len), |out| deflate::compress(&input, &mut vec![7; table], out));
        prop_assert_eq!(&miniz_oxide::inflate::decompress_to_vec(&bytes).unwrap(), &input);

        let mut back = vec![0; len];
        prop_assert_eq!(Inflater::new().inflate(&bytes, &mut back), Ok(len));
        prop_assert_eq!(back, input);
    }

    #[test]
    fn deflate_in_place_inflates_or_leaves_the_input(seed: u64, gap in 0..1500usize, good in 0..3000usize, noise in 0..9000usize) {
        let mut rng = Rng::with_seed(seed);
        let mut input = signals::bytes(&mut rng, good);
        input.extend((0..noise).map(|_| rng.u8(128..)));
        let mut buffer = [vec![0; gap], input.clone()].concat();
        match deflate::compress_in_place(&mut buffer, gap, &mut [0; 512]) {
            Some(len) => {
                prop_assert!(len <= input.len() + deflate::MAX_IN_PLACE_GROWTH);
                prop_assert_eq!(miniz_oxide::inflate::decompress_to_vec(&buffer[..len]).unwrap(), input);
            }
            None => prop_assert_eq!(&buffer[gap..], input),
        }
    }

    #[test]
    fn a_dictionary_finds_its_entries_and_falls_back(values in vec(vec(0..3u8, 0..4), 0..200), buckets in 1..9usize, room in 0..30usize) {
        let mut index = vec![0xff; dictionary::index_len(buckets, room)];
        let mut dictionary = Dictionary::new(&mut index, buckets).unwrap();
        let (mut stored, mut entries) = (Vec::new(), Vec::new());
        for value in &values {
            let expected = match entries.iter().position(|entry| *entry == value) {
                Some(entry) => Lookup::Known(entry as u16),
                None if entries.len() < room => Lookup::Added(entries.len() as u16),
                None => Lookup::Full,
            };
            prop_assert_eq!(dictionary.intern(&stored, value), expected);
            entries.extend(matches!(expected, Lookup::Added(_)).then_some(value));
            stored.extend(value.iter().filter(|_| !matches!(expected, Lookup::Known(_))));
        }
    }
}

#[test]
fn malformed_input_is_refused() {
    assert_eq!(vint::decode(&[0x80, 0x00]), Err(Error::Invalid));
    assert_eq!(vint::decode(&[0xff; 11]), Err(Error::Invalid));
    assert_eq!(bitpack::pack(&[4], 2, &mut [0; 8]), Err(Error::Invalid));
    assert_eq!(bitpack::unpack(&[0; 8], 33, &mut [0]), Err(Error::Invalid));
    assert_eq!(hybrid::decode(&[0x00, 0x00], 1, &mut [0]), Err(Error::Invalid));
    assert_eq!(hybrid::decode(&[0x02, 0x02], 1, &mut [0]), Err(Error::Invalid));
    assert_eq!(hybrid::decode(&[0x05, 0xff], 1, &mut [0; 16]), Err(Error::Truncated));
    assert_eq!(Dictionary::new(&mut [0; 3], 2).unwrap_err(), Error::OutputFull);
}

#[test]
fn each_step_of_the_numeric_coding_pays() {
    fn bits_each<T: Number>(value: impl FnMut(i32) -> T) -> f64 {
        let values: Vec<_> = (0..3200).map(value).collect();
        numeric::encode(Planner::Quick, &values, &mut [0; 30_000]).unwrap() as f64 / 400.0
    }
    let mut rng = Rng::with_seed(1);
    assert!(bits_each(|i| 1_700_000_000_000 + 997 * i as u64) < 0.3, "a usual step");
    assert!(bits_each(|i| i * i) < 3.4, "delta of delta");
    assert!(bits_each(|_| 2150 + rng.i16(-4..4)) < 4.0, "a level");
    assert!(bits_each(|_| 1000 * rng.u32(..16)) < 5.2, "a common factor");
    assert!(bits_each(|_| (2150 + rng.i16(-4..4)) as f32 / 100.0) < 4.0, "decimals");
    assert!(
        bits_each(|i| if i % 40 == 9 { f64::NAN } else { f64::from(i) / 8.0 }) < 3.5,
        "decimals with exceptions"
    );
    assert!(bits_each(|i| i / 50 * 12_345) < 1.2, "rare changes");
}
