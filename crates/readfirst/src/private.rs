//! What `#[tool]` and `tools![]` expand to. None of it is public API.

#![allow(missing_docs, missing_debug_implementations, reason = "hidden, and named only by generated code")]

use std::any::{Any, TypeId, type_name};
use std::error::Error;
use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};

pub use serde_json::Value;
pub use {inventory, schemars, serde};

pub use crate::arguments::recorded::Recorder;
use crate::data::Map;
pub use crate::data::declaration::Hook;
pub use crate::gate::path::{
    After, Before, Delivery, Ending, Found, Pass, Returned, Route, ToolResult, admit, conclude,
};
pub use crate::gate::runtime::{BoxFuture, block_on, boxed};
use crate::gate::state::Wanted;
pub use crate::gate::state::{shared, sized};
use crate::gate::tool::Reconciled;
use crate::{Call, Kind, Objection, Tool, ToolBuilder};

pub fn identity<F: Any>(_function: &F) -> TypeId {
    TypeId::of::<F>()
}

/// Leads from a free function to its declaration.
///
/// A path can be imported, renamed and re-exported, and a second item of the function's name would
/// collide with a module of that name. The function's own type survives all of that.
pub struct Listed(pub fn() -> TypeId, pub fn() -> Tool);

inventory::collect!(Listed);

pub fn tool_of<F: Any>(function: &F) -> Tool {
    type Declare = fn() -> Tool;
    static LISTED: LazyLock<Map<TypeId, Declare>> = LazyLock::new(|| {
        inventory::iter::<Listed>().map(|Listed(identity, declare)| (identity(), *declare)).collect()
    });
    LISTED.get(&identity(function)).map_or_else(|| not_a_tool(type_name::<F>()), |declare| declare())
}

fn not_a_tool(name: &str) -> Tool {
    let mut builder = Tool::builder(name, Kind::Read);
    builder.faults.push("it is listed in `tools![…]` but has no `#[tool]` attribute".into());
    builder.handler(async |_| Err("it is not a tool".into()))
}

/// The parts of a declaration that only the macro can supply.
pub struct Declare(pub ToolBuilder);

impl Declare {
    pub fn arguments<A: schemars::JsonSchema>(mut self) -> Self {
        self.0.declaration.schema = crate::arguments::schema::of::<A>();
        self
    }

    pub fn state<S: ?Sized + 'static>(mut self) -> Self {
        self.0.states.push(Wanted::of::<S>());
        self
    }

    pub fn hook(self, hook: Hook) -> Self {
        Self(self.0.with_hook(hook))
    }

    pub fn reconcile(mut self, hook: fn(Call, Value) -> Reconciled) -> Self {
        self.0.reconcile = Some(Arc::new(hook));
        self
    }

    pub fn finish(
        self,
        function: TypeId,
        blocking: bool,
        invoke: fn(Route) -> BoxFuture<'static, Delivery>,
    ) -> Tool {
        self.0.finish(Some(function), blocking, Arc::new(invoke))
    }
}

pub fn state_of<S: ?Sized>(call: &Call, pick: fn(&dyn Any) -> Option<&S>) -> Result<&S, String> {
    call.0.trace.state(pick).ok_or_else(|| format!("there is no `{}` at hand", type_name::<S>()))
}

pub fn from_value<A: serde::de::DeserializeOwned>(arguments: Value) -> Result<A, String> {
    serde_json::from_value(arguments).map_err(text)
}

fn text(error: impl Display) -> String {
    format!("{error:#}")
}

pub fn checked(verdict: Result<(), impl Into<Objection>>) -> Result<(), Objection> {
    verdict.map_err(Into::into)
}

pub fn reconciled<R: Returned<Value: serde::Serialize>>(
    found: Result<Option<R::Value>, impl Display>,
) -> Result<Option<Value>, String> {
    found.map_err(text)?.map(serde_json::to_value).transpose().map_err(text)
}

#[diagnostic::on_unimplemented(
    message = "`permitted` cannot return `{Self}`",
    label = "return `bool` or `Result<bool, E>`"
)]
pub trait Permission {
    fn permission(self) -> Result<bool, String>;
}

impl Permission for bool {
    fn permission(self) -> Result<bool, String> {
        Ok(self)
    }
}

impl<E: Display> Permission for Result<bool, E> {
    fn permission(self) -> Result<bool, String> {
        self.map_err(text)
    }
}

#[diagnostic::on_unimplemented(
    message = "`preview` cannot return `{Self}`",
    label = "return a `String`, a `serde_json::Value`, or a `Result` of anything that serialises"
)]
pub trait Preview {
    fn preview(self) -> Result<Value, String>;
}

macro_rules! plain_previews {
    ($($plain:ty),*) => {$(
        impl Preview for $plain {
            fn preview(self) -> Result<Value, String> {
                Ok(self.into())
            }
        }
    )*};
}

plain_previews!(String, &str, Value);

impl<T: serde::Serialize, E: Display> Preview for Result<T, E> {
    fn preview(self) -> Result<Value, String> {
        serde_json::to_value(self.map_err(text)?).map_err(text)
    }
}

/// Asks what a concrete type can do. A method on `&&Probe` is preferred to one on `&Probe`, and that
/// to one on `Probe`, so each trait below falls back to the next where its bound does not hold.
pub struct Probe<T>(pub PhantomData<T>);

type Source<'e> = Option<&'e (dyn Error + 'static)>;

pub trait IsError<E> {
    fn source_of<'e>(&self, error: &'e E) -> Source<'e>;
}

impl<E: Error + 'static> IsError<E> for &&Probe<E> {
    fn source_of<'e>(&self, error: &'e E) -> Source<'e> {
        Some(error)
    }
}

pub trait HoldsError<E> {
    fn source_of<'e>(&self, error: &'e E) -> Source<'e>;
}

impl<E: AsRef<dyn Error + Send + Sync>> HoldsError<E> for &Probe<E> {
    fn source_of<'e>(&self, error: &'e E) -> Source<'e> {
        Some(error.as_ref())
    }
}

pub trait Decodes<T> {
    fn decode(&self, json: &str) -> Option<T>;
}

// Method lookup ignores lifetimes, so with `DeserializeOwned` a `&str` would be chosen and then fail to compile.
impl<T: serde::Deserialize<'static>> Decodes<T> for &Probe<T> {
    // A recorded `String` that happens to be JSON arrives unquoted.
    fn decode(&self, json: &str) -> Option<T> {
        let mut reader = serde_json::Deserializer::from_reader(json.as_bytes());
        let whole = T::deserialize(&mut reader).ok().filter(|_| reader.end().is_ok());
        whole.or_else(|| T::deserialize(Value::from(json)).ok())
    }
}

pub trait Opaque<T> {
    fn source_of<'e>(&self, _: &'e T) -> Source<'e> {
        None
    }

    fn decode(&self, _: &str) -> Option<T> {
        None
    }
}

impl<T> Opaque<T> for Probe<T> {}

/// The lines of a doc comment, without the space after each `///`.
pub fn doc_comment(lines: &[&str]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.join("\n").trim().to_owned()
}
