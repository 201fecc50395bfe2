//! What a model sends, and what it gets back.

use std::fmt;

use serde_json::Value;
use smol_str::SmolStr;

use super::error::GateError;
use super::id::Id;

/// One call from a model: a tool's name, and arguments as JSON text that may well be invalid.
///
/// ```
/// let call = readfirst::ToolCall::new("get_order", r#"{"id":"42"}"#).with_id("call_1");
/// assert_eq!(call.to_string(), r#"get_order({"id":"42"})"#);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ToolCall {
    pub(crate) name: SmolStr,
    pub(crate) arguments: String,
    pub(crate) id: Option<SmolStr>,
    pub(crate) key: Option<SmolStr>,
    /// Set by `testing`: the body runs, and its result never arrives.
    pub(crate) loses_answer: bool,
}

impl ToolCall {
    /// A call whose arguments are JSON text.
    pub fn new(name: impl AsRef<str>, arguments: impl Into<String>) -> Self {
        Self {
            name: name.as_ref().into(),
            arguments: arguments.into(),
            id: None,
            key: None,
            loses_answer: false,
        }
    }

    /// A call whose arguments are already parsed.
    pub fn from_value(name: impl AsRef<str>, arguments: &Value) -> Self {
        Self::new(name, arguments.to_string())
    }

    /// Sets the provider's id for the call. The gate only echoes it, in [`Reply::id`].
    #[must_use]
    pub fn with_id(mut self, id: impl AsRef<str>) -> Self {
        self.id = Some(id.as_ref().into());
        self
    }

    /// Sets the host's idempotency key for a write. Within a tenant, the same key and arguments
    /// return the first result, and other arguments are a conflict.
    #[must_use]
    pub fn with_key(mut self, key: impl AsRef<str>) -> Self {
        self.key = Some(key.as_ref().into());
        self
    }

    /// The tool's name.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments, as the model wrote them.
    #[must_use]
    pub fn arguments(&self) -> &str {
        &self.arguments
    }

    /// The provider's id, if it gave one.
    #[must_use]
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }
}

impl fmt::Display for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, self.arguments)
    }
}

// The arguments may hold `#[redact]` values, and `Debug` is what logs use.
impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolCall").field("name", &self.name).field("id", &self.id).finish_non_exhaustive()
    }
}

/// The answer to one [`ToolCall`], to be handed to the model.
#[derive(Debug, Clone)]
#[must_use = "the ledger assumes that the model is shown every reply"]
pub struct Reply {
    pub(crate) name: SmolStr,
    pub(crate) id: Option<SmolStr>,
    pub(crate) call: Id,
    pub(crate) content: Content,
}

#[derive(Debug, Clone)]
pub(crate) struct Content {
    text: String,
    failed: bool,
    refusal: Option<Box<GateError>>,
}

impl Content {
    /// A result, from its JSON. A string is shown as itself, and a write's `()` as a word.
    pub(crate) fn result(json: String, write: bool) -> Self {
        let text = match json.as_bytes().first() {
            Some(b'"') => serde_json::from_str(&json).unwrap_or(json),
            Some(b'n') if write => "Done.".into(),
            _ => json,
        };
        Self { text, failed: false, refusal: None }
    }

    pub(crate) fn failure(error: &str) -> Self {
        Self { text: format!("Error: {error}"), failed: true, refusal: None }
    }

    // Two provider APIs have no error flag, so the first word has to say it.
    pub(crate) fn refusal(error: GateError) -> Self {
        let (opening, failed) = match error {
            GateError::Shadowed { .. } => ("", false),
            GateError::Unavailable { .. } | GateError::OutcomeUnknown { .. } => ("Error: ", true),
            _ => ("Refused: ", true),
        };
        Self { text: format!("{opening}{error}"), failed, refusal: Some(Box::new(error)) }
    }
}

impl Reply {
    /// What to show the model: the result as JSON (a string as itself), the tool's error, or the
    /// refusal.
    #[must_use]
    pub fn text(&self) -> &str {
        &self.content.text
    }

    /// The [`text`](Self::text), without a copy.
    #[must_use]
    pub fn into_text(self) -> String {
        self.content.text
    }

    /// Whether the tool failed or the gate refused. A shadowed call is not an error.
    #[must_use]
    pub fn is_error(&self) -> bool {
        self.content.failed
    }

    /// The gate's own verdict, if it has one. A tool's error is never a refusal.
    #[must_use]
    pub fn refusal(&self) -> Option<&GateError> {
        self.content.refusal.as_deref()
    }

    /// The name that was called.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The provider's id, as the call had it.
    #[must_use]
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// This reply as the answer to the call that `held` answered. A confirmed call runs as a plan's
    /// step, whose reply has no provider's id of its own.
    pub fn in_place_of(self, held: &Self) -> Self {
        Self { id: held.id.clone(), ..self }
    }

    /// The id of the call's audit row, which is also what `Trace::forget_calls` takes.
    #[must_use]
    pub fn call_id(&self) -> Id {
        self.call
    }
}
