//! Parses the function under `#[tool]`.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Error, Expr, FnArg, Ident, ItemFn, Lit, LitStr, Meta, Pat, PatType, ReceiverKind, Result,
    Token, Type,
};

pub struct Signature<'a> {
    pub function: &'a ItemFn,
    /// A `&self` receiver comes first, as state named `self`.
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
    /// The name that the model uses.
    pub wire: String,
    pub state: bool,
    pub redact: bool,
    pub limit: Option<LitStr>,
    /// The paths under it that must be cited. An empty one stands for all of it.
    pub cited: Vec<String>,
    pub serialize_with: Option<TokenStream>,
    /// Doc comments, `#[serde]` and `#[schemars]`.
    pub passed_on: Vec<Attribute>,
}

/// Whether `attribute` is for this macro, and so must not be left on a parameter.
pub fn is_consumed(attribute: &Attribute) -> bool {
    ["doc", "serde", "schemars", "state", "redact", "limit", "cited"]
        .iter()
        .any(|name| attribute.path().is_ident(name))
}

impl<'a> Signature<'a> {
    pub fn parse(function: &'a ItemFn) -> Result<Self> {
        let parameter = |input: &FnArg| match input {
            FnArg::Typed(typed) => Parameter::parse(typed),
            FnArg::Receiver(receiver) => match &receiver.kind {
                ReceiverKind::Reference(_, lifetime, None) => {
                    let name = Ident::new("self", receiver.self_token.span);
                    Ok(Parameter {
                        state: true,
                        ..Parameter::plain(name, syn::parse_quote!(&#lifetime Self))
                    })
                }
                _ => Err(Error::new_spanned(receiver, "a tool's receiver is shared state: write `&self`")),
            },
        };
        Ok(Self { function, parameters: function.sig.inputs.iter().map(parameter).collect::<Result<_>>()? })
    }

    pub fn is_method(&self) -> bool {
        self.function.sig.receiver().is_some()
    }

    /// The parameters that the model supplies.
    pub fn arguments(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().filter(|parameter| !parameter.state)
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name.unraw() == name)
    }

    pub fn named(&self, name: &Ident) -> Option<&Parameter> {
        self.parameter(&name.unraw().to_string())
    }
}

impl Parameter {
    fn plain(name: Ident, ty: Type) -> Self {
        let wire = name.unraw().to_string();
        Self {
            name,
            ty,
            wire,
            state: false,
            redact: false,
            limit: None,
            cited: Vec::new(),
            serialize_with: None,
            passed_on: Vec::new(),
        }
    }

    fn parse(typed: &PatType) -> Result<Self> {
        let Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, .. }) = &*typed.pat else {
            return Err(Error::new_spanned(
                &typed.pat,
                "the model names its arguments, so give this parameter a plain name",
            ));
        };
        let mut parameter = Self::plain(ident.clone(), ungrouped(&typed.ty).clone());
        for attribute in typed.attrs.iter().filter(|attribute| is_consumed(attribute)) {
            parameter.take(attribute)?;
        }
        let for_the_model = |attribute: &&Attribute| {
            is_consumed(attribute) && !["state", "doc"].iter().any(|name| attribute.path().is_ident(name))
        };
        match typed.attrs.iter().find(for_the_model) {
            Some(attribute) if parameter.state => Err(Error::new_spanned(
                attribute,
                "state is hidden from the model and the audit; remove this attribute",
            )),
            _ => Ok(parameter),
        }
    }

    fn take(&mut self, attribute: &Attribute) -> Result<()> {
        let name = attribute.path().require_ident()?.to_string();
        let misuse = |advice: &str| Error::new_spanned(attribute, format!("write {advice}"));
        match (name.as_str(), &attribute.meta) {
            ("state", Meta::Path(_)) => self.state = true,
            ("redact", Meta::Path(_)) => self.redact = true,
            ("state" | "redact", _) => return Err(misuse(&format!("`#[{name}]`, with no arguments"))),
            ("limit", _) if self.limit.is_some() => return Err(misuse("one `#[limit]` for a parameter")),
            ("limit", _) => {
                self.limit = Some(
                    attribute
                        .parse_args()
                        .map_err(|_| misuse("`#[limit(\"name\")]`, naming a limit of the scope"))?,
                )
            }
            ("cited", Meta::Path(_)) => self.cited.push(String::new()),
            ("cited", _) => {
                let fields =
                    attribute.parse_args_with(Punctuated::<LitStr, Token![,]>::parse_separated_nonempty);
                let fields = fields
                    .map_err(|_| misuse("`#[cited]`, or `#[cited(\"field\")]` for a field of a struct"))?;
                self.cited.extend(fields.iter().map(|field| format!(".{}", field.value())));
            }
            _ => {
                if name == "serde" {
                    nested(attribute.meta.require_list()?)?
                        .iter()
                        .try_for_each(|meta| self.take_serde(meta))?;
                }
                self.passed_on.push(attribute.clone());
            }
        }
        Ok(())
    }

    /// The audit writes arguments one by one, so it must follow serde's names and formats itself.
    fn take_serde(&mut self, meta: &Meta) -> Result<()> {
        let key = meta.path().require_ident()?.to_string();
        let text = match meta {
            Meta::NameValue(syn::MetaNameValue {
                value: Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }),
                ..
            }) => Some(text),
            _ => None,
        };
        match (key.as_str(), text, meta) {
            ("rename" | "deserialize", Some(name), _) => self.wire = name.value(),
            ("rename", _, Meta::List(list)) => {
                nested(list)?.iter().try_for_each(|meta| self.take_serde(meta))?
            }
            ("with", Some(module), _) => {
                self.serialize_with =
                    Some(module.parse::<syn::ExprPath>().map(|path| quote::quote!(#path::serialize))?)
            }
            ("serialize_with", Some(function), _) => self.serialize_with = Some(function.parse()?),
            ("flatten", ..) => {
                return Err(Error::new_spanned(
                    meta,
                    "a flattened parameter would let invented fields through; list its fields as parameters",
                ));
            }
            ("skip" | "skip_deserializing", ..) => {
                return Err(Error::new_spanned(
                    meta,
                    "to hide a parameter from the model, mark it `#[state]`",
                ));
            }
            _ => {}
        }
        Ok(())
    }
}

fn nested(list: &syn::MetaList) -> Result<Punctuated<Meta, Token![,]>> {
    list.parse_args_with(Punctuated::parse_terminated)
}

/// A type without the parentheses, visible or not, that a `macro_rules` puts around it.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        _ => ty,
    }
}

/// The parameter that each placeholder of `template` starts with.
pub fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    template.split('{').skip(1).filter_map(|piece| piece.split(['.', '}']).next())
}
