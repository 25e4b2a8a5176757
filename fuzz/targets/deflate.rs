//! Deflate: both inflaters take any bytes, and bring back what either compressor made.
#![no_main]

use siltlog::kernels::HostInflater;
use siltlog_core::coding::deflate::{self, Inflate, Inflater};

fn inflate(coded: &[u8], room: usize) -> [Option<Vec<u8>>; 2] {
    [&mut Inflater::new() as &mut dyn Inflate, &mut HostInflater::default()].map(|inflater| {
        let mut out = vec![0; room];
        inflater.inflate(coded, &mut out).ok().map(|len| out[..len].to_vec())
    })
}

libfuzzer_sys::fuzz_target!(|input: (u16, u8, &[u8])| {
    let (room, start, bytes) = (usize::from(input.0 % 4096), usize::from(input.1), input.2);
    if let [Some(device), Some(host)] = inflate(bytes, room) {
        assert_eq!(device, host);
    }

    let expected = [Some(bytes.to_vec()), Some(bytes.to_vec())];
    let (mut table, mut coded) = (vec![0; room], vec![0; deflate::max_compressed_len(bytes.len())]);
    let len = deflate::compress(bytes, &mut table, &mut coded).unwrap();
    assert_eq!(inflate(&coded[..len], bytes.len()), expected);

    let mut buffer = [&vec![0; start], bytes].concat();
    match deflate::compress_in_place(&mut buffer, start, &mut table) {
        Some(len) => assert_eq!(inflate(&buffer[..len], bytes.len()), expected),
        None => assert_eq!(&buffer[start..], bytes),
    }
});
