//! Asks the person at the client about a call that the gate has held.

use std::collections::BTreeMap;
use std::fmt::Write;

use readfirst::plan::{Plan, Step};
use readfirst::{GateError, Id, Trace};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientResult, ElicitRequest,
    ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema, InputRequest,
    InputRequiredResult, ServerRequest,
};
use rmcp::service::PeerRequestOptions;
use serde_json::Value;

use crate::server::Request;
use crate::wire;

/// The name of the one question, and of the one field in its form.
const APPROVE: &str = "approve";

/// What the client says that the person said.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Answer {
    /// Untrusted. An approval counts only if the gate holds the repeated call as this very plan.
    pub(crate) plan: Id,
    pub(crate) approves: bool,
}

impl Answer {
    pub(crate) fn carried_by(params: &CallToolRequestParams) -> Option<Self> {
        let plan = params.request_state.as_ref()?.parse().ok()?;
        let response = params.input_responses.as_ref()?.get(APPROVE)?;
        let result = serde_json::from_value(response.clone()).ok()?;
        Some(Self { plan, approves: approves(&result) })
    }
}

/// The response to a call that is held as the plan `id`, or `None` if it has to go on waiting.
pub(crate) async fn seek(
    trace: &Trace,
    id: Id,
    answer: Option<Answer>,
    request: &Request,
) -> Option<CallToolResponse> {
    let plan = own_plan(trace, id).await?;
    if answer.is_some_and(|answer| answer.approves && answer.plan == id) {
        return Some(carry_out(trace, id).await.into());
    }
    let modes = request.client_capabilities()?.elicitation?;
    // A client that names no mode has forms.
    if modes.form.is_none() && modes.url.is_some() {
        return None;
    }
    let question = question(plan.steps.first()?)?;
    if !request.protocol_version()?.has_initialize() {
        let questions = BTreeMap::from([(APPROVE.into(), InputRequest::Elicitation(question))]);
        return Some(InputRequiredResult::new(Some(questions), Some(id.to_string())).into());
    }
    Some(
        if ask(question, request).await? { carry_out(trace, id).await } else { decline(trace, id).await }
            .into(),
    )
}

pub(crate) async fn decline(trace: &Trace, id: Id) -> CallToolResult {
    if own_plan(trace, id).await.is_some() {
        // A plan that stays open runs only if someone approves it after all.
        let _ = trace.gate().reject(trace.scope(), id, "declined in the MCP client").await;
    }
    wire::error("Refused: the user did not approve this call. Do not call it again unless they ask.".into())
}

/// The plan, if it is one that this trace's own user may decide.
async fn own_plan(trace: &Trace, id: Id) -> Option<Plan> {
    let plan = trace.gate().plan(trace.scope(), id).await.ok()?;
    (plan.self_service && plan.proposer == trace.scope().actor()).then_some(plan)
}

/// `None` if no answer came.
async fn ask(question: ElicitRequest, request: &Request) -> Option<bool> {
    let (question, options) = (ServerRequest::ElicitRequest(question), PeerRequestOptions::no_options());
    let mut asked = request.peer.send_cancellable_request(question, options).await.ok()?;
    match request.ct.run_until_cancelled(&mut asked.rx).await {
        Some(Ok(Ok(ClientResult::ElicitResult(result)))) => Some(approves(&result)),
        Some(_) => None,
        None => {
            let _ = asked.cancel(Some("the call was cancelled".into())).await;
            None
        }
    }
}

async fn carry_out(trace: &Trace, id: Id) -> CallToolResult {
    let (gate, scope) = (trace.gate(), trace.scope());
    if let Err(error) = gate.approve(scope, id).await {
        return not_done(&error);
    }
    match trace.apply(id).await {
        Ok(mut applied) => {
            applied.replies.pop().and_then(|reply| wire::result(reply).ok()).unwrap_or_default()
        }
        Err(error) => {
            // The user is told that it was not done, so it must not stay approved. One that has
            // failed cannot be rejected, and need not be.
            let _ = gate.reject(scope, id, &error.to_string()).await;
            not_done(&error)
        }
    }
}

fn not_done(error: &GateError) -> CallToolResult {
    let opening = if matches!(error, GateError::PlanFailed { .. }) { "Error" } else { "Refused" };
    wire::error(format!("{opening}: {error}"))
}

fn approves(result: &ElicitResult) -> bool {
    result.action == ElicitationAction::Accept
        && result.content.as_ref().is_some_and(|content| content[APPROVE] == true)
}

// It has a field because a client may accept an empty form without showing it.
fn question(step: &Step) -> Option<ElicitRequest> {
    let form = ElicitationSchema::builder().required_bool_with(APPROVE, |field| field.title("Approve"));
    Some(ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: describe(step),
        requested_schema: form.build().ok()?,
    }))
}

fn describe(step: &Step) -> String {
    let mut lines = vec![format!("Run {} with {}?", step.tool, visible(&step.arguments))];
    lines.extend(step.preview.iter().map(|preview| format!("Preview: {}", visible(preview))));
    lines.extend(step.side_effects.iter().map(|effect| format!("Side effect: {effect}")));
    lines.extend(step.external.then(|| "Its effect leaves the organisation.".into()));
    lines.extend((!step.reversible).then(|| "It cannot be undone.".into()));
    lines.join("\n")
}

/// JSON on one line, with nothing in it that hides or reorders what the person reads.
fn visible(value: &Value) -> String {
    let mut text = String::new();
    for character in value.to_string().chars() {
        // After a first character, `escape_debug` leaves combining marks alone.
        if character.is_ascii() && !character.is_control()
            || format!("a{character}").escape_debug().count() == 2
        {
            text.push(character);
        } else {
            let _ = write!(text, "{}", character.escape_unicode());
        }
    }
    text
}
