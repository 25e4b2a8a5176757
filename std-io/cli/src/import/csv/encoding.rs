//! A file's bytes as UTF-8.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

const READ_LEN: usize = 64 << 10;

/// The first bytes that are not ASCII show the encoding, unless a byte-order mark has.
pub fn guess_encoding(file: File) -> Result<&'static Encoding> {
    let (mut input, mut detector) =
        (BufReader::with_capacity(READ_LEN, file), EncodingDetector::new(Iso2022JpDetection::Deny));
    if Encoding::for_bom(input.fill_buf()?).is_some() {
        return Ok(encoding_rs::UTF_8);
    }
    while let bytes @ [_, ..] = input.fill_buf()?
        && !detector.feed(bytes, false)
    {
        input.consume(input.buffer().len());
    }
    // The library takes the µ of a unit for half of a Chinese character.
    let has_only_signs = !input.buffer().is_ascii()
        && input
            .buffer()
            .iter()
            .all(|byte| byte.is_ascii() || b"\xb0\xb1\xb2\xb3\xb5\xb7".contains(byte));
    Ok(if has_only_signs {
        encoding_rs::WINDOWS_1252
    } else {
        detector.guess(None, Utf8Detection::Allow)
    })
}

pub fn text(file: impl Read, encoding: &'static Encoding) -> impl BufRead {
    // UTF-8 is passed on as it is, so that a byte that is none can be named rather than replaced.
    let encoding = Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8);
    BufReader::with_capacity(
        READ_LEN,
        DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file),
    )
}
