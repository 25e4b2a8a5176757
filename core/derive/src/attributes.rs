//! Reading `#[silt(...)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, Ident, LitStr, Path, Result};

fn each(
    attributes: &[Attribute],
    mut read: impl FnMut(ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    let mut ours = attributes.iter().filter(|attribute| attribute.path().is_ident("silt"));
    ours.try_for_each(|attribute| attribute.parse_nested_meta(&mut read))
}

/// The path to the core crate, as the type's attributes may override it.
pub fn core_path(attributes: &[Attribute], mut core: Path) -> Result<Path> {
    each(attributes, |meta| {
        if !meta.path.is_ident("crate") {
            return Err(meta.error("a type takes only `crate = path`; `time`, `unit`, `scale` and `rename` go on its fields"));
        }
        core = meta.value()?.parse()?;
        Ok(())
    })?;
    Ok(core)
}

#[derive(Default)]
pub struct FieldAttributes {
    pub rename: Option<String>,
    pub is_time: bool,
    /// Calls that add the attributes to a `Field`.
    pub calls: TokenStream,
}

impl FieldAttributes {
    pub fn read(attributes: &[Attribute], core: &Path) -> Result<Self> {
        let mut field = Self::default();
        each(attributes, |meta| {
            match meta.path.get_ident().map(Ident::to_string).as_deref() {
                Some("rename") => field.rename = Some(meta.value()?.parse::<LitStr>()?.value()),
                Some("unit") => {
                    let unit: LitStr = meta.value()?.parse()?;
                    field.calls.extend(quote!(.unit(#unit)));
                }
                Some("scale") => {
                    let scale: Expr = meta.value()?.parse()?;
                    field.calls.extend(quote!(.scale((#scale) as f64)));
                }
                Some("time") => {
                    let unit = time_unit(&meta.value()?.parse()?)?;
                    field.calls.extend(quote!(.time(#core::schema::TimeUnit::#unit)));
                    field.is_time = true;
                }
                _ => return Err(meta.error("expected `time`, `unit`, `scale` or `rename`")),
            }
            Ok(())
        })?;
        Ok(field)
    }
}

fn time_unit(name: &LitStr) -> Result<Ident> {
    let variant = match name.value().as_str() {
        "s" => "Seconds",
        "ms" => "Milliseconds",
        "us" => "Microseconds",
        "ns" => "Nanoseconds",
        _ => return Err(syn::Error::new(name.span(), r#"a time unit is "s", "ms", "us" or "ns""#)),
    };
    Ok(Ident::new(variant, Span::call_site()))
}
