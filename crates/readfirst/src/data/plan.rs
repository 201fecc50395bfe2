use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use super::capability::Capability;
use super::declaration::Kind;
use super::id::Id;
use super::record::Target;
use super::row::{Row, Status};
use super::text::clip;
use super::time::Timestamp;

/// Calls that wait for a person, with their arguments and evidence frozen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// Its id.
    pub id: Id,
    /// The tenant it belongs to.
    pub tenant: SmolStr,
    /// Where it stands.
    pub status: PlanStatus,
    /// What it is for, in the planner's words.
    pub subject: String,
    /// The calls, in order.
    pub steps: Vec<Step>,
    /// Who the planner acted for.
    pub proposer: SmolStr,
    /// The planner's trace.
    pub trace: Id,
    /// Whether it is a `confirm` call that its proposer may approve and apply.
    pub self_service: bool,
    /// The capabilities that its approver must hold.
    pub approver_needs: Vec<Capability>,
    /// Every move since it was proposed.
    pub moves: Vec<Move>,
    /// When it was proposed.
    pub created: Timestamp,
    /// When it expires if it is waiting, or when its applier's lease does if it is being applied.
    pub deadline: Timestamp,
    /// Counts its changes, so that each can be a conditional update.
    pub revision: u64,
    /// What identical `confirm` calls have in common.
    pub fingerprint: Option<Id>,
}

/// Where a plan stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanStatus {
    /// It waits to be approved or rejected.
    Proposed,
    /// It waits to be applied.
    Approved,
    /// It was turned down.
    Rejected,
    /// Its steps are running.
    Applying,
    /// Every step succeeded.
    Applied,
    /// A step did not succeed, and no later one ran.
    Failed,
    /// It waited too long.
    Expired,
}

impl PlanStatus {
    /// The name that it is stored under.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Proposed => "proposed",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Applying => "applying",
            Self::Applied => "applied",
            Self::Failed => "failed",
            Self::Expired => "expired",
        }
    }

    /// Whether the plan has yet to end.
    #[must_use]
    pub fn is_open(self) -> bool {
        matches!(self, Self::Proposed | Self::Approved | Self::Applying)
    }
}

impl fmt::Display for PlanStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One call of a plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The tool's name.
    pub tool: SmolStr,
    /// The tool's kind.
    pub kind: Kind,
    /// The arguments, without redacted values.
    pub arguments: Value,
    /// Why, in the planner's words.
    pub rationale: String,
    /// What the tool's `preview` hook said it would do.
    pub preview: Option<Value>,
    /// Whether its effect can be undone.
    pub reversible: bool,
    /// Whether its effect leaves the organisation.
    pub external: bool,
    /// Effects that the tool's name hides.
    pub side_effects: Vec<String>,
    /// Its resources, and the reads that it rests on.
    pub targets: Vec<Target>,
    /// What became of it, if it was tried.
    pub outcome: Option<StepOutcome>,
}

/// What became of a step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepOutcome {
    /// Its audit row.
    pub call: Id,
    /// That row's status.
    pub status: Status,
    /// The refusal's code, if it was refused.
    pub code: Option<SmolStr>,
    /// The start of its result, or its error.
    pub text: String,
}

impl StepOutcome {
    pub(crate) fn new(call: Id, status: Status, code: Option<SmolStr>, text: &str) -> Self {
        let limit = if status == Status::Succeeded { 256 } else { 2048 };
        Self { call, status, code, text: clip(text, limit).into_owned() }
    }

    pub(crate) fn of(row: &Row) -> Self {
        let text = row.result().or_else(|| Some(row.end.as_ref()?.text.clone())).unwrap_or_default();
        Self::new(row.id, row.status, row.end.as_ref().and_then(|end| end.code.clone()), &text)
    }
}

/// One change of a plan's status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Move {
    /// The status that it moved to.
    pub to: PlanStatus,
    /// Who moved it, or `None` where time did.
    pub by: Option<SmolStr>,
    /// When.
    pub at: Timestamp,
    /// Why it was rejected, or why it failed.
    pub note: Option<String>,
}

impl Plan {
    /// Who approved it.
    #[must_use]
    pub fn approver(&self) -> Option<&str> {
        self.moved_by(PlanStatus::Approved)
    }

    /// Who applied it.
    #[must_use]
    pub fn applier(&self) -> Option<&str> {
        self.moved_by(PlanStatus::Applying)
    }

    /// The next revision of this plan, after one move.
    pub(crate) fn moved(&self, step: Move) -> Self {
        let mut plan = Self { status: step.to, revision: self.revision + 1, ..self.clone() };
        plan.moves.push(step);
        plan
    }

    pub(crate) fn is_overdue(&self, now: Timestamp) -> bool {
        self.status.is_open() && self.deadline <= now
    }

    /// What the plan becomes once it is overdue.
    pub(crate) fn lapsed(&self, now: Timestamp) -> Self {
        let done =
            |step: &Step| step.outcome.as_ref().is_some_and(|outcome| outcome.status == Status::Succeeded);
        let (to, note) = match self.status {
            PlanStatus::Applying if self.steps.iter().all(done) => (PlanStatus::Applied, None),
            PlanStatus::Applying => (PlanStatus::Failed, Some("its applier stopped responding".into())),
            _ => (PlanStatus::Expired, None),
        };
        self.moved(Move { to, by: None, at: now, note })
    }

    fn moved_by(&self, to: PlanStatus) -> Option<&str> {
        self.moves.iter().find(|step| step.to == to)?.by.as_deref()
    }
}

/// Which plans to fetch. They come newest first, by creation time and then by id.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PlanQuery {
    /// Only this plan.
    pub id: Option<Id>,
    /// Only this tenant's. The gate sets it from the scope that asks.
    pub tenant: Option<String>,
    /// Only those proposed for this actor.
    pub proposer: Option<String>,
    /// Only those with this status.
    pub status: Option<PlanStatus>,
    /// Only open plans whose deadline is at or before this time.
    pub due: Option<Timestamp>,
    /// Only those after this one in the order.
    pub after: Option<(Timestamp, Id)>,
    /// At most this many.
    pub limit: usize,
}

impl Default for PlanQuery {
    fn default() -> Self {
        Self::new()
    }
}

impl PlanQuery {
    /// The latest 100 plans.
    #[must_use]
    pub fn new() -> Self {
        Self { id: None, tenant: None, proposer: None, status: None, due: None, after: None, limit: 100 }
    }

    /// Only plans proposed for this actor. It is the quick way to list a user's own.
    #[must_use]
    pub fn proposer(self, actor: impl Into<String>) -> Self {
        Self { proposer: Some(actor.into()), ..self }
    }

    /// Only plans with this status.
    #[must_use]
    pub fn status(self, status: PlanStatus) -> Self {
        Self { status: Some(status), ..self }
    }

    /// The page that follows the one ending with `last`.
    #[must_use]
    pub fn after(self, last: &Plan) -> Self {
        Self { after: Some((last.created, last.id)), ..self }
    }

    /// At most this many plans.
    #[must_use]
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Whether `plan` passes every filter.
    #[must_use]
    pub fn matches(&self, plan: &Plan) -> bool {
        self.id.is_none_or(|id| id == plan.id)
            && self.tenant.as_ref().is_none_or(|tenant| *tenant == plan.tenant)
            && self.proposer.as_ref().is_none_or(|proposer| *proposer == plan.proposer)
            && self.status.is_none_or(|status| status == plan.status)
            && self.due.is_none_or(|due| plan.is_overdue(due))
            && self.after.is_none_or(|last| (plan.created, plan.id) < last)
    }
}
