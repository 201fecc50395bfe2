//! A closure in the attribute, whose arguments are matched by name.

use syn::visit::{self, Visit};
use syn::{Error, Expr, ExprClosure, Ident, Pat, Result, Type};

pub struct Hook {
    pub key: Ident,
    /// Each argument's name, and its type if one is written.
    pub arguments: Vec<(Ident, Option<Type>)>,
    pub closure: ExprClosure,
}

impl Hook {
    pub fn new(key: Ident, closure: ExprClosure) -> Result<Self> {
        let argument = |pattern: &Pat| {
            let (pattern, annotation) = match pattern {
                Pat::Type(typed) => (&*typed.pat, Some((*typed.ty).clone())),
                _ => (pattern, None),
            };
            match pattern {
                Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                    Ok((name.ident.clone(), annotation))
                }
                _ => Err(Error::new_spanned(
                    pattern,
                    "a hook's argument is the plain name of a parameter; list only those that it uses",
                )),
            }
        };
        Ok(Self { key, arguments: closure.inputs.iter().map(argument).collect::<Result<_>>()?, closure })
    }

    /// The names that the gate supplies to this hook, ahead of any parameter that shares one.
    pub fn reserved(&self) -> &'static [&'static str] {
        match self.key.to_string().as_str() {
            "resource" | "reads" => &[],
            "sees" => &["output", "seen", "call"],
            "on_error" => &["error"],
            _ => &["call"],
        }
    }

    pub fn reserves(&self, name: &Ident) -> bool {
        self.reserved().iter().any(|reserved| name == reserved)
    }

    pub fn may_be_async(&self) -> bool {
        ["permitted", "preview", "reconcile"].iter().any(|key| self.key == key)
    }

    /// Whether the body returns a `Result` whose error type nothing in it pins down: it uses `?`,
    /// or `Ok` with no `Err` of a definite type.
    pub fn leaves_error_open(&self) -> bool {
        let mut uses = Uses::default();
        uses.visit_expr(&self.closure.body);
        uses.converts || (uses.ok && !uses.err)
    }
}

#[derive(Default)]
struct Uses {
    converts: bool,
    ok: bool,
    err: bool,
}

impl<'ast> Visit<'ast> for Uses {
    fn visit_expr(&mut self, expr: &'ast Expr) {
        match expr {
            Expr::Closure(_) | Expr::Async(_) => return,
            Expr::Try(_) => self.converts = true,
            Expr::Call(call) => {
                let calls =
                    |name| matches!(&*call.func, Expr::Path(function) if function.path.is_ident(name));
                let into =
                    matches!(call.args.first(), Some(Expr::MethodCall(inner)) if inner.method == "into");
                self.ok |= calls("Ok");
                self.err |= calls("Err");
                self.converts |= calls("Err") && into;
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_item(&mut self, _: &'ast syn::Item) {}
}
