//! The impls that the derive writes. They only walk fields: every rule of the format is in the core.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::{Data, DeriveInput, Error, Lifetime, Path, Result, parse_quote};

use crate::attributes::core_path;
use crate::shapes::{self, Shape};

pub fn record(input: &DeriveInput, core: Path) -> Result<TokenStream> {
    let (core, name) = (core_path(&input.attrs, core)?, &input.ident);
    let Shape { description, shred, assemble } = match &input.data {
        Data::Struct(data) => shapes::of_struct(&data.fields, name.span(), &core)?,
        Data::Enum(data) => shapes::of_enum(data, name.span(), &core)?,
        Data::Union(_) => {
            return Err(Error::new(
                name.span(),
                "a union does not say which field it holds: log an enum instead",
            ));
        }
    };
    let record = quote!(#core::record);
    let mut generics = input.generics.clone();
    for parameter in input
        .generics
        .type_params()
        .map(|parameter| &parameter.ident)
        .filter(|parameter| mentions(description.clone(), parameter))
    {
        generics.make_where_clause().predicates.push(parse_quote!(#parameter: #record::FieldType));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();

    let reading = assemble.map(|(body, read_bounds)| {
        let mut generics = generics.clone();
        generics.params.insert(0, parse_quote!('entries));
        generics.make_where_clause().predicates.extend(read_bounds.iter().map(|bound| -> syn::WherePredicate { parse_quote!(#bound) }));
        let (parameters, _, bounds) = generics.split_for_impl();
        quote! {
            #[automatically_derived]
            impl #parameters #record::FromLeaves<'entries> for #name #arguments #bounds {
                #[inline]
                fn assemble(mut at: #record::Place, entries: &mut impl #record::Entries<'entries>) -> ::core::result::Result<Self, #record::RowError> {
                    #body
                }
            }
        }
    });
    let streaming = streaming(input, &core);
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #record::Shred for #name #arguments #bounds {
            #[inline(always)]
            fn shred(&self, mut at: #record::Place, leaves: &mut impl #record::Leaves) {
                #shred
            }
        }

        #[automatically_derived]
        impl #parameters #record::FieldType for #name #arguments #bounds {
            const FIELD: #core::schema::Field<'static> = #description;
        }

        #reading
        #streaming
    })
}

/// A type parameter that only skipped fields have needs no bound.
fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Ident(ident) => ident == *name,
        _ => false,
    })
}

/// What makes the type a row of a stream. The bytes of a schema cannot be built at compile time for
/// a type that is generic over more than lifetimes, so such a type can only be a field.
fn streaming(input: &DeriveInput, core: &Path) -> Option<TokenStream> {
    let (name, record, field) = (&input.ident, quote!(#core::record), quote!(#core::schema::Field));
    let lifetimes: Vec<_> =
        input.generics.lifetimes().map(|parameter| &parameter.lifetime).collect();
    let statics = lifetimes.iter().map(|_| quote!('static));
    let others: Vec<_> = lifetimes
        .iter()
        .map(|own| Lifetime::new(&format!("'other_{}", own.ident), own.span()))
        .collect();
    let this = quote!(#name<#(#lifetimes),*>);
    (lifetimes.len() == input.generics.params.len()).then(|| {
        quote! {
            #[automatically_derived]
            impl<#(#lifetimes),*> #record::Record for #this {
                const SCHEMA: #core::schema::Schema<'static> = {
                    const RECORD: #field = <#name<#(#statics),*> as #record::FieldType>::FIELD;
                    const FIELDS: &[#field] = #record::derived::fields(RECORD, &[RECORD.named("value")]);
                    const BYTES: &[u8] = &#record::derived::encode::<{ #core::schema::Schema::encoded_len(FIELDS) }>(FIELDS);
                    #record::derived::schema(BYTES)
                };
            }

            #[automatically_derived]
            impl<#(#lifetimes,)* #(#others),*> #record::Row<#name<#(#others),*>> for #this {
                const TYPED: ::core::option::Option<#field<'static>> = ::core::option::Option::Some(<Self as #record::FieldType>::FIELD);
            }
        }
    })
}
