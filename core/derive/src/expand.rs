//! The impls that the derive writes. They only walk fields: every rule of the format is in the core.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Fields, Lifetime, Path, Result};

use crate::attributes::{FieldAttributes, core_path};

pub fn record(input: &DeriveInput, core: Path) -> Result<TokenStream> {
    let core = core_path(&input.attrs, core)?;
    let name = &input.ident;
    let fields = match &input.data {
        Data::Struct(DataStruct { fields: Fields::Named(fields), .. })
            if !fields.named.is_empty() =>
        {
            &fields.named
        }
        _ => return Err(Error::new(name.span(), "`Record` needs a struct with named fields")),
    };
    if let Some(parameter) = input
        .generics
        .params
        .iter()
        .find(|parameter| !matches!(parameter, syn::GenericParam::Lifetime(_)))
    {
        return Err(Error::new(
            parameter.span(),
            "a record's schema is built at compile time, so it can be generic only over lifetimes",
        ));
    }

    let (mut names, mut has_time) = (HashSet::new(), false);
    let mut descriptions = Vec::new();
    for field in fields {
        let attributes = FieldAttributes::read(&field.attrs, &core)?;
        let label = attributes
            .rename
            .or_else(|| field.ident.as_ref().map(|ident| ident.unraw().to_string()))
            .unwrap_or_default();
        if !names.insert(label.clone()) {
            return Err(Error::new(field.span(), format!("two fields are named `{label}`")));
        }
        if attributes.is_time && std::mem::replace(&mut has_time, true) {
            return Err(Error::new(field.span(), "a record has at most one time field"));
        }
        let (ty, calls) = (&field.ty, attributes.calls);
        descriptions
            .push(quote_spanned!(ty.span()=> #core::schema::Field::of::<#ty>(#label) #calls));
    }

    let idents: Vec<_> = fields.iter().map(|field| &field.ident).collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let lifetimes: Vec<_> =
        input.generics.lifetimes().map(|parameter| &parameter.lifetime).collect();
    let statics = lifetimes.iter().map(|_| quote!('static));
    let others: Vec<_> = lifetimes
        .iter()
        .map(|lifetime| {
            Lifetime::new(
                &format!("'{}", format_ident!("other_{}", lifetime.ident)),
                lifetime.span(),
            )
        })
        .collect();
    let this = quote!(#name<#(#lifetimes),*>);
    let record = quote!(#core::record);

    Ok(quote! {
        #[automatically_derived]
        impl<#(#lifetimes),*> #record::Shred for #this {
            #[inline(always)]
            fn shred(&self, at: #record::Place, leaves: &mut impl #record::Leaves) {
                #(
                    #record::Shred::shred(&self.#idents, at, leaves);
                    let at = at.skip(<#types as #record::FieldType>::COLUMNS);
                )*
                let _ = at;
            }
        }

        #[automatically_derived]
        impl<#(#lifetimes),*> #record::FieldType for #this {
            const FIELD: #core::schema::Field<'static> = #core::schema::Field::structure("", &[#(#descriptions),*]);
        }

        #[automatically_derived]
        impl<#(#lifetimes),*> #record::Record for #this {
            const SCHEMA: #core::schema::Schema<'static> = {
                const FIELDS: &[#core::schema::Field] = <#name<#(#statics),*> as #record::FieldType>::FIELD.children();
                const BYTES: &[u8] = &#record::derived::encode::<{ #core::schema::Schema::encoded_len(FIELDS) }>(FIELDS);
                #record::derived::schema(BYTES)
            };
        }

        #[automatically_derived]
        impl<#(#lifetimes,)* #(#others),*> #record::Row<#name<#(#others),*>> for #this {
            const TYPED: ::core::option::Option<#core::schema::Field<'static>> =
                ::core::option::Option::Some(<Self as #record::FieldType>::FIELD);
        }

        #[automatically_derived]
        impl<'entries, #(#lifetimes),*> #record::FromLeaves<'entries> for #this
        where
            #(#types: #record::FromLeaves<'entries>,)*
        {
            #[inline]
            fn assemble(at: #record::Place, entries: &mut impl #record::Entries<'entries>) -> ::core::result::Result<Self, #record::RowError> {
                let mut next = at;
                let mut place = |columns| {
                    let at = next;
                    next = at.skip(columns);
                    at
                };
                ::core::result::Result::Ok(Self {
                    #(#idents: #record::FromLeaves::assemble(place(<#types as #record::FieldType>::COLUMNS), entries)?,)*
                })
            }
        }
    })
}
