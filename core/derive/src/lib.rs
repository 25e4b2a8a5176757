//! `#[derive(Record)]` for siltlog. Use it through `siltlog-core` or `siltlog`.

mod attributes;
mod expand;
mod fields;
mod shapes;

use proc_macro::TokenStream;

/// Makes a struct or an enum a row of a stream, or a field of another record.
///
/// | `#[silt(...)]` on a field | meaning |
/// | --- | --- |
/// | `unit = "g"`, `scale = 0.001` | the stored value times the scale is in this unit |
/// | `time = "us"` | it dates the row, in `s`, `ms`, `us` or `ns` |
/// | `clock = "rtc"` | which clock that is; `"utc"` counts from 1970 |
/// | `wraps`, `wraps = 24` | the counter wraps, at its type's bits or at these, and is extended |
/// | `utc = "ms"` | it is the row's time since 1970, which anchors the clock |
/// | `rename = "name"` | its name in the log; also on a variant |
/// | `was = "name"` | its name in earlier schemas; also on a variant |
/// | `as = Type`, `to = f`, `from = g` | log it as another type, through `From` or `f(&field)` and `g(logged)` |
/// | `type_name = "app::Event"` | what its bytes are |
/// | `compress`, `compress = false` | whether to compress strings, bytes or a blob |
/// | `skip` | leave it out; it reads back as its default |
///
/// On the type, `#[silt(crate = path)]` says where `siltlog-core` is, if it was renamed.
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
