//! The envelope, the scanner, schemas and the content of every kind of frame.
#![no_main]

use siltlog::Tree;
use siltlog::kernels::Host;
use siltlog_core::coding::Plain;
use siltlog_core::content::Content;
use siltlog_core::frame::{self, Frame, FrameKernels, Head, Key, Kind};
use siltlog_core::scanner::{Scanner, Step};
use siltlog_core::schema::Schema;

fn scan(kernels: impl FrameKernels, bytes: &[u8]) -> Vec<u64> {
    let (mut scanner, mut offsets) = (Scanner::new(), Vec::new());
    while let Ok(Step::Event(_) | Step::Identified) =
        scanner.next(kernels, &bytes[scanner.offset() as usize..], true)
    {
        offsets.push(scanner.offset());
    }
    offsets
}

libfuzzer_sys::fuzz_target!(|input: (u8, u64, u32, &[u8])| {
    let (head, bytes) = (Head { kind: Kind(input.0), position: input.1, boot: input.2 }, input.3);
    assert_eq!(scan(Plain, bytes), scan(Host::default(), bytes));
    let _ = Content::parse(head.kind, bytes);
    if let Ok(schema) = Schema::parse(bytes) {
        assert_eq!(Tree::of(schema).column_names().len(), schema.columns().count());
    }

    let mut coded = vec![0; frame::max_encoded_len(bytes.len())];
    let Ok(len) = frame::encode(Host::default(), Key(7), head, bytes, &mut coded) else {
        return assert!(head.kind.0 >= 0x80);
    };
    assert_eq!(Plain.find_marker(&coded[1..len]), None);
    let frame = Frame::parse(Plain, &coded[..len], Key(7)).unwrap();
    assert_eq!((frame.head, frame.body(&mut vec![0; frame.scratch_len()])), (head, Ok(bytes)));
});
