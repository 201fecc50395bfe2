//! The agent. It can only read, and its last word is a plan.

use axum::http::StatusCode;
use readfirst::plan::Plan;
use readfirst::{GateError, Scope};
use serde_json::json;

use super::Service;
use super::failure::Failure;
use super::model::FORMAT;

const TURNS: usize = 20;
const REPAIRS: usize = 2;

pub async fn plan_fix(service: &Service, user: Scope, ticket: u32) -> Result<Plan, Failure> {
    let trace = service.gate.trace(user.read_only());
    let instructions = format!(
        "You plan fixes, which a person then approves. Read the ticket and the code that it is about. \
         Then answer with nothing but a plan, as JSON that fits this schema: {}",
        trace.plan_schema()
    );
    let mut messages = vec![
        json!({"role": "system", "content": instructions}),
        json!({"role": "user", "content": format!("Fix ticket {ticket}.")}),
    ];
    let mut repairs = 0;
    for _ in 0..TURNS {
        let (model, so_far, tools) = (service.model.clone(), messages.clone(), trace.tools());
        let answer = tokio::task::spawn_blocking(move || model.answer(&so_far, &tools)).await;
        let answer = answer.map_err(Into::into).flatten().map_err(|error| no_plan(format!("{error:#}")))?;
        messages.extend(answer.messages);
        if !answer.calls.is_empty() {
            messages.extend(FORMAT.results(&trace.dispatch(answer.calls).await));
            continue;
        }
        match trace.propose(unfenced(&answer.text)).await {
            Err(error @ GateError::InvalidPlan { .. }) if repairs < REPAIRS => {
                repairs += 1;
                messages.push(json!({"role": "user", "content": error.to_string()}));
            }
            proposed => return Ok(proposed?),
        }
    }
    Err(no_plan(format!("the model made no plan in {TURNS} turns")))
}

/// Models like to put JSON in a Markdown block.
fn unfenced(text: &str) -> &str {
    text.trim().trim_start_matches("```json").trim_matches('`')
}

fn no_plan(message: String) -> Failure {
    Failure { status: StatusCode::BAD_GATEWAY, code: "no_plan", message }
}
