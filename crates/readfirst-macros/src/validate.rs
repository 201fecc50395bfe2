//! Finds the first mistake in a declaration, and says what to write instead.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Error, GenericParam, LitStr, Result, ReturnType, Safety, Type};

use crate::hook::Hook;
use crate::keys::{Choice, Keys};
use crate::mutation;
use crate::signature::{Parameter, Signature, placeholders, ungrouped};

const WRITE_KEYS: [&str; 13] = [
    "requires",
    "side_effects",
    "reads",
    "needs",
    "reversible",
    "external",
    "idempotent",
    "repeatable",
    "confirm",
    "approver",
    "preview",
    "reconcile",
    "on_error",
];

pub fn validate(keys: &Keys, signature: &Signature<'_>) -> Result<()> {
    let Some(Choice(kind)) = &keys.kind else {
        return Err(Error::new(
            Span::call_site(),
            "say what this tool does: add `kind = \"read\"`, `\"write\"` or `\"destructive\"`",
        ));
    };
    if kind == "Read" {
        read(keys, signature)?
    } else {
        write(keys, kind)?
    }
    function(keys, signature)?;
    keys.resources.iter().chain(&keys.reads).try_for_each(|literal| template(literal, signature))?;
    keys.hooks.iter().try_for_each(|closure| hook(closure, signature))
}

fn refuse(at: impl ToTokens, message: impl std::fmt::Display) -> Result<()> {
    Err(Error::new_spanned(at, message))
}

fn read(keys: &Keys, signature: &Signature<'_>) -> Result<()> {
    match keys.given.iter().find(|key| WRITE_KEYS.iter().any(|name| *key == name)) {
        Some(key) if key == "requires" => refuse(
            key,
            "a read cannot have `requires`; limit it with the scope's read patterns or a `permitted` hook",
        ),
        Some(key) if key == "side_effects" => {
            refuse(key, "a tool with side effects is a write: declare `kind = \"write\"`")
        }
        Some(key) => {
            refuse(key, format!("a read cannot have `{key}`; remove it, or declare `kind = \"write\"`"))
        }
        None if keys.key("read_only_because").is_some() => Ok(()),
        None => mutation::find(signature.function.block.to_token_stream()).map_or(Ok(()), |(span, what)| {
            let advice = "declare `kind = \"write\"`, or explain with `read_only_because = \"…\"`";
            Err(Error::new(
                span,
                format!("this tool is declared a read, but its body holds {what}; {advice}"),
            ))
        }),
    }
}

fn write(keys: &Keys, kind: &syn::Ident) -> Result<()> {
    let needs_nothing = keys.needs.as_ref().is_some_and(|Choice(needs)| needs == "Nothing");
    if keys.requires.is_empty() {
        return refuse(kind, "a write must say who may make it: add `requires = \"capability\"`");
    }
    if keys.key("resource").is_none() && !needs_nothing {
        return refuse(
            kind,
            "a write must say what it changes: add `resource = \"type:{parameter}\"`, or `needs = \"nothing\"` if there is nothing to read first",
        );
    }
    if let (true, Some(flag)) = (kind == "Destructive", keys.raised("reversible")) {
        return refuse(
            flag,
            "a destructive tool cannot be reversible; remove this, or declare `kind = \"write\"`",
        );
    }
    if let Some(key) = keys.key("read_only_because") {
        return refuse(key, "`read_only_because` excuses a read, and this is a write; remove it");
    }
    match (keys.raised("external"), keys.raised("repeatable")) {
        (Some(flag), _) if keys.hook("on_error").is_none() => refuse(
            flag,
            "an external tool must say which errors mean that nothing happened: add `on_error = |error| …`, returning `Option<Outcome>`",
        ),
        (None, Some(flag)) => refuse(
            flag,
            "only an `external` tool refuses repeats, so `repeatable` does nothing here; remove it",
        ),
        _ => Ok(()),
    }
}

fn function(keys: &Keys, signature: &Signature<'_>) -> Result<()> {
    let sig = &signature.function.sig;
    if let (Some(key), None) = (keys.key("timeout"), sig.asyncness) {
        return refuse(
            key,
            "a plain `fn` cannot be interrupted; make it `async`, or set a time-out on the client that it uses",
        );
    }
    if sig.constness.is_some() || sig.abi.is_some() || !matches!(sig.safety, Safety::Default) {
        return refuse(
            sig.fn_token,
            "a tool is a plain or `async` function: remove `const`, `unsafe` and `extern`",
        );
    }
    if let Some(generic) =
        sig.generics.params.iter().find(|generic| !matches!(generic, GenericParam::Lifetime(_)))
    {
        return refuse(generic, "a tool has one schema, so it cannot be generic; name a concrete type");
    }
    for parameter in &signature.parameters {
        match &parameter.ty {
            Type::ImplTrait(_) => {
                return refuse(
                    &parameter.ty,
                    "a tool has one schema, so it cannot be generic; name a concrete type",
                );
            }
            Type::Reference(reference) if reference.mutability.is_some() => {
                return refuse(
                    reference,
                    "a tool cannot borrow mutably; take the value, or share it behind `&` and a lock",
                );
            }
            _ => {}
        }
    }
    let advice =
        "the gate refuses by returning an error, so return `Result<T, E>`, such as `anyhow::Result<T>`";
    match &sig.output {
        ReturnType::Default => refuse(&sig.ident, advice),
        ReturnType::Type(_, ty) if is_never_a_result(ungrouped(ty)) => refuse(ty, advice),
        ReturnType::Type(..) => Ok(()),
    }
}

/// Any other path may be an alias, and is left to the `ToolResult` bound.
fn is_never_a_result(ty: &Type) -> bool {
    let Type::Path(path) = ty else { return !matches!(ty, Type::Macro(_)) };
    let name = path.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default();
    name.starts_with(char::is_lowercase) || ["String", "Option", "Vec", "Value"].contains(&name.as_str())
}

fn template(literal: &LitStr, signature: &Signature<'_>) -> Result<()> {
    let text = literal.value();
    if text.matches('{').count() != text.matches('}').count()
        || text.split_once('{').is_some_and(|(head, _)| !head.contains(':'))
    {
        return refuse(literal, "a resource is written \"type:{parameter}\"");
    }
    for name in placeholders(&text) {
        match signature.parameter(name) {
            Some(parameter) if parameter.state => {
                return refuse(
                    literal,
                    format!("`{name}` is state, and a resource is made from the model's arguments"),
                );
            }
            Some(parameter) => in_resource(literal, parameter)?,
            None => {
                return refuse(
                    literal,
                    format!("`{{{name}}}` names no parameter; {}", offer(signature.arguments(), &[])),
                );
            }
        }
    }
    Ok(())
}

fn in_resource(at: impl ToTokens, parameter: &Parameter) -> Result<()> {
    if parameter.redact {
        return refuse(
            at,
            format!(
                "`{}` is redacted, and resources are written to the audit; use another parameter",
                parameter.name
            ),
        );
    }
    Ok(())
}

fn hook(hook: &Hook, signature: &Signature<'_>) -> Result<()> {
    let (key, is_async) = (&hook.key, hook.closure.asyncness.is_some());
    if is_async && !hook.may_be_async() {
        return refuse(
            hook.closure.asyncness,
            format!("`{key}` also runs in replay, so it cannot be async; remove `async`"),
        );
    }
    for (name, _) in hook.arguments.iter().filter(|(name, _)| !hook.reserves(name)) {
        let Some(parameter) = signature.named(name) else {
            let usable = signature.parameters.iter().filter(|parameter| is_async || !parameter.state);
            return refuse(name, format!("`{name}` names no parameter; {}", offer(usable, hook.reserved())));
        };
        match key.to_string().as_str() {
            _ if parameter.state && !is_async && hook.may_be_async() => {
                refuse(name, format!("only an async hook may name state: write `{key} = async |…| …`"))?
            }
            _ if parameter.state && !is_async => refuse(
                name,
                format!(
                    "`{key}` also runs in replay, where there is no state; look things up in `permitted`"
                ),
            )?,
            "resource" | "reads" => in_resource(name, parameter)?,
            "reconcile" if parameter.redact => refuse(
                name,
                format!(
                    "`{name}` is redacted, so it is gone by the time of `reconcile`; look the write up by `call.key()`"
                ),
            )?,
            _ => {}
        }
    }
    Ok(())
}

fn offer<'p>(parameters: impl Iterator<Item = &'p Parameter>, reserved: &[&str]) -> String {
    let names = parameters
        .map(|parameter| parameter.name.to_string())
        .chain(reserved.iter().map(ToString::to_string));
    match names.map(|name| format!("`{name}`")).collect::<Vec<_>>() {
        names if names.is_empty() => "this tool has none".into(),
        names => format!("use {}", names.join(", ")),
    }
}
