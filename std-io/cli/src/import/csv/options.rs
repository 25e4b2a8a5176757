//! What the user can say about a text file.

use anyhow::{Context, Result, bail};
use clap::Args;
use encoding_rs::Encoding;

use crate::binary::Binary;
use crate::import::dates::DateOrder;
use crate::import::numbers::DecimalMark;

/// How to read text, where the file does not make that plain.
#[derive(Args)]
#[command(next_help_heading = "For text, where the file does not make it plain")]
pub struct Options {
    /// The decimal mark
    #[arg(long, value_enum)]
    pub decimal: Option<DecimalMark>,
    /// The order of the numbers in a date such as 05/06/24
    #[arg(long, value_enum, value_name = "ORDER")]
    pub dates: Option<DateOrder>,
    /// What parts the cells: a character, tab or space
    #[arg(long, value_name = "CHARACTER", value_parser = separator)]
    pub(super) separator: Option<u8>,
    /// The line that has the columns' names, from 1; or 0 if none has
    #[arg(long, value_name = "LINE")]
    pub(super) header: Option<u64>,
    /// Such as utf-8, latin1, utf-16le or shift_jis
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Encoding::for_label(name.as_bytes()).context("no encoding has that name"))]
    pub(super) encoding: Option<&'static Encoding>,
    /// How bytes are spelled
    #[arg(long, value_enum, default_value_t)]
    pub binary: Binary,
    /// Keep the ' that guards a formula
    #[arg(long)]
    pub(super) verbatim: bool,
}

fn separator(text: &str) -> Result<u8> {
    Ok(match text.as_bytes() {
        b"tab" | b"\\t" => b'\t',
        b"space" => b' ',
        &[byte] if !b"\"\r\n".contains(&byte) => byte,
        _ => bail!("expected one ASCII character, tab or space"),
    })
}
