//! Binds each hook's arguments by name, and wraps its body for the library to call.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, ReturnType};

use super::borrow::{is_reference, wrapper};
use super::{Context, alias, local};
use crate::hook::Hook;
use crate::signature::Parameter;

/// The hooks that run after the body has taken the arguments.
const AFTER: [&str; 2] = ["sees", "on_error"];

fn kept(parameter: &Parameter) -> Ident {
    local(&format!("kept{}", alias(parameter)))
}

fn borrowed(parameter: &Parameter, value: &Ident) -> TokenStream {
    if is_reference(&parameter.ty) { quote!(#value) } else { quote!(&#value) }
}

impl Context<'_> {
    pub(super) fn before(&self) -> TokenStream {
        let Self { private, library, .. } = self;
        let [recorder, found, call] = ["recorder", "found", "call"].map(local);
        let fields = self.signature.arguments().map(|parameter| {
            let (wire, value) = (&parameter.wire, borrowed(parameter, &alias(parameter)));
            let is_option = wrapper(&parameter.ty).is_some_and(|(outer, _)| outer == "Option");
            let present = (parameter.limit.is_some() && is_option)
                .then(|| quote!(#recorder.present((#value).is_some());));
            match &parameter.serialize_with {
                Some(with) => quote!(#recorder.field_with(#wire, |#found| #with(#value, #found));),
                None => quote_spanned!(parameter.ty.span()=> #recorder.field(#wire, #value); #present),
            }
        });
        let resources = [("resource", quote!(add)), ("reads", quote!(add_read))].map(|(key, add)| {
            self.plain(key, Some(quote!(#library::BoxError)))
                .map(|value| quote_spanned!(value.span()=> #found.#add(#value);))
        });
        let resources =
            resources.iter().any(Option::is_some).then(|| quote!(resources: &|#found| { #(#resources)* },));
        let check = self.plain("check", Some(quote!(#library::Objection)));
        let hooks = [
            ("permitted", self.asked("permitted", &quote!(#private::Permission::permission))),
            ("check", check.map(|verdict| quote!(#private::checked(#verdict)))),
            ("confirm", self.plain("confirm", None)),
            ("preview", self.asked("preview", &quote!(#private::Preview::preview))),
        ];
        let hooks = hooks.into_iter().filter_map(|(key, value)| {
            let key = format_ident!("{key}");
            value.map(|value| quote!(#key: &|#call| #value,))
        });
        quote! {
            #private::Before { record: &|#recorder| { #(#fields)* }, #resources #(#hooks)* ..#private::Before::NONE }
        }
    }

    /// Copies the owned arguments that later hooks name, since the body takes the originals.
    pub(super) fn kept(&self) -> TokenStream {
        let hooks = || AFTER.iter().filter_map(|key| self.keys.hook(key));
        let mention = |parameter: &Parameter| {
            hooks().find_map(|hook| {
                hook.arguments.iter().find(|(name, _)| *name == parameter.name && !hook.reserves(name))
            })
        };
        let copy = |parameter: &Parameter| {
            let (span, kept, value) = (mention(parameter)?.0.span(), kept(parameter), alias(parameter));
            Some(match is_reference(&parameter.ty) {
                true => quote!(let #kept = #value;),
                false => quote_spanned!(span=> let #kept = ::core::clone::Clone::clone(&#value);),
            })
        };
        self.signature.arguments().filter_map(copy).collect()
    }

    pub(super) fn after(&self) -> TokenStream {
        let Self { private, returns, .. } = self;
        let [output, seen, call, error] = ["output", "seen", "call", "error"].map(local);
        let optional = |hook: Option<TokenStream>| {
            hook.map_or(
                quote!(::core::option::Option::None),
                |hook| quote!(::core::option::Option::Some(&#hook)),
            )
        };
        let sees = optional(self.plain("sees", None).map(|sees| quote!(|#output, #seen, #call| { #sees; })));
        let on_error = optional(self.plain("on_error", None).map(|outcome| quote!(|#error| #outcome)));
        let abilities = self.abilities();
        let probe = |part: TokenStream| quote!((&&&#private::Probe::<<#returns as #private::Returned>::#part>(::core::marker::PhantomData)));
        let (of_error, of_value) = (probe(quote!(Error)), probe(quote!(Value)));
        quote! {
            #private::After::<#returns> {
                abilities: #abilities,
                sees: #sees,
                on_error: #on_error,
                source: |#error| #of_error.source_of(#error),
                decode: |#output| #of_value.decode(#output),
            }
        }
    }

    /// The value of a hook that is not async. `error` is its error type, where it leaves that open.
    fn plain(&self, key: &str, error: Option<TokenStream>) -> Option<TokenStream> {
        let hook = self.keys.hook(key)?;
        let holder = if AFTER.contains(&key) { kept } else { alias };
        let bindings = self.bindings(hook, |parameter| borrowed(parameter, &holder(parameter)));
        let value = self.evaluate(hook, error);
        Some(quote_spanned!(hook.closure.body.span()=> { #bindings #value }))
    }

    /// A boxed future of a hook's value put through `convert`, or `None` if its state is missing.
    fn asked(&self, key: &str, convert: &TokenStream) -> Option<TokenStream> {
        let hook = self.keys.hook(key)?;
        let lent = self.named(hook).map(|parameter| {
            let name = alias(parameter);
            match (parameter.state, is_reference(&parameter.ty)) {
                (true, true) => quote!(let #name = #name?;),
                (true, false) => quote!(let #name = #name.as_ref()?;),
                (false, true) => quote!(let #name = &*#name;),
                (false, false) => quote!(let #name = &#name;),
            }
        });
        let answer = self.answer(hook, convert);
        Some(
            quote!({ #(#lent)* ::core::option::Option::Some(::std::boxed::Box::pin(async move { #answer })) }),
        )
    }

    /// The inside of an async block that owns the call and has a borrow under each parameter's alias.
    pub(super) fn answer(&self, hook: &Hook, convert: &TokenStream) -> TokenStream {
        let Self { private, returns, .. } = self;
        let call = local("call");
        let bindings = self.bindings(hook, |parameter| alias(parameter).into_token_stream());
        let value = self.evaluate(hook, Some(quote!(<#returns as #private::Returned>::Error)));
        let converted = quote_spanned!(hook.closure.body.span()=> #convert(#value));
        quote!(let #call = &#call; #bindings #converted)
    }

    pub(super) fn named<'s>(&'s self, hook: &'s Hook) -> impl Iterator<Item = &'s Parameter> {
        hook.arguments
            .iter()
            .filter(|(name, _)| !hook.reserves(name))
            .filter_map(|(name, _)| self.signature.named(name))
    }

    fn bindings(&self, hook: &Hook, value_of: impl Fn(&Parameter) -> TokenStream) -> TokenStream {
        let bind = |(name, ty): &(Ident, Option<syn::Type>)| {
            let value = match self.signature.named(name).filter(|_| !hook.reserves(name)) {
                Some(parameter) => value_of(parameter),
                None => local(&name.to_string()).into_token_stream(),
            };
            let (name, ty) = (rename_self(name.to_token_stream()), ty.iter());
            quote!(let #name #(: #ty)* = #value;)
        };
        hook.arguments.iter().map(bind).collect()
    }

    /// The body in a closure or block of its own, so that `return` and `?` mean what they seem to.
    fn evaluate(&self, hook: &Hook, error: Option<TokenStream>) -> TokenStream {
        let (body, value) = (rename_self(hook.closure.body.to_token_stream()), local("value"));
        let ty = match (&hook.closure.output, error) {
            (ReturnType::Type(_, ty), _) => quote!(#ty),
            (_, Some(error)) if hook.leaves_error_open() => quote!(::core::result::Result<_, #error>),
            _ => quote!(_),
        };
        let run = match hook.closure.asyncness {
            Some(_) => quote!(async { #body }.await),
            None if hook.key == "sees" => quote!((|| { let _ = #body; })()),
            None => quote!((|| -> #ty { #body })()),
        };
        quote_spanned!(body.span()=> { let #value: #ty = #run; #value })
    }
}

/// A hook names a method's receiver `self`, which a `let` cannot bind.
fn rename_self(tokens: TokenStream) -> TokenStream {
    let mut tokens = tokens.into_iter().peekable();
    let mut renamed = TokenStream::new();
    while let Some(token) = tokens.next() {
        let is_path = matches!(tokens.peek(), Some(TokenTree::Punct(next)) if next.as_char() == ':');
        renamed.extend([match token {
            TokenTree::Ident(name) if name == "self" && !is_path => Ident::new("__self", name.span()).into(),
            TokenTree::Group(group) => {
                let mut inner = Group::new(group.delimiter(), rename_self(group.stream()));
                inner.set_span(group.span());
                inner.into()
            }
            other => other,
        }]);
    }
    renamed
}
