//! Bytes as text.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Binary {
    #[default]
    Hex,
    Base64,
}

impl Binary {
    /// Appends `bytes` as text.
    #[inline]
    pub fn encode(self, bytes: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(
            start + if self == Self::Hex { 2 * bytes.len() } else { bytes.len().div_ceil(3) * 4 },
            0,
        );
        let fits = match self {
            Self::Hex => const_hex::encode_to_slice(bytes, &mut out[start..]).is_ok(),
            Self::Base64 => STANDARD.encode_slice(bytes, &mut out[start..]).is_ok(),
        };
        assert!(fits, "the text was measured");
    }

    /// Replaces `out` with the bytes that `text` spells, and says whether it spells any.
    #[inline]
    pub fn decode(self, text: &str, out: &mut Vec<u8>) -> bool {
        out.clear();
        if self == Self::Base64 {
            return STANDARD_PAD_INDIFFERENT.decode_vec(text, out).is_ok();
        }
        out.resize(text.len() / 2, 0);
        const_hex::decode_to_slice(text, out).is_ok()
    }
}
