//! `#[derive(Record)]` for siltlog. Use it through `siltlog-core` or `siltlog`.

mod attributes;
mod expand;

use proc_macro::TokenStream;

/// Makes a struct a row of a stream, or a field of another record.
///
/// | attribute | on | meaning |
/// | --- | --- | --- |
/// | `#[silt(time = "us")]` | a field | it dates the row, in `s`, `ms`, `us` or `ns` |
/// | `#[silt(unit = "g")]` | a field | the unit of its value, once scaled |
/// | `#[silt(scale = 0.001)]` | a field | what to multiply the stored value by |
/// | `#[silt(rename = "name")]` | a field | its name in the log |
/// | `#[silt(crate = path)]` | the struct | where `siltlog-core` is, if it was renamed |
#[proc_macro_derive(Record, attributes(silt))]
pub fn derive_record(input: TokenStream) -> TokenStream {
    derive(input, syn::parse_quote!(::siltlog_core))
}

/// The same derive for the `siltlog` crate, whose users need not depend on `siltlog-core`.
#[proc_macro_derive(HostRecord, attributes(silt))]
pub fn derive_host_record(input: TokenStream) -> TokenStream {
    derive(input, syn::parse_quote!(::siltlog::core))
}

fn derive(input: TokenStream, core: syn::Path) -> TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    expand::record(&input, core).unwrap_or_else(syn::Error::into_compile_error).into()
}
