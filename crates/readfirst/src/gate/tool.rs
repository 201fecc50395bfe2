use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::call::Call;
use super::dynamic::Closures;
use super::path::{Delivery, Route};
use super::runtime::BoxFuture;
use super::state::Wanted;
use crate::data::capability::Capability;
use crate::data::declaration::{Declaration, Hook, Kind};
use crate::data::resource::Needs;
use crate::data::template::Template;

/// A tool, ready to be registered. [`tools!`](crate::tools) makes them from `#[tool]` functions.
#[derive(Clone)]
pub struct Tool {
    pub(crate) declaration: Declaration,
    pub(crate) runner: Runner,
    pub(super) states: Vec<Wanted>,
    pub(super) faults: Vec<String>,
}

/// What a `reconcile` hook found: the write's result if it happened.
pub type Reconciled = BoxFuture<'static, Result<Option<Value>, String>>;

#[derive(Clone)]
pub(crate) struct Runner {
    /// Parses a route's arguments and takes it down the call path.
    pub(crate) invoke: Arc<dyn Fn(Route) -> BoxFuture<'static, Delivery> + Send + Sync>,
    pub(crate) reconcile: Option<Arc<dyn Fn(Call, Value) -> Reconciled + Send + Sync>>,
    /// The `#[tool]` function, for direct calls to find their registration by.
    pub(crate) function: Option<TypeId>,
    /// Whether its body is a plain `fn`.
    pub(crate) blocking: bool,
}

impl Tool {
    /// Declares a tool that is known only at run time. Each method is the `#[tool]` key of the same
    /// name, and [`GateBuilder::build`](crate::GateBuilder::build) holds it to the same rules.
    ///
    /// ```
    /// use readfirst::{Kind, Tool};
    /// use serde_json::json;
    ///
    /// let tool = Tool::builder("close_ticket", Kind::Write)
    ///     .description("Close a ticket.")
    ///     .parameters(json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}))
    ///     .resource("ticket:{id}")
    ///     .requires("close_ticket")
    ///     .handler(async |arguments| Ok(json!({"closed": arguments["id"]})));
    /// ```
    pub fn builder(name: impl AsRef<str>, kind: Kind) -> ToolBuilder {
        let declaration = Declaration {
            name: name.as_ref().into(),
            kind,
            schema: json!({"type": "object"}),
            ..Declaration::default()
        };
        ToolBuilder {
            declaration,
            closures: Closures::default(),
            reconcile: None,
            states: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// Its name.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.declaration.name
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name())
            .field("kind", &self.declaration.kind)
            .finish_non_exhaustive()
    }
}

/// Declares a [`Tool`] at run time. Finish with [`handler`](Self::handler).
#[must_use]
pub struct ToolBuilder {
    pub(crate) declaration: Declaration,
    pub(super) closures: Closures,
    pub(crate) reconcile: Option<Arc<dyn Fn(Call, Value) -> Reconciled + Send + Sync>>,
    pub(crate) states: Vec<Wanted>,
    pub(crate) faults: Vec<String>,
}

impl ToolBuilder {
    /// What the model is told about it.
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.declaration.description = description.into();
        self
    }

    /// The JSON Schema of its arguments. They are coerced to it, and their types, names, `enum`s and
    /// bounds checked. A top-level field that it does not list is refused, unless it has
    /// `additionalProperties`. Without a schema, any object is accepted.
    pub fn parameters(mut self, mut schema: Value) -> Self {
        if let Some(schema) = schema.as_object_mut().filter(|schema| schema.contains_key("properties")) {
            schema.entry("additionalProperties").or_insert(false.into());
        }
        self.declaration.schema = schema;
        self
    }

    /// Adds a template for what it reads or changes, such as `"order:{id}"`.
    pub fn resource(mut self, template: &str) -> Self {
        let template = self.template(template);
        self.declaration.resources.extend(template);
        self
    }

    /// Adds a template for what a write rests on and leaves alone.
    pub fn reads(mut self, template: &str) -> Self {
        let template = self.template(template);
        self.declaration.reads.extend(template);
        self
    }

    /// What must have been seen of its resources.
    pub fn needs(mut self, needs: Needs) -> Self {
        self.declaration.needs = Some(needs);
        self
    }

    /// Adds a capability that the scope must hold.
    pub fn requires(mut self, capability: impl Into<Capability>) -> Self {
        self.declaration.requires.push(capability.into());
        self
    }

    /// Whether its effect can be undone.
    pub fn reversible(mut self, reversible: bool) -> Self {
        self.declaration.reversible = Some(reversible);
        self
    }

    /// Whether its effect leaves the organisation. If so, it needs [`on_error`](Self::on_error).
    pub fn external(mut self, external: bool) -> Self {
        self.declaration.external = external;
        self
    }

    /// Whether an identical retry of an unknown write is safe.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.declaration.idempotent = idempotent;
        self
    }

    /// Whether an identical call to this external tool is a new request, rather than a duplicate.
    pub fn repeatable(mut self, repeatable: bool) -> Self {
        self.declaration.repeatable = repeatable;
        self
    }

    /// Adds an effect that its name hides.
    pub fn side_effect(mut self, effect: impl Into<String>) -> Self {
        self.declaration.side_effects.push(effect.into());
        self
    }

    /// Adds a tool that must have succeeded in an earlier turn.
    pub fn precondition(mut self, tool: impl AsRef<str>) -> Self {
        self.declaration.preconditions.push(tool.as_ref().into());
        self
    }

    /// How long its body may run.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.declaration.timeout = Some(timeout);
        self
    }

    /// Has a second person, who holds `capability`, approve the calls that need confirming. With no
    /// [`confirm`](Self::confirm) hook, that is every call.
    pub fn approver(mut self, capability: impl Into<Capability>) -> Self {
        self.declaration.approver = Some(capability.into());
        self
    }

    /// Keeps the top-level `parameter` out of every record, as `#[redact]` does.
    pub fn redact(mut self, parameter: &str) -> Self {
        self.declaration.redacted.push(parameter.into());
        self
    }

    /// Holds the top-level `parameter` to the scope's limit called `limit`, as `#[limit]` does.
    pub fn limit(mut self, parameter: &str, limit: &str) -> Self {
        self.declaration.limits.push((parameter.into(), limit.into()));
        self
    }

    /// Requires the values at `path`, such as `"flights.number"`, to be cited, as `#[cited]` does.
    pub fn cited(mut self, path: &str) -> Self {
        self.declaration.cited.push(path.split('.').map(Into::into).collect());
        self
    }

    fn template(&mut self, text: &str) -> Option<Template> {
        Template::parse(text)
            .map_err(|fault| self.faults.push(format!("the resource {text:?} is malformed: {fault}")))
            .ok()
    }

    pub(crate) fn with_hook(mut self, hook: Hook) -> Self {
        self.declaration.hooks.push(hook);
        self
    }

    pub(crate) fn finish(
        self,
        function: Option<TypeId>,
        blocking: bool,
        invoke: Arc<dyn Fn(Route) -> BoxFuture<'static, Delivery> + Send + Sync>,
    ) -> Tool {
        let runner = Runner { invoke, reconcile: self.reconcile, function, blocking };
        Tool { declaration: self.declaration, runner, states: self.states, faults: self.faults }
    }
}

impl fmt::Debug for ToolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolBuilder").field("name", &self.declaration.name).finish_non_exhaustive()
    }
}
