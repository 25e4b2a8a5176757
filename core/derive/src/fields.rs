//! The fields of a struct or a variant: how each is described, handed over and read back.

use std::collections::HashSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Path, Result};

use crate::attributes::Attributes;

/// Names that must differ.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    pub fn add(&mut self, name: &str, span: Span) -> Result<()> {
        if self.0.insert(name.into()) {
            Ok(())
        } else {
            Err(Error::new(
                span,
                format!("the name `{name}` is taken; use `#[silt(rename = \"...\")]`"),
            ))
        }
    }
}

/// Code for a set of fields. `shred` and `construct` move `at` past them.
#[derive(Default)]
pub struct Fields {
    /// A `Field` for each that is logged.
    descriptions: Vec<TokenStream>,
    /// A tuple of one field is logged as that field, unless it is given a name.
    transparent: bool,
    /// `{ a: field_0, .. }`
    pub pattern: TokenStream,
    pub shred: TokenStream,
    /// `{ a: ..., }`
    pub construct: TokenStream,
    /// What reading back requires.
    pub read_bounds: Vec<TokenStream>,
    /// A conversion has no way back.
    pub write_only: bool,
    /// A sum of columns.
    pub columns: TokenStream,
}

impl Fields {
    pub fn new(fields: &syn::Fields, core: &Path) -> Result<Self> {
        let mut all = Self { columns: quote!(0), ..Self::default() };
        let (mut names, mut has_time, mut named) = (Names::default(), false, false);
        for (index, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
            let attributes = Attributes::of_field(&field.attrs, core)?;
            let ty = &field.ty;
            if attributes.skip {
                all.construct.extend(quote!(#member: ::core::default::Default::default(),));
                all.read_bounds.push(quote!(for<'any> #ty: ::core::default::Default));
                continue;
            }
            let own_name =
                field.ident.as_ref().map_or(index.to_string(), |ident| ident.unraw().to_string());
            let name = attributes.rename.clone().unwrap_or(own_name);
            names.add(&name, field.span())?;
            named |= field.ident.is_some() || attributes.rename.is_some();
            if attributes.is_time && std::mem::replace(&mut has_time, true) {
                return Err(Error::new(field.span(), "a record has at most one time field"));
            }
            all.add(field, &member, &name, attributes, core)?;
        }
        all.transparent = !named && all.descriptions.len() == 1;
        let (pattern, construct) = (&all.pattern, &all.construct);
        (all.pattern, all.construct) = (quote!({ #pattern .. }), quote!({ #construct }));
        Ok(all)
    }

    fn add(
        &mut self,
        field: &syn::Field,
        member: &syn::Member,
        name: &str,
        attributes: Attributes,
        core: &Path,
    ) -> Result<()> {
        let Attributes { wraps, logged_as, to, from, mut calls, .. } = attributes;
        let (ty, record, binding) =
            (&field.ty, quote!(#core::record), format_ident!("field_{}", self.descriptions.len()));
        if logged_as.is_none() && (to.is_some() || from.is_some()) {
            return Err(Error::new(
                field.span(),
                "`to` and `from` need `as = Type`, the type to log",
            ));
        }
        let converted = logged_as.as_ref().unwrap_or(ty);
        let logged = if wraps.is_some() { quote!(u64) } else { converted.to_token_stream() };
        let columns = quote!(<#logged as #record::FieldType>::COLUMNS);

        let value = match (&logged_as, &to) {
            (None, _) => quote!(#binding),
            (_, Some(to)) => {
                quote!(&#record::derived::convert::<&#ty, #converted>(#binding, #to))
            }
            _ => {
                quote_spanned!(ty.span()=> &<#ty as ::core::convert::Into<#converted>>::into(::core::clone::Clone::clone(#binding)))
            }
        };
        let mut read = quote!(<#logged as #record::FromLeaves<'entries>>::assemble(at.advance(#columns), entries)?);
        if let Some(bits) = wraps {
            if matches!(converted, syn::Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == "Option"))
            {
                return Err(Error::new(
                    ty.span(),
                    "`wraps` needs an unsigned integer, and not an `Option` of one",
                ));
            }
            let bits = bits.map_or(quote!(<#converted>::BITS as u8), |bits| quote!(#bits));
            calls.extend(quote!(.wraps(#bits)));
            let widen =
                quote_spanned!(ty.span()=> <u64 as ::core::convert::From<#converted>>::from);
            self.shred.extend(quote!(leaves.tick(at.advance(1), #widen(*#value));));
            read = quote!((#read & !u64::MAX.unbounded_shl((#bits) as u32)) as #converted);
        } else {
            self.shred.extend(
                quote!(<#logged as #record::Shred>::shred(#value, at.advance(#columns), leaves);),
            );
        }
        match (&logged_as, from) {
            (None, _) => {}
            (_, Some(from)) => {
                read = quote!(#record::derived::convert::<#converted, #ty>(#read, #from))
            }
            _ if to.is_some() => self.write_only = true,
            _ => {
                self.read_bounds.push(quote!(for<'any> #ty: ::core::convert::From<#converted>));
                read = quote!(::core::convert::From::from(#read));
            }
        }

        self.descriptions
            .push(quote_spanned!(ty.span()=> #core::schema::Field::of::<#logged>(#name) #calls));
        self.read_bounds.push(quote!(#logged: #record::FromLeaves<'entries>));
        self.pattern.extend(quote!(#member: #binding,));
        self.construct.extend(quote!(#member: #read,));
        self.columns.extend(quote!(+ #columns));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.descriptions.is_empty()
    }

    /// All the fields as one `Field` with no name.
    pub fn description(&self, core: &Path) -> TokenStream {
        match &self.descriptions[..] {
            [only] if self.transparent => quote!(#only.named("")),
            all => quote!(#core::schema::Field::structure("", &const { [#(#all),*] })),
        }
    }
}
