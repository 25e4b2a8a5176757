//! Structs and enums, each as a description, a way to hand a value over, and a way to read it back.

use proc_macro2::{Literal, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{DataEnum, Error, Path, Result};

use crate::attributes::Attributes;
use crate::fields::{Fields, Names};

/// The field of an enum with data that holds the variant's name.
const TAG: &str = "variant";

pub struct Shape {
    pub description: TokenStream,
    pub shred: TokenStream,
    /// The body of `assemble`, and its bounds, unless the type cannot be read back.
    pub assemble: Option<(TokenStream, Vec<TokenStream>)>,
}

pub fn of_struct(fields: &syn::Fields, span: Span, core: &Path) -> Result<Shape> {
    let fields = Fields::new(fields, core)?;
    if fields.is_empty() {
        return Err(Error::new(span, "a record needs at least one field that is logged"));
    }
    let Fields { pattern, shred, construct, .. } = &fields;
    Ok(Shape {
        description: fields.description(core),
        shred: quote!(let Self #pattern = self; #shred),
        assemble: (!fields.write_only).then(|| {
            (quote!(::core::result::Result::Ok(Self #construct)), fields.read_bounds.clone())
        }),
    })
}

/// A plain enum is its variant's index. One with data is a struct of that, and of an optional field
/// for each variant that has data.
pub fn of_enum(data: &DataEnum, span: Span, core: &Path) -> Result<Shape> {
    if data.variants.is_empty() {
        return Err(Error::new(span, "an enum with no variants has nothing to log"));
    }
    let (field, record) = (quote!(#core::schema::Field), quote!(#core::record));
    let index_type = if data.variants.len() <= 256 { quote!(u8) } else { quote!(u16) };
    let [mut variants, mut data_fields, mut indices, mut shred, mut read, mut choose] =
        <[TokenStream; 6]>::default();
    let (mut names, mut bounds, mut write_only) = (Names::default(), Vec::new(), false);
    for (index, variant) in data.variants.iter().enumerate() {
        let (ident, index) = (&variant.ident, Literal::usize_unsuffixed(index));
        let Attributes { rename, calls, .. } = Attributes::of_variant(&variant.attrs, core)?;
        let name = rename.unwrap_or_else(|| ident.unraw().to_string());
        names.add(&name, ident.span())?;
        variants.extend(quote!(#field::variant(#name) #calls,));
        indices.extend(quote!(Self::#ident { .. } => #index,));

        let fields = Fields::new(&variant.fields, core)?;
        let Fields { pattern, shred: shred_fields, construct, columns, .. } = &fields;
        bounds.extend(fields.read_bounds.clone());
        write_only |= fields.write_only;
        if fields.is_empty() {
            choose.extend(
                quote!((#index, _) => ::core::result::Result::Ok(Self::#ident #construct),),
            );
            continue;
        }
        if name == TAG {
            return Err(Error::new(
                ident.span(),
                format!("the name `{TAG}` is taken by the field that says which variant this is"),
            ));
        }
        let description = fields.description(core);
        data_fields.extend(quote!(#record::derived::variant(#name, #description, &const { [#description.named("0")] }) #calls,));
        shred.extend(quote! {
            match (self, at.advance(#columns)) {
                (Self::#ident #pattern, at) => {
                    let mut at = at.present();
                    #shred_fields
                }
                #[allow(unreachable_patterns)]
                (_, at) => leaves.absent(at, #columns),
            }
        });
        read.extend(quote! {
            let here = at.advance(#columns);
            if entries.enter(here, #columns)? {
                let mut at = here.present();
                data = ::core::option::Option::Some((#index, Self::#ident #construct));
            }
        });
    }

    let tag = quote!(#field::enumeration("", &const { [#variants] }));
    let assemble = quote! {
        let column = at.column;
        let index: #index_type = entries.number(at.advance(1))?;
        #[allow(unused_mut)]
        let mut data = ::core::option::Option::None::<(#index_type, Self)>;
        #read
        match (index, data) {
            #choose
            #[allow(unreachable_patterns)]
            (_, data) => data.filter(|data| data.0 == index).map(|data| data.1).ok_or(#record::RowError::Variant(column)),
        }
    };
    Ok(Shape {
        description: if data_fields.is_empty() {
            tag
        } else {
            quote!(#field::structure("", &const { [#tag.named(#TAG), #data_fields] }))
        },
        shred: quote!(leaves.number::<#index_type>(at.advance(1), match self { #indices }); #shred),
        assemble: (!write_only).then_some((assemble, bounds)),
    })
}
