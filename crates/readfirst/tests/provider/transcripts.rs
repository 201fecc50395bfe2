use std::path::Path;

use readfirst::provider::{Event, Format, RecordedCall, transcript};
use serde_json::{Value, json};

/// Each event on a line: `name=result`, with `!` for a failure and `?` for no result.
pub fn outline(conversation: &Value) -> Vec<String> {
    let call = |RecordedCall { call, result, .. }: &RecordedCall| match result {
        Some(result) => format!("{}{}{}", call.name(), if result.is_error { '!' } else { '=' }, result.text),
        None => format!("{}?", call.name()),
    };
    let line = |event: &Event| match event {
        Event::User(text) => format!("user: {text}"),
        Event::Turn(calls) => calls.iter().map(call).collect::<Vec<_>>().join(" "),
        Event::Unpaired(result) => format!("unpaired: {}", result.text),
    };
    transcript(conversation).unwrap().iter().map(line).collect()
}

#[test]
fn chat_ids_may_repeat_or_be_missing() {
    let call = |id: Value, name| json!({"id": id, "function": {"name": name, "arguments": "{}"}});
    let result = |id: Value, text| json!({"role": "tool", "tool_call_id": id, "content": text});
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "image_url"}]},
        {"role": "assistant", "tool_calls": [call("1".into(), "a"), call("2".into(), "b"), call("3".into(), "c")]},
        result("2".into(), "B"),
        result("1".into(), "A"),
        {"role": "assistant", "tool_calls": [call(Value::Null, "d"), call("".into(), "e"), call("3".into(), "f")]},
        result("".into(), "D"),
        result(Value::Null, "E"),
        result("3".into(), "F"),
        result("3".into(), "late"),
        {"role": "assistant", "function_call": {"name": "g", "arguments": "{}"}},
        {"role": "function", "name": "g", "content": "G"},
    ]);
    let expected = ["user: Hi", "a=A b=B c?", "d=D e=E f=F", "unpaired: late", "g=G"];
    assert_eq!(outline(&messages), expected);
    assert_eq!(outline(&json!({"messages": messages})), expected);
}

#[test]
fn consecutive_responses_items_are_one_turn() {
    let call =
        |id| json!({"type": "function_call", "id": "fc", "call_id": id, "name": id, "arguments": "{}"});
    let result = |id, output: Value| json!({"type": "function_call_output", "call_id": id, "output": output});
    let input = json!({"input": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        call("a"),
        {"type": "reasoning", "summary": []},
        {"role": "assistant", "content": "And also"},
        call("b"),
        result("a", "A".into()),
        result("b", json!([{"type": "input_text", "text": "B"}])),
        call("c"),
    ]});
    assert_eq!(outline(&input), ["user: Hi", "a=A b=B", "c?"]);
    assert_eq!(outline(&json!({"input": "Hi"})), ["user: Hi"]);
}

#[test]
fn an_anthropic_result_is_not_something_the_user_said() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": id, "input": {}});
    let messages = json!([
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [call("a"), call("b")]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "A"}]},
            {"type": "tool_result", "tool_use_id": "b", "content": "B", "is_error": true},
            {"type": "text", "text": "Go on"},
        ]},
    ]);
    assert_eq!(outline(&messages), ["user: Hi", "a=A b!B", "user: Go on"]);
}

#[test]
fn gemini_pairs_by_id_and_then_by_name() {
    let contents = json!({"contents": [
        {"parts": [{"text": "Hi"}]},
        {"role": "model", "parts": [
            {"functionCall": {"name": "a"}},
            {"functionCall": {"name": "b", "id": "1"}},
            {"text": null, "function_call": {"name": "b", "id": "2"}},
        ]},
        {"role": "user", "parts": [
            {"functionResponse": {"name": "b", "id": "2", "response": {"error": "gone"}}},
            {"function_response": {"name": "b", "response": {"n": 1}}},
            {"functionResponse": {"name": "a", "response": {"output": "A"}}},
        ]},
    ]});
    assert_eq!(outline(&contents), ["user: Hi", r#"a=A b={"n":1} b!gone"#]);
}

#[test]
fn a_gemini_result_loses_its_wrapper_and_nothing_else() {
    for (response, expected) in [
        (json!({"result": "Error: gone"}), "a=Error: gone"),
        (json!({"output": "A", "error": null}), "a=A"),
        (json!({"error": false}), r#"a={"error":false}"#),
        (json!({"id": 7, "output": "A"}), r#"a={"id":7,"output":"A"}"#),
    ] {
        let contents = json!([
            {"role": "model", "parts": [{"functionCall": {"name": "a"}}]},
            {"parts": [{"functionResponse": {"name": "a", "response": response}}]},
        ]);
        assert_eq!(outline(&contents), [expected]);
    }
}

#[test]
fn a_result_that_is_a_list_of_records_is_not_taken_for_blocks() {
    for records in [json!([]), json!([{"type": "flight", "number": 7}]), json!([{"type": "file", "id": 7}])] {
        let messages = json!([
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "a"}}]},
            {"role": "tool", "tool_call_id": "1", "content": records},
        ]);
        assert_eq!(outline(&messages), [format!("a={records}")]);
    }
}

#[test]
fn custom_remote_and_built_in_tools_are_calls_too() {
    let responses = json!([
        {"type": "mcp_call", "id": "m1", "name": "get", "arguments": "{}", "output": "A", "error": null},
        {"type": "mcp_call", "id": "m2", "name": "drop", "arguments": "{}", "error": "denied"},
        {"type": "web_search_call", "id": "w"},
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "DROP TABLE t"},
        {"type": "apply_patch_call", "call_id": "p", "operation": {"type": "delete_file", "path": "a"}},
        {"type": "function_call", "role": "assistant", "call_id": "f", "name": "f"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "C"},
        {"type": "apply_patch_call_output", "call_id": "p", "status": "failed", "output": "P"},
    ]);
    assert_eq!(outline(&responses), ["get=A", "drop!denied", "sql=C apply_patch!P f?"]);
    let answer = Format::OpenAiResponses.answer(&json!({"output": responses})).unwrap();
    assert_eq!(answer.calls.iter().map(|call| call.name()).collect::<Vec<_>>(), ["f"]);

    let anthropic = json!([{"role": "assistant", "content": [
        {"type": "mcp_tool_use", "id": "1", "name": "get", "input": {}},
        {"type": "mcp_tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "A"}]},
        {"type": "mcp_tool_use", "id": "2", "name": "drop", "input": {}},
    ]}]);
    assert_eq!(outline(&anthropic), ["get=A", "drop?"]);
    let custom = json!({"id": "1", "type": "custom", "custom": {"name": "sql", "input": "DROP TABLE t"}});
    assert_eq!(outline(&json!([{"role": "assistant", "tool_calls": [custom]}])), ["sql?"]);
}

#[test]
fn a_frameworks_own_calls_are_never_passed_over() {
    for message in [
        json!({"role": "assistant", "content": [{"type": "toolcall", "function": {"name": "drop"}}]}),
        json!({"role": "assistant", "parts": [{"type": "tool-drop", "input": {}}]}),
        json!({"role": "assistant", "content": "", "toolInvocations": [{"toolName": "drop"}]}),
        json!({"role": "assistant", "toolCalls": [{"function": {"name": "drop"}}]}),
    ] {
        let error = transcript(&json!([{"role": "user", "content": "Hi"}, message])).unwrap_err();
        assert_eq!(error.to_string(), "message 2 has a tool call in none of the known formats");
    }
}

#[test]
fn another_format_is_an_error_and_not_an_empty_conversation() {
    for (conversation, error) in [
        (
            json!({"turns": []}),
            "the transcript is not a list, and has none under `messages`, `input` or `contents`",
        ),
        (json!([{"role": "user", "content": "Hi"}, {"role": "ai"}]), "message 2 has no known `role`"),
        (
            json!([{"role": "assistant", "content": [{"toolUse": {}}]}]),
            "message 1 has a tool call in none of the known formats",
        ),
        (json!([7]), "message 1 has no known `role`"),
        (
            json!([{"role": "assistant", "tool_calls": [{"name": "f"}]}]),
            "message 1 has a call with no `name`",
        ),
        (json!([{"type": "human"}]), "the transcript has no user message, call or result in a known format"),
    ] {
        assert_eq!(transcript(&conversation).unwrap_err().to_string(), error);
    }
}

#[test]
#[ignore = "needs the recorded conversations in ../shared"]
fn recorded_traffic_loses_no_call_or_result() {
    fn count(value: &Value, is: &impl Fn(&Value) -> bool) -> usize {
        match value {
            _ if is(value) => 1,
            Value::Array(items) => items.iter().map(|item| count(item, is)).sum(),
            Value::Object(fields) => fields.values().map(|field| count(field, is)).sum(),
            _ => 0,
        }
    }
    let is_call = |v: &Value| {
        v["type"] == "tool_use"
            || v["type"] == "mcp_tool_use"
            || v["name"].is_string() && v["arguments"].is_string()
    };
    let is_result =
        |v: &Value| v["role"] == "tool" || v["type"] == "tool_result" || v["type"] == "function_call_output";

    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    // Three Responses requests answer a call that only the provider has kept, or one of its own tools.
    for (file, expected_unpaired) in [
        ("transcripts/openai-chat", 0),
        ("transcripts/anthropic-messages", 0),
        ("transcripts/openai-responses", 3),
        ("runs/retail/gemini-3-flash", 0),
        ("runs/workspace/agentdojo", 0),
    ] {
        let (mut total, mut unpaired) = (0, 0);
        for line in std::fs::read_to_string(shared.join(file).with_extension("jsonl")).unwrap().lines() {
            let conversation: Value = serde_json::from_str(line).unwrap();
            let (mut calls, mut results) = (0, 0);
            for event in transcript(&conversation).unwrap() {
                match event {
                    Event::Turn(turn) => {
                        calls += turn.len();
                        results += turn.iter().filter(|call| call.result.is_some()).count();
                    }
                    Event::Unpaired(_) => (results, unpaired) = (results + 1, unpaired + 1),
                    Event::User(_) => {}
                }
            }
            let expected = (count(&conversation, &is_call), count(&conversation, &is_result));
            assert_eq!((calls, results), expected, "{file}: {}", conversation["id"]);
            total += calls;
        }
        assert!(total > 50, "{file}");
        assert_eq!(unpaired, expected_unpaired, "{file}");
    }
}
