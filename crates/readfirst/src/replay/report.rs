use std::fmt;

use crate::data::error::GateError;

/// What replay found in one conversation. Calls are numbered from zero, in the order they were made.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// How many tool calls it has.
    pub calls: usize,
    /// The calls that the gate would have refused.
    pub refusals: Vec<Refusal>,
    /// What a live gate would have asked and replay cannot. The verdict on these calls may differ.
    pub unevaluated: Vec<Unevaluated>,
    /// How many results answer no call, as when a recording starts midway. They count as no read.
    pub unpaired: usize,
}

/// A recorded call that the gate would have refused.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// The call's number.
    pub call: usize,
    /// The tool that it named.
    pub tool: String,
    /// What the model would have been told.
    pub error: GateError,
    /// Whether it succeeded in the recording.
    pub ran: bool,
}

/// A question about a recorded call that replay could not answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unevaluated {
    /// The call's number.
    pub call: usize,
    /// The tool that it named.
    pub tool: String,
    /// What was left open.
    pub gap: Gap,
}

/// What replay could not evaluate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Gap {
    /// The tool is not declared, so nothing says whether it writes.
    UnknownTool,
    /// This hook needs state, or the recorded result is not of the type that it takes.
    Hook(&'static str),
    /// This resource type was not asked for canonical ids or versions.
    ResourceType(String),
    /// The tool's own code panicked.
    Panic,
}

impl Report {
    /// Whether every call passed, with nothing left open.
    #[must_use]
    pub fn is_clean(&self) -> bool {
        self.refusals.is_empty() && self.unevaluated.is_empty() && self.unpaired == 0
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} calls would have been refused", self.refusals.len(), self.calls)?;
        self.refusals.iter().try_for_each(|refusal| write!(f, "\n- {refusal}"))?;
        self.unevaluated.iter().try_for_each(|open| write!(f, "\n- {open}"))?;
        match self.unpaired {
            0 => Ok(()),
            count => write!(f, "\n- results that answer no call: {count}"),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "call {} to {}: {}: {}", self.call, self.tool, self.error.code(), self.error)
    }
}

impl fmt::Display for Unevaluated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "call {} to {}: not evaluated: {}", self.call, self.tool, self.gap)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownTool => f.write_str("the tool is not declared"),
            Self::Hook(hook) => write!(f, "its `{hook}` hook could not be run"),
            Self::ResourceType(kind) => write!(f, "the resource type `{kind}` could not be asked"),
            Self::Panic => f.write_str("the tool's own code panicked"),
        }
    }
}
