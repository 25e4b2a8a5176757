//! Vints, bit-packing and the hybrid: what any bytes decode to must encode and come back.
#![no_main]

use siltlog_core::coding::{bitpack, hybrid, vint};

libfuzzer_sys::fuzz_target!(|input: (u8, u16, &[u8])| {
    let (width, count, bytes) = (u32::from(input.0 % 36), usize::from(input.1 % 1024), input.2);
    let mut coded = vec![0; hybrid::max_encoded_len(count, 32) + vint::MAX_LEN];
    if let Ok((value, _)) = vint::decode(bytes) {
        let len = vint::encode(value, &mut coded).unwrap();
        assert_eq!(vint::decode(&coded), Ok((value, len)));
    }

    let (mut values, mut again) = (vec![0; count], vec![0; count]);
    if bitpack::unpack(bytes, width, &mut values).is_ok() {
        let len = bitpack::pack(&values, width, &mut coded).unwrap();
        assert_eq!(bitpack::unpack(&coded[..len], width, &mut again), Ok(len));
        assert_eq!(values, again);
    }
    if count > 0 && hybrid::decode(bytes, width, &mut values).is_ok() {
        let len = hybrid::encode(&values, width, &mut coded).unwrap();
        assert_eq!(hybrid::decode(&coded[..len], width, &mut again), Ok(len));
        assert_eq!(values, again);
    }
});
