//! The envelope alone.

use fastrand::Rng;
use proptest::prelude::*;
use siltlog_core::coding::{Error, Plain};
use siltlog_core::frame::{self, Frame, FrameError, FrameKernels, Head, Key, Kind, MARKER};

use crate::support::{seeded, signals};

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn frames_round_trip_and_hold_one_marker(seed: u64, len in 0..300usize, kind in 0..0x80u8, position: u64, boot: u32, marked_check: bool) {
        let body = signals::bytes(&mut Rng::with_seed(seed), len);
        let head = Head { kind: Kind(kind), position: if seed % 2 == 0 { position } else { 0x1e }, boot: if seed % 4 == 1 { 0xc0 } else { boot } };
        let content = [postcard::to_allocvec(&(kind, head.position, head.boot)).unwrap(), body.clone()].concat();
        // A key under which the checksum is itself a marker and an escape.
        let key = Key(if marked_check { Plain.crc32(0, &content) ^ 0xc11e_c01e } else { boot });

        let mut bytes = vec![0; frame::max_encoded_len(len)];
        let len = frame::encode(Plain, key, head, &body, &mut bytes).unwrap();
        prop_assert_eq!(bytes[..len].windows(2).filter(|pair| *pair == MARKER).count(), 1);
        let frame = Frame::parse(Plain, &bytes, key).unwrap();
        let mut scratch = vec![0; frame.scratch_len()];
        prop_assert_eq!((frame.head, frame.len, frame.body(&mut scratch).unwrap()), (head, len, &body[..]));

        prop_assert_eq!(Frame::parse(Plain, &bytes, Key(!key.0)).unwrap_err(), FrameError::Checksum);
        for cut in 0..len {
            let needed = |error| matches!(error, FrameError::Incomplete { needed } if needed > cut && needed <= len);
            prop_assert!(Frame::parse(Plain, &bytes[..cut], key).is_err_and(needed));
        }
        prop_assert_eq!(frame::encode(Plain, key, head, &body, &mut bytes[..len - 1]), Err(Error::OutputFull));
    }
}

#[test]
fn a_body_of_markers_fits_the_bound() {
    let (body, head) =
        (MARKER.repeat(500), Head { kind: Kind::BLOCK, position: u64::MAX, boot: u32::MAX });
    let len =
        frame::encode(Plain, Key(1), head, &body, &mut [0; frame::max_encoded_len(1000)]).unwrap();
    assert!(len > 1500);
}

#[test]
fn the_checksum_is_zlibs() {
    assert_eq!(Plain.crc32(Plain.crc32(0, b"1234"), b"56789"), 0xcbf4_3926);
}
