//! One agent loop, run on every format.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use readfirst::provider::Format;
use readfirst::{Gate, GateError, Memory, Scope, ToolCall, Trace, tool, tools};
use serde_json::{Value, json};

use crate::transcripts::outline;

const FORMATS: [Format; 4] = [Format::OpenAiChat, Format::OpenAiResponses, Format::Anthropic, Format::Gemini];

/// Fetch the basket.
#[tool(kind = "read", resource = "basket:mine")]
async fn look(#[state] items: &Arc<AtomicU32>) -> anyhow::Result<u32> {
    Ok(items.load(Ordering::SeqCst))
}

/// Empty the basket, or all but some of it.
#[tool(kind = "write", resource = "basket:mine", requires = "shop")]
async fn empty(#[state] items: &Arc<AtomicU32>, keep: Option<u32>) -> anyhow::Result<()> {
    items.store(keep.unwrap_or_default(), Ordering::SeqCst);
    Ok(())
}

fn basket() -> (Trace, Arc<AtomicU32>) {
    let items = Arc::new(AtomicU32::new(3));
    let gate = Gate::builder(Memory::new()).tools(tools![look, empty]).state(items.clone()).sandbox();
    (gate.build().unwrap().trace(Scope::new("alice").grant("shop")), items)
}

/// A response that calls each of `names` with no arguments.
fn response(format: Format, names: &[&str]) -> Value {
    let each = |call: fn(&str) -> Value| names.iter().map(|name| call(name)).collect::<Value>();
    match format {
        Format::OpenAiChat => {
            let calls = each(|name| json!({"id": name, "function": {"name": name, "arguments": ""}}));
            json!({"choices": [{"message": {"role": "assistant", "tool_calls": calls}}]})
        }
        Format::OpenAiResponses => {
            json!({"output": each(|name| json!({"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}))})
        }
        Format::Anthropic => {
            json!({"content": each(|name| json!({"type": "tool_use", "id": name, "name": name, "input": {}}))})
        }
        _ => {
            json!({"candidates": [{"content": {"parts": each(|name| json!({"functionCall": {"name": name}}))}}]})
        }
    }
}

#[tokio::test]
async fn a_conversation_reads_back_as_it_happened() {
    for format in FORMATS {
        let (trace, items) = basket();
        let mut messages = Vec::new();
        for (names, left) in [(&["look", "empty"][..], 3), (&["empty"], 0)] {
            let answer = format.answer(&response(format, names)).unwrap();
            messages.extend(answer.messages);
            messages.extend(format.results(&trace.dispatch(answer.calls).await));
            assert_eq!(items.load(Ordering::SeqCst), left, "{format:?}");
        }
        let flag = if matches!(format, Format::Anthropic | Format::Gemini) { '!' } else { '=' };
        let turns = outline(&messages.into());
        assert!(turns[0].starts_with(&format!("look=3 empty{flag}Refused: ")), "{turns:?}");
        assert_eq!(turns[1..], ["empty=Done."]);
    }
}

#[tokio::test]
async fn a_write_that_was_cut_short_does_not_run_on_its_defaults() {
    let (trace, items) = basket();
    let mut response = response(Format::Anthropic, &["empty"]);
    response["stop_reason"] = "max_tokens".into();
    assert!(!trace.dispatch([ToolCall::new("look", "")]).await[0].is_error());
    let replies = trace.dispatch(Format::Anthropic.answer(&response).unwrap().calls).await;

    assert_eq!(replies[0].refusal().unwrap().code(), "invalid_arguments");
    assert_eq!(items.load(Ordering::SeqCst), 3);
}

#[tokio::test]
async fn a_confirmed_call_is_answered_under_its_own_id() {
    #[tool(kind = "write", needs = "nothing", requires = "shop", confirm = true)]
    async fn pay() -> anyhow::Result<String> {
        Ok("paid".into())
    }

    let gate = readfirst::testing::sandbox().tools(tools![pay]).build().unwrap();
    let trace = gate.trace(Scope::new("alice").grant("shop"));
    for format in FORMATS {
        let answer = format.answer(&response(format, &["pay"])).unwrap();
        let held = trace.dispatch(answer.calls).await.remove(0);
        let Some(&GateError::ApprovalRequired { plan, .. }) = held.refusal() else { panic!("{held:?}") };
        gate.approve(trace.scope(), plan).await.unwrap();
        let reply = trace.apply(plan).await.unwrap().replies.remove(0).in_place_of(&held);
        assert_eq!(outline(&[answer.messages, format.results(&[reply])].concat().into()), ["pay=paid"]);
    }
}

#[tokio::test]
async fn definitions_and_results_have_each_providers_shape() {
    let (trace, _) = basket();
    let replies = trace.dispatch([ToolCall::new("look", "").with_id("1")]).await;
    let specs = &trace.tools()[..1];
    let (name, about, schema) = ("look", "Fetch the basket.", &specs[0].parameters);
    let expected = [
        (
            json!({"type": "function", "function": {"name": name, "description": about, "parameters": schema}}),
            json!({"role": "tool", "tool_call_id": "1", "content": "3"}),
        ),
        (
            json!({"type": "function", "name": name, "description": about, "parameters": schema, "strict": false}),
            json!({"type": "function_call_output", "call_id": "1", "output": "3"}),
        ),
        (
            json!({"name": name, "description": about, "input_schema": schema}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "3", "is_error": false}]}),
        ),
        (
            json!({"functionDeclarations": [{"name": name, "description": about, "parametersJsonSchema": schema}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"id": "1", "name": name, "response": {"output": "3"}}}]}),
        ),
    ];
    for (format, (tool, result)) in FORMATS.into_iter().zip(expected) {
        assert_eq!(format.tools(specs).unwrap(), json!([tool]));
        assert_eq!(format.results(&replies), [result]);
        assert_eq!((format.tools(&[]).unwrap(), format.results(&[])), (json!([]), vec![]));
    }
}
