use readfirst::provider::{Format, FormatError};
use serde_json::{Value, json};

fn calls(format: Format, response: &Value) -> Vec<String> {
    let answer = format.answer(response).unwrap();
    answer.calls.iter().map(|call| format!("{} {call}", call.id().unwrap_or("-"))).collect()
}

fn chat(finish_reason: &str, tool_calls: Value) -> Value {
    json!({"choices": [{"finish_reason": finish_reason, "message": {"role": "assistant", "tool_calls": tool_calls}}]})
}

#[test]
fn chat_calls_are_taken_as_compatible_servers_send_them() {
    let response = chat(
        "tool_calls",
        json!([
            {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{\"x\": tru"}},
            {"id": "", "function": {"name": "g", "arguments": {"x": 1}}},
            {"id": null, "function": {"name": "h"}},
            {"id": "b", "type": "custom", "custom": {"name": "grammar", "input": "text"}},
        ]),
    );
    assert_eq!(calls(Format::OpenAiChat, &response), [r#"a f({"x": tru)"#, r#" g({"x":1})"#, "- h({})"]);
}

#[test]
fn responses_pair_on_call_id_and_keep_their_reasoning() {
    let response = json!({"status": "completed", "error": null, "output": [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "f", "arguments": "{}"},
    ]});
    let answer = Format::OpenAiResponses.answer(&response).unwrap();
    assert_eq!(answer.text, "Looking.");
    assert_eq!(Value::from(answer.messages), response["output"]);
    assert_eq!(calls(Format::OpenAiResponses, &response), ["call_1 f({})"]);
}

#[test]
fn anthropic_keeps_its_thinking_and_runs_its_own_tools() {
    let response = json!({"id": "msg_1", "role": "assistant", "stop_reason": "tool_use", "content": [
        {"type": "thinking", "thinking": "Hm.", "signature": "opaque"},
        {"type": "text", "text": "Looking."},
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}},
        {"type": "tool_use", "id": "toolu_1", "name": "f", "input": {"x": 1}},
    ]});
    let answer = Format::Anthropic.answer(&response).unwrap();
    assert_eq!(answer.text, "Looking.");
    assert_eq!(answer.messages, [json!({"role": "assistant", "content": response["content"]})]);
    assert_eq!(calls(Format::Anthropic, &response), [r#"toolu_1 f({"x":1})"#]);
}

#[test]
fn gemini_keeps_its_signatures_and_may_leave_out_ids_and_arguments() {
    let content = json!({"role": "model", "parts": [
        {"text": "Hm.", "thought": true},
        {"text": "Looking."},
        {"functionCall": {"name": "f"}, "thoughtSignature": "opaque"},
        {"functionCall": {"id": "a", "name": "g", "args": {"x": 1}}},
    ]});
    let response = json!({"candidates": [{"finishReason": "STOP", "content": content}]});
    let answer = Format::Gemini.answer(&response).unwrap();
    assert_eq!((&*answer.text, answer.messages), ("Looking.", vec![content]));
    assert_eq!(calls(Format::Gemini, &response), ["- f({})", r#"a g({"x":1})"#]);
}

#[test]
fn a_call_that_the_output_limit_cut_short_does_not_parse() {
    let function = |id| json!({"id": id, "function": {"name": "f", "arguments": "{}"}});
    let item = |id, status| json!({"type": "function_call", "call_id": id, "name": "f", "status": status});
    let block = |id| json!({"type": "tool_use", "id": id, "name": "f", "input": {}});
    for (format, response) in [
        (Format::OpenAiChat, chat("length", json!([function("a"), function("b")]))),
        (Format::OpenAiResponses, json!({"output": [item("a", "completed"), item("b", "incomplete")]})),
        (Format::Anthropic, json!({"stop_reason": "max_tokens", "content": [block("a"), block("b")]})),
    ] {
        assert_eq!(calls(format, &response), ["a f({})", "b f({)"], "{format:?}");
    }
    let later =
        json!({"stop_reason": "max_tokens", "content": [block("a"), {"type": "text", "text": "And"}]});
    assert_eq!(calls(Format::Anthropic, &later), ["a f({})"]);
}

#[test]
fn an_empty_answer_adds_no_message() {
    let gemini = json!({"candidates": [{"finishReason": "STOP", "content": {"role": "model"}}]});
    assert!(Format::Gemini.answer(&gemini).unwrap().messages.is_empty());
    assert!(Format::Anthropic.answer(&json!({"content": []})).unwrap().messages.is_empty());
}

#[test]
fn a_failure_is_never_taken_for_the_end_of_the_conversation() {
    for format in [Format::OpenAiChat, Format::OpenAiResponses, Format::Anthropic, Format::Gemini] {
        let error = format.answer(&json!({"error": {"message": "Slow\u{1b} down"}})).unwrap_err();
        assert_eq!(error.to_string(), r#"the provider gave no answer: "Slow\u{1b} down""#);
        for other in [json!({}), json!([]), json!("text"), json!(null)] {
            assert!(
                matches!(format.answer(&other), Err(FormatError::Malformed { .. })),
                "{format:?} {other}"
            );
        }
    }
    for (response, reason) in [
        (json!({"promptFeedback": {"blockReason": "SAFETY"}}), "SAFETY"),
        (json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}), "MALFORMED_FUNCTION_CALL"),
    ] {
        assert_eq!(
            Format::Gemini.answer(&response).unwrap_err(),
            FormatError::Provider { message: reason.into() }
        );
    }
}
