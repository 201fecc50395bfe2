//! A borrowed parameter is parsed into a value that can own its data, and lent to the function,
//! because `&str` cannot be deserialised from JSON that holds escapes.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, Lifetime, PathArguments, Type};

use crate::signature::ungrouped;

/// The type that `ty` is parsed as.
pub fn owned(ty: &Type) -> TokenStream {
    match (ungrouped(ty), wrapper(ty)) {
        (Type::Reference(reference), _) => owned(&reference.elem),
        (Type::Slice(slice), _) => {
            let item = owned(&slice.elem);
            quote!(::std::vec::Vec<#item>)
        }
        (_, Some((outer, inner))) if borrows(inner) => {
            let inner = owned(inner);
            quote!(#outer<#inner>)
        }
        (ty, _) if is(ty, "str") => quote!(::std::string::String),
        (ty, _) if is(ty, "Path") => quote!(::std::path::PathBuf),
        (ty, _) => ty.to_token_stream(),
    }
}

/// An expression of type `ty`, from `place`, which has its [`owned`] type.
pub fn lend(ty: &Type, place: &TokenStream) -> TokenStream {
    let each = |item: &Type| lend(item, &quote!((*__item)));
    match (ungrouped(ty), wrapper(ty)) {
        (Type::Reference(reference), _) => {
            let inner = lend(&reference.elem, place);
            quote!((&#inner))
        }
        (Type::Slice(slice), _) if borrows(&slice.elem) => {
            let item = each(&slice.elem);
            quote!(#place.iter().map(|__item| #item).collect::<::std::vec::Vec<_>>()[..])
        }
        (_, Some((outer, inner))) if borrows(inner) => {
            let item = each(inner);
            match outer == "Option" {
                true => quote!(#place.as_ref().map(|__item| #item)),
                false => quote!(#place.iter().map(|__item| #item).collect::<::std::vec::Vec<_>>()),
            }
        }
        (ty, _) if matches!(ty, Type::Slice(_)) || is(ty, "str") || is(ty, "Path") => quote!((*#place)),
        _ => place.clone(),
    }
}

/// The type `tokens` with `lifetime` wherever it leaves one out, if it leaves any out.
pub fn name_elided(tokens: TokenStream, lifetime: &Lifetime) -> Option<TokenStream> {
    let is = |token: Option<&TokenTree>, text: &str| token.is_some_and(|token| token.to_string() == text);
    let (mut tokens, mut named, mut elides) = (tokens.into_iter().peekable(), TokenStream::new(), false);
    while let Some(token) = tokens.next() {
        let replacement = match &token {
            TokenTree::Group(group) => name_elided(group.stream(), lifetime)
                .map(|inner| Group::new(group.delimiter(), inner).into_token_stream()),
            _ if is(Some(&token), "&") && !is(tokens.peek(), "'") => Some(quote!(& #lifetime)),
            _ if is(Some(&token), "'") && is(tokens.peek(), "_") => tokens.next().map(|_| quote!(#lifetime)),
            _ => None,
        };
        elides |= replacement.is_some();
        named.extend(replacement.unwrap_or_else(|| token.into()));
    }
    elides.then_some(named)
}

pub fn is_reference(ty: &Type) -> bool {
    matches!(ty, Type::Reference(_))
}

/// Whether `ty` is `&str`.
pub fn is_text(ty: &Type) -> bool {
    matches!(ty, Type::Reference(reference) if is(ungrouped(&reference.elem), "str"))
}

fn borrows(ty: &Type) -> bool {
    is_reference(ungrouped(ty)) || wrapper(ty).is_some_and(|(_, inner)| borrows(inner))
}

fn is(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

/// `Option` or `Vec`, and what is in it.
pub fn wrapper(ty: &Type) -> Option<(&syn::Ident, &Type)> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Option" || last.ident == "Vec")?;
    match &last.arguments {
        PathArguments::AngleBracketed(generics) => match generics.args.first()? {
            GenericArgument::Type(inner) => Some((&last.ident, inner)),
            _ => None,
        },
        _ => None,
    }
}
