use std::fmt;

use serde_json::Value;

use super::capability::Capability;
use super::id::Id;
use super::message::ToolCall;
use super::resource::Resource;
use super::text::list;

/// Why the gate refused. The text gives the cause and the next step, in words meant for the model.
///
/// ```
/// use readfirst::GateError;
///
/// fn next_call(error: &GateError) -> Option<readfirst::ToolCall> {
///     eprintln!("{}: {error}", error.code());
///     error.remedy().cloned()
/// }
/// ```
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum GateError {
    /// `tool` was called where no trace is current.
    #[error(
        "{tool} was called outside a trace. Call it inside `trace.run(…)`. A spawned task does not \
         inherit the trace: pass it on with `tokio::spawn(trace.run(…))`, taking `trace` from \
         `Trace::current()` if need be."
    )]
    NoTrace { tool: String },

    /// The trace kept earning the refusal `code`, and `halt_after` ended it.
    #[error(
        "this conversation was stopped because it kept being refused with {code}. Make no more calls, and tell the user."
    )]
    Halted { code: &'static str },

    /// The gate has no `tool`. `available` are those that the scope may call.
    #[error("there is no tool named {tool:?}. {}", offer(.available))]
    UnknownTool { tool: String, available: Vec<String> },

    /// The arguments do not fit the tool. `field` is the path of the one at fault, if one is.
    #[error("the arguments of {tool} are invalid: {problem}. Correct them and call it again.")]
    InvalidArguments { tool: String, field: Option<String>, problem: String },

    /// The call's resources could not be worked out, or their versions could not be read.
    #[error("{tool} cannot be used on that: {problem}.")]
    InvalidResource { tool: String, problem: String },

    /// The scope lacks `capability`, which `action` requires.
    #[error(
        "{action} requires the capability {capability}, which this user does not hold. Do not retry; tell the user."
    )]
    MissingCapability { action: String, capability: Capability },

    /// The scope's patterns or the tool's `permitted` hook do not allow the call.
    #[error("{tool} is not allowed here: {reason}. Do not retry; tell the user.")]
    OutOfScope { tool: String, reason: String },

    /// `field` is above the scope's `limit`, which is `most`, or which the scope lacks.
    #[error("{}", over_limit(.field, .limit, .most.as_ref()))]
    OverLimit { field: String, limit: String, most: Option<serde_json::Number> },

    /// A test process tried the write `tool` on a gate that is not a sandbox.
    #[error(
        "{tool} is a write and this is a test process. If its tools reach no real system, build \
         the gate with `.sandbox()`."
    )]
    NotASandbox { tool: String },

    /// The body of the read `caller` called the write `tool`.
    #[error("{caller} is declared a read but calls {tool}, which writes. Declare {caller} a write.")]
    WriteInsideRead { tool: String, caller: String },

    /// Another write kept `what` for longer than the gate waits.
    #[error("{what} is busy with another write. Nothing was done; try again shortly.")]
    ResourceBusy { what: String },

    /// The write `call`, made by `tool`, may or may not have taken effect. It is this call or an
    /// earlier one that still holds its resources.
    #[error("it is not known whether {tool} took effect (call {call}: {cause}). {advice}")]
    OutcomeUnknown { tool: String, call: Id, cause: String, advice: &'static str },

    /// The earlier `call` already did this.
    #[error(
        "an earlier call to {tool} already took effect, so it was not done again. Its result was: {result}"
    )]
    Duplicate { tool: String, call: Id, result: String },

    /// The host's idempotency key was used by `call`, with other arguments.
    #[error(
        "the idempotency key was already used by call {call}, with other arguments. Use a new key for a new request."
    )]
    IdempotencyConflict { call: Id },

    /// The model has not been shown `resources`, or they were `forgotten` since.
    #[error("{} {}. {next}", subject(.resources, "has", "have"), if *.forgotten { "been read, but that read is no longer in context" } else { "not been read" })]
    NotRead { resources: Vec<Resource>, forgotten: bool, next: NextStep },

    /// `resources` were read in the same message as the write, before their results were seen.
    #[error(
        "{} read in this same message, before you could see the result. Look at the result, then \
         make this call again if it is still right.", subject(.resources, "was", "were")
    )]
    ReadInSameTurn { resources: Vec<Resource> },

    /// The write needs all of `resource`, and the model has not been shown what is `missing`.
    #[error(
        "only part of {resource} has been read, and this call needs all of it. Not yet seen: {missing}. {next}"
    )]
    PartialRead { resource: Resource, missing: String, next: NextStep },

    /// `resources` may have changed since the model saw them.
    #[error("{} changed since last read. {next}", subject(.resources, "has", "have"))]
    StaleRead { resources: Vec<Resource>, next: NextStep },

    /// `needed` has not succeeded in an earlier turn.
    #[error("{tool} may only follow {needed}. Call {needed}, look at its result, then try again.")]
    PreconditionNotMet { tool: String, needed: String },

    /// `value`, given for `field`, is in no earlier result and nothing that the user said.
    #[error(
        "{value:?}, given for `{field}`, is in no earlier result and the user did not say it. Look it up or ask the user."
    )]
    NotCited { field: String, value: String },

    /// The tool's `check` objected.
    #[error("{tool} was not run: {reason}")]
    CheckFailed { tool: String, reason: String },

    /// The tool is in shadow mode. A dispatched call reports this as a result, not as an error.
    #[error("Nothing was done: {tool} is in shadow mode, so the call was only recorded.{}", would(.preview.as_deref()))]
    Shadowed { tool: String, preview: Option<Box<Value>> },

    /// The call is stored as `plan` and waits for a person.
    #[error(
        "{tool} needs a person's approval and is waiting as plan {plan}. It has not run. Do not call it again; tell the user."
    )]
    ApprovalRequired { tool: String, plan: Id },

    /// The store could not be reached, so nothing was run.
    #[error("the audit log is unavailable ({cause}), so nothing was done. Try again later.")]
    AuditUnavailable { cause: String },

    /// The tool gave no result and changed nothing: a read timed out or panicked, or the host did
    /// not supply its state.
    #[error("{tool} is unavailable: {cause}.")]
    Unavailable { tool: String, cause: String },

    /// The proposed plan has `faults`, and was not stored.
    #[error("the plan is invalid. Correct it and propose it again.{}", .faults.iter().map(|fault| format!("\n- {fault}")).collect::<String>())]
    InvalidPlan { faults: Vec<PlanFault> },

    /// This tenant has no such `plan`.
    #[error("there is no plan {plan}.")]
    PlanNotFound { plan: Id },

    /// `plan` cannot make that move from its `status`.
    #[error("plan {plan} is {status}, so it cannot be {wanted}.")]
    PlanNotApplicable { plan: Id, status: super::plan::PlanStatus, wanted: super::plan::PlanStatus },

    /// The actor proposed `plan`, so somebody else must approve and apply it.
    #[error("plan {plan} must be approved and applied by someone other than its proposer.")]
    SelfApprovalForbidden { plan: Id },

    /// `plan` stopped at `step`, counting from 1. The steps before it took effect, and none after it ran.
    #[error("plan {plan} failed{}: {cause}", .step.map(|step| format!(" at step {step}")).unwrap_or_default())]
    PlanFailed { plan: Id, step: Option<usize>, cause: String },
}

impl GateError {
    /// The stable name of this refusal, as audit rows and statistics have it.
    #[must_use]
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoTrace { .. } => "no_trace",
            Self::Halted { .. } => "halted",
            Self::UnknownTool { .. } => "unknown_tool",
            Self::InvalidArguments { .. } => "invalid_arguments",
            Self::InvalidResource { .. } => "invalid_resource",
            Self::MissingCapability { .. } => "missing_capability",
            Self::OutOfScope { .. } => "out_of_scope",
            Self::OverLimit { .. } => "over_limit",
            Self::NotASandbox { .. } => "not_a_sandbox",
            Self::WriteInsideRead { .. } => "write_inside_read",
            Self::ResourceBusy { .. } => "resource_busy",
            Self::OutcomeUnknown { .. } => "outcome_unknown",
            Self::Duplicate { .. } => "duplicate",
            Self::IdempotencyConflict { .. } => "idempotency_conflict",
            Self::NotRead { .. } => "not_read",
            Self::ReadInSameTurn { .. } => "read_in_same_turn",
            Self::PartialRead { .. } => "partial_read",
            Self::StaleRead { .. } => "stale_read",
            Self::PreconditionNotMet { .. } => "precondition_not_met",
            Self::NotCited { .. } => "not_cited",
            Self::CheckFailed { .. } => "check_failed",
            Self::Shadowed { .. } => "shadowed",
            Self::ApprovalRequired { .. } => "approval_required",
            Self::AuditUnavailable { .. } => "audit_unavailable",
            Self::Unavailable { .. } => "unavailable",
            Self::InvalidPlan { .. } => "invalid_plan",
            Self::PlanNotFound { .. } => "plan_not_found",
            Self::PlanNotApplicable { .. } => "plan_not_applicable",
            Self::SelfApprovalForbidden { .. } => "self_approval_forbidden",
            Self::PlanFailed { .. } => "plan_failed",
        }
    }

    /// A read that this scope may make and that brings the refused write closer to running.
    #[must_use]
    pub fn remedy(&self) -> Option<&ToolCall> {
        match self {
            Self::NotRead { next, .. } | Self::PartialRead { next, .. } | Self::StaleRead { next, .. } => {
                match next {
                    NextStep::Call(call) => Some(call),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Whether the model can get past this refusal by what it does next.
    pub(crate) fn is_correctable(&self) -> bool {
        matches!(
            self,
            Self::UnknownTool { .. }
                | Self::InvalidArguments { .. }
                | Self::InvalidResource { .. }
                | Self::OverLimit { .. }
                | Self::NotRead { .. }
                | Self::ReadInSameTurn { .. }
                | Self::PartialRead { .. }
                | Self::StaleRead { .. }
                | Self::PreconditionNotMet { .. }
                | Self::NotCited { .. }
                | Self::CheckFailed { .. }
        )
    }
}

/// What the model can do about a resource that it has not seen, or not seen enough of.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub enum NextStep {
    /// Make this call.
    Call(Box<ToolCall>),
    /// Use one of these tools, with arguments that the gate cannot work out.
    UseOneOf(Vec<String>),
    /// No tool that the scope may call can show it.
    #[default]
    Nothing,
}

impl fmt::Display for NextStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(call) => write!(f, "Call {call}, then try again."),
            Self::UseOneOf(tools) => write!(f, "Read it with {}, then try again.", list(tools, "or")),
            Self::Nothing => {
                f.write_str("No tool open to this user can show it, so do not retry; tell the user.")
            }
        }
    }
}

/// One thing wrong with a proposed plan.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PlanFault {
    /// The step at fault, counting from 1, or `None` for the plan as a whole.
    pub step: Option<usize>,
    /// The code of the refusal that the step earned.
    pub code: &'static str,
    /// What is wrong and how to repair it.
    pub problem: String,
}

impl fmt::Display for PlanFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            Some(step) => write!(f, "step {step}: {}", self.problem),
            None => f.write_str(&self.problem),
        }
    }
}

impl From<GateError> for String {
    fn from(error: GateError) -> Self {
        error.to_string()
    }
}

impl From<GateError> for std::io::Error {
    fn from(error: GateError) -> Self {
        Self::other(error)
    }
}

fn subject(resources: &[Resource], one: &str, many: &str) -> String {
    format!("{} {}", list(resources, "and"), if resources.len() == 1 { one } else { many })
}

fn offer(tools: &[String]) -> String {
    match tools {
        [] => "No tools are available.".into(),
        _ => format!("Use {}.", list(tools, "or")),
    }
}

fn would(preview: Option<&Value>) -> String {
    preview.map(|preview| format!(" Preview: {preview}")).unwrap_or_default()
}

fn over_limit(field: &str, limit: &str, most: Option<&serde_json::Number>) -> String {
    match most {
        Some(most) => format!(
            "`{field}` must be a number no greater than {most}, this user's {limit} limit. Stay within it or tell the user."
        ),
        None => {
            format!("this user has no {limit} limit, which `{field}` requires. Do not retry; tell the user.")
        }
    }
}
