use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::id::Id;
use super::record::{Record, Role, is_default};
use super::resource::Resource;
use super::seen::Extent;
use super::time::Timestamp;

/// One call in the audit log: its [`Record`], which it dereferences to, and how it ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// What was asked.
    pub record: Arc<Record>,
    /// Where it stands now.
    pub status: Status,
    /// How the call itself ended, unless it is still running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: Option<End>,
    /// How it was settled, if it ended `unknown`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settlement: Option<Box<Settlement>>,
    /// The outcome that its process reported after its lease had expired.
    #[serde(default, skip_serializing_if = "is_default")]
    pub late: Option<Box<End>>,
    /// Whether the next write to its resources must reckon with it: it is unknown, or it has been
    /// settled and no retry has collected the answer yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holding: bool,
}

/// Where a call stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The body is running.
    Attempting,
    /// It took effect.
    Succeeded,
    /// It had no effect.
    Failed,
    /// It may have taken effect.
    Unknown,
    /// The gate did not let it run.
    Refused,
    /// It was recorded in shadow mode, and not run.
    Shadowed,
    /// It became a plan that waits for a person.
    Held,
}

impl Status {
    /// The name that it is stored under.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Attempting => "attempting",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
            Self::Refused => "refused",
            Self::Shadowed => "shadowed",
            Self::Held => "held",
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// How a call ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct End {
    /// The status that it ended with.
    pub status: Status,
    /// When.
    pub at: Timestamp,
    /// The refusal's code, if the gate had a say. A shadowed call that would have needed
    /// confirming has `approval_required`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<SmolStr>,
    /// The start of the result's JSON, the error, the refusal or the preview. A write with a host's
    /// key keeps its whole result.
    pub text: String,
    /// What the result showed the model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: SmallVec<[Shown; 1]>,
    /// The plan that a held call became.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<Id>,
}

impl End {
    /// An ending with no code, which showed nothing.
    #[must_use]
    pub fn new(status: Status, at: Timestamp, text: String) -> Self {
        Self { status, at, code: None, text, shown: SmallVec::new(), plan: None }
    }
}

/// One resource that a result showed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shown {
    /// The resource.
    pub resource: Resource,
    /// How much of it.
    pub extent: Extent,
}

/// The answer to whether an unknown write happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settlement {
    /// The answer.
    pub finding: Finding,
    /// Who gave it: a person's name, `(reconcile)`, `(retry)` or `(late outcome)`.
    pub by: SmolStr,
    /// When.
    pub at: Timestamp,
}

/// What became of an unknown write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// It took effect, and a retry is given this result.
    Happened(serde_json::Value),
    /// It had no effect, and a retry may run.
    DidNotHappen,
}

/// One name that a row claims.
pub(crate) struct Claim<'a> {
    pub(crate) name: &'a Resource,
    pub(crate) changes: bool,
    pub(crate) held: bool,
}

impl Row {
    /// The row of a write that is about to run.
    #[must_use]
    pub fn attempting(record: Arc<Record>) -> Self {
        Self { record, status: Status::Attempting, end: None, settlement: None, late: None, holding: false }
    }

    pub(crate) fn ended(record: Arc<Record>, end: End) -> Self {
        Self { status: end.status, end: Some(end), ..Self::attempting(record) }
    }

    /// Whether it is running or unknown. Such a row is never pruned.
    #[must_use]
    pub fn is_unsettled(&self) -> bool {
        matches!(self.status, Status::Attempting | Status::Unknown)
    }

    /// The names that it holds now, out of its [`claims`](Record::claims). They only ever shrink.
    pub fn holds(&self) -> impl Iterator<Item = &Resource> {
        self.claim_states().filter(|claim| claim.held).map(|claim| claim.name)
    }

    /// Its [`claims`](Record::claims), each with how it stands now.
    pub(crate) fn claim_states(&self) -> impl Iterator<Item = Claim<'_>> {
        let (running, holding) = (self.status == Status::Attempting, self.holding);
        let may_have_happened = self.is_unsettled() || self.status == Status::Succeeded;
        self.roles().map(move |(name, role)| {
            let held = match role {
                Role::Once => may_have_happened,
                Role::Changed | Role::Lane => running || holding,
                Role::RestedOn => running,
            };
            Claim { name, changes: role == Role::Changed, held }
        })
    }

    /// The result as JSON, or the start of it, if the call took effect.
    #[must_use]
    pub fn result(&self) -> Option<String> {
        match (self.status, self.settlement.as_deref(), &self.end) {
            (Status::Succeeded, Some(Settlement { finding: Finding::Happened(result), .. }), _) => {
                Some(result.to_string())
            }
            (Status::Succeeded, _, Some(end)) => Some(end.text.clone()),
            _ => None,
        }
    }
}

impl std::ops::Deref for Row {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}
