//! Parses what stands inside `#[tool(…)]`.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitBool, LitStr, Result, Token};

use crate::hook::Hook;

const KEYS: [&str; 24] = [
    "kind",
    "resource",
    "reads",
    "needs",
    "requires",
    "reversible",
    "external",
    "side_effects",
    "preconditions",
    "timeout",
    "idempotent",
    "repeatable",
    "name",
    "description",
    "read_only_because",
    "permitted",
    "check",
    "confirm",
    "approver",
    "sees",
    "preview",
    "reconcile",
    "on_error",
    "crate",
];

#[derive(Default)]
pub struct Keys {
    /// Each key as written, for errors to point at.
    pub given: Vec<Ident>,
    pub kind: Option<Choice>,
    pub needs: Option<Choice>,
    pub resources: Vec<LitStr>,
    pub reads: Vec<LitStr>,
    pub requires: Vec<Expr>,
    pub approver: Option<Expr>,
    /// `reversible`, `external`, `idempotent` and `repeatable`.
    pub flags: Vec<(Ident, LitBool)>,
    pub side_effects: Vec<LitStr>,
    pub preconditions: Vec<LitStr>,
    pub timeout_millis: Option<u64>,
    pub name: Option<LitStr>,
    pub description: Option<Expr>,
    pub library: Option<syn::Path>,
    pub hooks: Vec<Hook>,
}

/// One of a fixed set of strings, as the name of its enum variant.
pub struct Choice(pub Ident);

impl Keys {
    pub fn key(&self, name: &str) -> Option<&Ident> {
        self.given.iter().find(|key| *key == name)
    }

    pub fn hook(&self, name: &str) -> Option<&Hook> {
        self.hooks.iter().find(|hook| hook.key == name)
    }

    /// The flag's value, if it is given as `true`.
    pub fn raised(&self, name: &str) -> Option<&LitBool> {
        self.flags.iter().find(|(key, flag)| key == name && flag.value).map(|(_, flag)| flag)
    }

    fn take(&mut self, key: &Ident, input: ParseStream<'_>) -> Result<()> {
        let name = key.to_string();
        if name == "external" && (input.is_empty() || input.peek(Token![,])) {
            self.flags.push((key.clone(), LitBool::new(true, key.span())));
            return Ok(());
        }
        input.parse::<Token![=]>().map_err(|_| Error::new(key.span(), format!("write `{key} = …`")))?;
        let is_closure = input.peek(Token![|])
            || input.peek(Token![||])
            || input.peek(Token![async])
            || input.peek(Token![move]);
        match name.as_str() {
            "kind" => self.kind = Some(choice(input, key, &["read", "write", "destructive"])?),
            "needs" => self.needs = Some(choice(input, key, &["full", "part", "full_or_absent", "nothing"])?),
            "resource" if !is_closure => {
                self.resources =
                    several(input, "a template such as \"order:{id}\", a list of them, or a closure")?
            }
            "reads" if !is_closure => {
                self.reads =
                    several(input, "a template such as \"order:{id}\", a list of them, or a closure")?
            }
            "requires" => self.requires = several(input, "a capability or a list of them")?,
            "approver" => self.approver = Some(input.parse()?),
            "reversible" | "external" | "idempotent" | "repeatable" => {
                self.flags.push((key.clone(), expect(input, "`true` or `false`")?));
            }
            "side_effects" => self.side_effects = several(input, "a string or a list of strings")?,
            "preconditions" => {
                self.preconditions = several(input, "a tool's name in quotes, or a list of them")?
            }
            "timeout" => {
                self.timeout_millis = Some(millis(&expect(input, "a duration in quotes, such as \"30s\"")?)?)
            }
            "name" => self.name = Some(expect(input, "a name in quotes")?),
            "description" => self.description = Some(input.parse()?),
            "read_only_because" => {
                let reason: LitStr = expect(input, "the reason, in quotes")?;
                if reason.value().trim().is_empty() {
                    return Err(Error::new(reason.span(), "say why this read changes nothing"));
                }
            }
            "crate" => self.library = Some(syn::Path::parse_mod_style(input)?),
            "confirm" if input.peek(LitBool) => {
                let always: LitBool = input.parse()?;
                self.hooks.push(Hook::new(key.clone(), syn::parse_quote!(|| #always))?);
            }
            _ if is_closure => self.hooks.push(Hook::new(key.clone(), input.parse()?)?),
            _ => {
                return Err(input.error(format!(
                    "`{key}` takes a closure whose arguments name the tool's parameters: `{key} = |id| …`"
                )));
            }
        }
        Ok(())
    }
}

impl Parse for Keys {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut keys = Self::default();
        while !input.is_empty() {
            let key = input
                .call(Ident::parse_any)
                .map_err(|error| Error::new(error.span(), "write `key = value`, as in `kind = \"read\"`"))?;
            if !KEYS.iter().any(|known| key == known) {
                return Err(unknown(&key));
            }
            if keys.given.contains(&key) {
                return Err(Error::new(
                    key.span(),
                    format!("`{key}` is given twice; keep one, with a list if it takes several values"),
                ));
            }
            keys.take(&key, input)?;
            keys.given.push(key);
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(keys)
    }
}

fn unknown(key: &Ident) -> Error {
    let name = key.to_string();
    let shared = |known: &&&str| known.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
    let advice = match KEYS.iter().max_by_key(shared).filter(|known| shared(known) >= 3) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the keys are {}", KEYS.join(", ")),
    };
    Error::new(key.span(), format!("`#[tool]` has no key `{key}`; {advice}"))
}

fn expect<T: Parse>(input: ParseStream<'_>, wanted: &str) -> Result<T> {
    input.parse().map_err(|error| Error::new(error.span(), format!("expected {wanted}")))
}

fn several<T: Parse>(input: ParseStream<'_>, wanted: &str) -> Result<Vec<T>> {
    if !input.peek(syn::token::Bracket) {
        return Ok(vec![expect(input, wanted)?]);
    }
    let content;
    let brackets = syn::bracketed!(content in input);
    match Punctuated::<T, Token![,]>::parse_terminated(&content) {
        Ok(items) if !items.is_empty() => Ok(items.into_iter().collect()),
        Ok(_) => Err(Error::new(brackets.span.join(), format!("this list is empty; expected {wanted}"))),
        Err(error) => Err(Error::new(error.span(), format!("expected {wanted}"))),
    }
}

fn choice(input: ParseStream<'_>, key: &Ident, options: &[&str]) -> Result<Choice> {
    let wanted = options.iter().map(|option| format!("{option:?}")).collect::<Vec<_>>().join(", ");
    let literal: LitStr = expect(input, &format!("one of {wanted}"))?;
    if !options.contains(&literal.value().as_str()) {
        return Err(Error::new(literal.span(), format!("`{key}` is one of {wanted}")));
    }
    Ok(Choice(variant(&literal.value(), literal.span())))
}

/// `full_or_absent` as `FullOrAbsent`.
pub fn variant(name: &str, span: Span) -> Ident {
    let words = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    Ident::new(&words.collect::<String>(), span)
}

fn millis(literal: &LitStr) -> Result<u64> {
    let text = literal.value();
    let scaled =
        |(unit, scale): (&str, u64)| text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(scale);
    let millis = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000)].into_iter().find_map(scaled);
    let advice = "a timeout is a whole number above zero with `ms`, `s`, `m` or `h`, such as \"30s\"";
    millis.filter(|millis| *millis > 0).ok_or_else(|| Error::new(literal.span(), advice))
}
