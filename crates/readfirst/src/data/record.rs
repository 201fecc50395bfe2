//! The part of an audit row that is fixed before the body runs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use super::declaration::Kind;
use super::id::Id;
use super::resource::{Needs, Resource, Version};
use super::time::{Seq, Timestamp};

/// A call as the gate understood it: who made it, on what, and on which grounds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The call's id.
    pub id: Id,
    /// The trace that made it.
    pub origin: Arc<Origin>,
    /// The tool's name. What the host itself showed or removed is `(observe)` or `(forget)`.
    pub tool: SmolStr,
    /// The tool's kind.
    pub kind: Kind,
    /// Whether the tool declares its effect reversible.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reversible: bool,
    /// The turn it belongs to. Numbers rise through a trace, with gaps.
    pub turn: u64,
    /// The call whose body made this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub within: Option<Id>,
    /// Its place in the plan that made it, counting from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<u32>,
    /// The arguments as a JSON object, without redacted values; `null` if they could not be read.
    pub arguments: String,
    /// The resources that it names, in order.
    pub targets: SmallVec<[Target; 1]>,
    /// The idempotency key that its body was given. A retry has the first attempt's.
    pub key: Id,
    /// A keyed digest of the whole arguments, where `arguments` alone cannot tell calls apart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Option<Id>,
    /// What a write that changes no resource holds instead: its tool, in its own trace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lane: Option<Resource>,
    /// What it holds for good once it has happened, so that it happens once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub once: Option<Resource>,
    /// The code that warn mode let it run in spite of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warning: Option<SmolStr>,
    /// When it was made.
    pub started: Timestamp,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The trace behind a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The trace's id, which a resumed trace keeps.
    pub trace: Id,
    /// Who it acts for. For a plan's steps, the applier.
    pub actor: SmolStr,
    /// Their tenant, or the empty string.
    pub tenant: SmolStr,
    /// The trace that this one is a child of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parent: Option<Id>,
    /// Whether it is program code, to which the ledger does not apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ungrounded: bool,
    /// The plan that it applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Option<PlanOrigin>,
}

/// The plan behind a step, and who answered for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PlanOrigin {
    /// The plan's id.
    pub id: Id,
    /// Who proposed it.
    pub proposer: SmolStr,
    /// Who approved it.
    pub approver: SmolStr,
}

/// One resource of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Target {
    /// The resource, in canonical form.
    pub resource: Resource,
    /// Whether the call changes it, rather than reading it or resting on it.
    pub changes: bool,
    /// What had to be seen of it.
    pub needs: Needs,
    /// What had been seen of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ground: Option<Ground>,
}

/// The reads that a write rested on, for one resource.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ground {
    /// Who showed it.
    pub source: Source,
    /// The rows of the calls that showed it.
    pub calls: SmallVec<[Id; 1]>,
    /// The date of what was shown.
    pub at: Seq,
    /// The version that was shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<Version>,
}

/// Where the model's knowledge of a resource came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// A tool's result.
    Tool,
    /// The host, through `observe`.
    Host,
    /// There was nothing to see: the gate found the resource absent.
    Absence,
}

impl Record {
    pub(crate) fn changes(&self, resource: &Resource) -> bool {
        self.target(resource).is_some_and(|target| target.changes)
    }

    /// Whether `name` is among its [`claims`](Self::claims).
    pub(crate) fn has_claim(&self, name: &Resource) -> bool {
        self.target(name).is_some() || self.once.iter().chain(&self.lane).any(|claim| claim == name)
    }

    pub(crate) fn target(&self, resource: &Resource) -> Option<&Target> {
        self.targets.get(self.targets.binary_search_by(|target| target.resource.cmp(resource)).ok()?)
    }

    /// A record of a call about which nothing more is known yet.
    #[inline]
    pub(crate) fn new(id: Id, origin: Arc<Origin>, tool: SmolStr, turn: u64, started: Timestamp) -> Self {
        Self {
            id,
            origin,
            tool,
            kind: Kind::Read,
            reversible: false,
            turn,
            within: None,
            step: None,
            arguments: String::new(),
            targets: SmallVec::new(),
            key: id,
            digest: None,
            lane: None,
            once: None,
            warning: None,
            started,
        }
    }

    /// The resources that it names.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.targets.iter().map(|target| &target.resource)
    }

    /// The resources that it changes.
    pub fn changed(&self) -> impl Iterator<Item = &Resource> {
        self.targets.iter().filter(|target| target.changes).map(|target| &target.resource)
    }

    /// Every name that must be free for it to begin, and that it holds while it runs. Names that
    /// are not resources start with `!`.
    pub fn claims(&self) -> impl Iterator<Item = &Resource> {
        self.roles().map(|(name, _)| name)
    }

    // A `chain` would have the body of each loop over this compiled three times.
    pub(crate) fn roles(&self) -> impl Iterator<Item = (&Resource, Role)> {
        let (mut once, mut targets, mut lane) = (self.once.as_ref(), self.targets.iter(), self.lane.as_ref());
        std::iter::from_fn(move || {
            if let Some(once) = once.take() {
                return Some((once, Role::Once));
            }
            match targets.next() {
                Some(Target { resource, changes: true, .. }) => Some((resource, Role::Changed)),
                Some(Target { resource, .. }) => Some((resource, Role::RestedOn)),
                None => Some((lane.take()?, Role::Lane)),
            }
        })
    }
}

/// Why a write claims a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Once,
    Changed,
    RestedOn,
    Lane,
}
