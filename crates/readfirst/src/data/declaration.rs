use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use super::capability::Capability;
use super::resource::Needs;
use super::template::Template;

/// What a tool does to the world.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// It changes nothing.
    #[default]
    Read,
    /// It changes something.
    Write,
    /// It removes or overwrites something for good.
    Destructive,
}

impl Kind {
    /// Whether it changes anything.
    #[must_use]
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// How strictly the gate treats a tool's writes. The scope is enforced in every mode.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Refuse what the rules refuse.
    #[default]
    Enforce,
    /// Record what the ledger and the tool's check would have refused, and let the call run.
    Warn,
    /// Run everything but the body, and record its preview.
    Shadow,
}

/// What an `on_error` hook knows about a write that returned an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It certainly had no effect, and may be tried again.
    Failed,
    /// It may have had its effect.
    Unknown,
}

/// A tool as it is shown to a model or a reviewer.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name to call it by.
    pub name: String,
    /// Its doc comment, followed by any side effects.
    pub description: String,
    /// A JSON Schema for its arguments, in the subset that every provider takes.
    pub parameters: Value,
    /// Whether it reads, writes or destroys.
    pub kind: Kind,
    /// Whether its effect can be undone.
    pub reversible: bool,
    /// Whether its effect leaves the organisation.
    pub external: bool,
    /// Whether making the same call again adds nothing.
    pub idempotent: bool,
    /// Effects that its name hides.
    pub side_effects: Vec<String>,
}

/// Everything the rules know about a tool.
#[derive(Debug, Clone, Default)]
pub(crate) struct Declaration {
    pub(crate) name: SmolStr,
    pub(crate) description: String,
    pub(crate) kind: Kind,
    /// The schema as it was given, before it is made portable.
    pub(crate) schema: Value,
    pub(crate) resources: Vec<Template>,
    pub(crate) reads: Vec<Template>,
    pub(crate) needs: Option<Needs>,
    pub(crate) requires: Vec<Capability>,
    pub(crate) reversible: Option<bool>,
    pub(crate) external: bool,
    pub(crate) idempotent: bool,
    pub(crate) repeatable: bool,
    pub(crate) side_effects: Vec<String>,
    pub(crate) preconditions: Vec<SmolStr>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) approver: Option<Capability>,
    pub(crate) redacted: Vec<SmolStr>,
    /// Pairs of a parameter and the name of its limit.
    pub(crate) limits: Vec<(SmolStr, SmolStr)>,
    /// Paths into the arguments, each starting with a parameter.
    pub(crate) cited: Vec<Vec<SmolStr>>,
    pub(crate) hooks: Vec<Hook>,
}

/// The hooks that a tool can have.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Resource,
    Reads,
    Permitted,
    Check,
    Confirm,
    Sees,
    Preview,
    Reconcile,
    OnError,
}

impl Declaration {
    pub(crate) fn has(&self, hook: Hook) -> bool {
        self.hooks.contains(&hook)
    }

    pub(crate) fn needs(&self) -> Needs {
        self.needs.unwrap_or_default()
    }

    pub(crate) fn names_resources(&self) -> bool {
        !self.resources.is_empty() || self.has(Hook::Resource)
    }

    pub(crate) fn redacts(&self, parameter: &str) -> bool {
        self.redacted.iter().any(|name| name == parameter)
    }

    pub(crate) fn requires_argument(&self, parameter: &str) -> bool {
        self.schema["required"].as_array().is_some_and(|names| names.iter().any(|name| name == parameter))
    }
}
