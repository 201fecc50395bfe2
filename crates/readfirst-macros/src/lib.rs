//! The macros of [readfirst](https://docs.rs/readfirst). Use them through that crate, which
//! documents them.
//!
//! `#[tool]` works in three stages: `keys` and `signature` parse, `validate` judges, and `expand`
//! writes code that hands everything to the library. No gate logic lives here.

mod expand;
mod hook;
mod keys;
mod list;
mod mutation;
mod signature;
mod validate;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "documented where `readfirst` re-exports it")]
#[proc_macro_attribute]
pub fn tool(keys: TokenStream, item: TokenStream) -> TokenStream {
    let function = match syn::parse::<syn::ItemFn>(item.clone()) {
        Ok(function) => function,
        Err(error) => {
            let error =
                syn::Error::new(error.span(), "`#[tool]` goes on a function or method that has a body");
            return TokenStream::from_iter([error.into_compile_error().into(), item]);
        }
    };
    declare(keys, &function).unwrap_or_else(|error| expand::fallback(function, &error)).into()
}

fn declare(keys: TokenStream, function: &syn::ItemFn) -> syn::Result<proc_macro2::TokenStream> {
    let keys = syn::parse(keys)?;
    let signature = signature::Signature::parse(function)?;
    validate::validate(&keys, &signature)?;
    Ok(expand::tool(&keys, &signature))
}

#[expect(missing_docs, reason = "documented where `readfirst` re-exports it")]
#[proc_macro]
pub fn tools(paths: TokenStream) -> TokenStream {
    list::expand(paths.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
