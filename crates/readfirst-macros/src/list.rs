//! `tools![…]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{ExprPath, Token};

use crate::expand::{hidden, library};

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let library = library();
    let paths = Punctuated::<ExprPath, Token![,]>::parse_terminated.parse2(input)?;
    let tools = paths.into_iter().map(|mut path| {
        let owner = path.path.segments.iter().rev().nth(1);
        let is_method = path.qself.is_some()
            || owner.is_some_and(|owner| owner.ident.to_string().starts_with(char::is_uppercase));
        // A method cannot be imported, so its declaration is always beside it.
        match path.path.segments.last_mut() {
            Some(method) if is_method => {
                method.ident = hidden("tool", &method.ident);
                quote_spanned!(path.span()=> #path())
            }
            _ => quote!(#library::__private::tool_of(&#path)),
        }
    });
    Ok(quote!(::std::vec::Vec::<#library::Tool>::from([#(#tools),*])))
}
