//! Reading `#[silt(...)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, Ident, LitBool, LitInt, LitStr, Path, Result, Token, Type};

fn each(
    attributes: &[Attribute],
    mut read: impl FnMut(&str, ParseNestedMeta) -> Result<()>,
) -> Result<()> {
    let mut ours = attributes.iter().filter(|attribute| attribute.path().is_ident("silt"));
    ours.try_for_each(|attribute| {
        attribute.parse_nested_meta(|meta| {
            read(&meta.path.get_ident().map(Ident::to_string).unwrap_or_default(), meta)
        })
    })
}

/// The path to the core crate, as the type's attributes may override it.
pub fn core_path(attributes: &[Attribute], mut core: Path) -> Result<Path> {
    each(attributes, |key, meta| {
        if key != "crate" {
            return Err(
                meta.error("a type takes only `crate = path`; other attributes go on its fields")
            );
        }
        core = meta.value()?.parse()?;
        Ok(())
    })?;
    Ok(core)
}

/// The attributes of a field or a variant.
#[derive(Default)]
pub struct Attributes {
    pub rename: Option<String>,
    pub skip: bool,
    pub is_time: bool,
    /// The counter wraps, at these bits or else at its type's.
    pub wraps: Option<Option<LitInt>>,
    /// The type that the field is logged as, and the functions there and back.
    pub logged_as: Option<Type>,
    pub to: Option<Expr>,
    pub from: Option<Expr>,
    /// Calls that add the attributes to a `Field`.
    pub calls: TokenStream,
}

impl Attributes {
    pub fn of_variant(attributes: &[Attribute], core: &Path) -> Result<Self> {
        let mut found = Self::default();
        each(attributes, |key, meta| match key {
            "rename" | "was" => found.read(key, meta, core),
            _ => Err(meta.error("a variant takes only `rename` and `was`")),
        })?;
        Ok(found)
    }

    pub fn of_field(attributes: &[Attribute], core: &Path) -> Result<Self> {
        let mut found = Self::default();
        each(attributes, |key, meta| found.read(key, meta, core))?;
        Ok(found)
    }

    fn read(&mut self, key: &str, meta: ParseNestedMeta, core: &Path) -> Result<()> {
        let has_value = meta.input.peek(Token![=]);
        let setter = Ident::new(
            if key == "was" {
                "former_name"
            } else if key.is_empty() {
                "unknown"
            } else {
                key
            },
            Span::call_site(),
        );
        match key {
            "rename" => self.rename = Some(meta.value()?.parse::<LitStr>()?.value()),
            "skip" => self.skip = true,
            "wraps" => self.wraps = Some(has_value.then(|| meta.value()?.parse()).transpose()?),
            "as" => self.logged_as = Some(meta.value()?.parse()?),
            "to" => self.to = Some(meta.value()?.parse()?),
            "from" => self.from = Some(meta.value()?.parse()?),
            "unit" | "clock" | "was" | "type_name" => {
                let text: LitStr = meta.value()?.parse()?;
                self.calls.extend(quote!(.#setter(#text)));
            }
            "scale" => {
                let scale: Expr = meta.value()?.parse()?;
                self.calls.extend(quote!(.scale((#scale) as f64)));
            }
            "compress" => {
                let on = !has_value || meta.value()?.parse::<LitBool>()?.value;
                self.calls.extend(quote!(.compress(#on)));
            }
            "time" | "utc" => {
                let unit = time_unit(&meta.value()?.parse()?)?;
                self.calls.extend(quote!(.#setter(#core::schema::TimeUnit::#unit)));
                self.is_time |= key == "time";
            }
            _ => {
                return Err(meta.error("expected one of: unit, scale, time, clock, wraps, utc, rename, was, as, to, from, type_name, compress, skip"));
            }
        }
        Ok(())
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
