use anyhow::Result;
use proptest::prelude::*;
use readfirst::audit::Query;
use readfirst::provider::Format;
use readfirst::replay::{Gap, Report};
use readfirst::{Mode, Resource, Scope, ToolCall, Trace, tool, tools};
use serde_json::{Value, json};

use crate::desk::{Nowhere, SCRIPTS, block_on, builder, chat, codes, editor, save, seeded, turns};

const FORMATS: [Format; 4] = [Format::OpenAiChat, Format::OpenAiResponses, Format::Anthropic, Format::Gemini];

/// Plays `script` and returns its transcript, with the live gate's refusals.
async fn record(trace: &Trace, format: Format, script: &str) -> (Value, Vec<(usize, &'static str)>) {
    let (mut messages, mut verdicts) = (Vec::new(), Vec::new());
    for turn in turns(script) {
        let turn: Vec<_> = turn.into_iter().zip(0..).map(|(call, n)| call.with_id(format!("c{n}"))).collect();
        let parsed = |call: &ToolCall| call.arguments().parse::<Value>().unwrap();
        let each = |shape: &dyn Fn(&ToolCall) -> Value| turn.iter().map(shape).collect::<Vec<_>>();
        messages.extend(match format {
            Format::OpenAiChat => vec![json!({"role": "assistant", "tool_calls": each(&|call| {
                json!({"id": call.id(), "function": {"name": call.name(), "arguments": call.arguments()}})
            })})],
            Format::Anthropic => vec![json!({"role": "assistant", "content": each(&|call| {
                json!({"type": "tool_use", "id": call.id(), "name": call.name(), "input": parsed(call)})
            })})],
            Format::Gemini => vec![json!({"role": "model", "parts": each(&|call| {
                json!({"functionCall": {"id": call.id(), "name": call.name(), "args": parsed(call)}})
            })})],
            _ => each(&|call| {
                json!({"type": "function_call", "call_id": call.id(), "name": call.name(), "arguments": call.arguments()})
            }),
        });
        let replies = trace.dispatch(turn).await;
        verdicts.extend(replies.iter().map(|reply| reply.refusal().map(|error| error.code())));
        messages.extend(format.results(&replies));
    }
    (messages.into(), verdicts.into_iter().enumerate().filter_map(|(n, code)| Some((n, code?))).collect())
}

/// What replay makes of `script`, recorded with every write let through.
fn replayed(script: &str) -> Report {
    let lenient = builder().mode(Mode::Warn).build().unwrap();
    let (transcript, _) = block_on(record(&lenient.trace(editor()), Format::OpenAiChat, script));
    builder().halt_after(1).build().unwrap().replay(editor()).run(&transcript).unwrap()
}

fn gaps(report: &Report) -> Vec<(usize, Gap)> {
    report.unevaluated.iter().map(|open| (open.call, open.gap.clone())).collect()
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn replay_of_a_gated_run_repeats_the_live_verdicts(script in SCRIPTS, format in 0..FORMATS.len()) {
        let gate = builder().build().unwrap();
        let (transcript, live) = block_on(record(&gate.trace(editor()), FORMATS[format], &script));
        let report = gate.replay(editor()).run(&transcript).unwrap();
        prop_assert_eq!(codes(&report), live);
        prop_assert_eq!(gaps(&report), []);
    }
}

#[test]
fn a_blind_write_is_reported_with_its_remedy_each_time() {
    let report = replayed("replace a; replace a; read a; replace a");
    assert_eq!(codes(&report), [(0, "not_read"), (1, "not_read")]);
    assert!(report.refusals[0].ran);
    assert_eq!(report.refusals[0].error.remedy().unwrap().to_string(), r#"read({"id":"a"})"#);
}

#[test]
fn a_write_beside_its_read_is_counted_once() {
    assert_eq!(codes(&replayed("read a, replace a; replace a")), [(1, "read_in_same_turn")]);
}

#[test]
fn state_follows_the_recording_after_a_refusal() {
    let transcript = chat(&[("create", json!({"id": "n"}), "Done."), ("replace", json!({"id": "n"}), "ok")]);
    let gate = builder().build().unwrap();
    gate.replay(editor()).assert_clean(&transcript);
    let report = gate.replay(Scope::new("mallory")).run(&transcript).unwrap();
    assert_eq!(codes(&report), [(0, "missing_capability"), (1, "missing_capability")]);
}

#[tokio::test]
async fn no_body_runs_and_the_store_is_untouched() {
    #[tool(kind = "write", needs = "nothing", requires = "edit", permitted = async |armed| Ok(*armed))]
    async fn launch(#[state] armed: &bool) -> Result<()> {
        panic!("the body ran, and armed is {armed}")
    }

    let gate = builder().tools(tools![launch]).state(false).build().unwrap();
    let report = gate.replay(editor()).run(&chat(&[("launch", json!({}), "Done.")])).unwrap();
    assert_eq!((codes(&report), gaps(&report)), (vec![], vec![(0, Gap::Hook("permitted"))]));
    assert_eq!(gate.audit(Query::new().all_tenants()).await.unwrap(), []);
    assert_eq!(gate.stats().total().calls, 0);
}

#[test]
fn what_cannot_be_evaluated_is_reported() {
    let gate = builder().tools(tools![save]).resource_type("file", Nowhere).build().unwrap();
    let id = json!({"id": "a"});
    let calls = [
        ("drop_table", json!({}), "ok"),
        ("search", json!({}), "a, b"),
        ("save", id.clone(), "ok"),
        ("save", id, "ok"),
    ];
    let report = gate.replay(editor()).run(&chat(&calls)).unwrap();
    let file = Gap::ResourceType("file".into());
    assert_eq!(gaps(&report), [(0, Gap::UnknownTool), (1, Gap::Hook("sees")), (2, file.clone()), (3, file)]);
    assert_eq!(codes(&report), []);
    assert!(!report.is_clean());
}

#[test]
fn a_string_that_holds_json_reaches_its_hook() {
    #[tool(kind = "read", sees = |output, seen| seen.record(Resource::new("doc", output)))]
    async fn newest() -> Result<String> {
        Ok("42".into())
    }

    let gate = builder().tools(tools![newest]).build().unwrap();
    gate.replay(editor())
        .assert_clean(&chat(&[("newest", json!({}), "42"), ("replace", json!({"id": 42}), "ok")]));
}

#[test]
fn the_host_can_say_what_a_failure_looks_like() {
    let transcript = chat(&[("read", json!({"id": "a"}), "nope"), ("replace", json!({"id": "a"}), "ok")]);
    let replay = builder().build().unwrap().replay(editor());
    replay.assert_clean(&transcript);
    let replay = replay.results(|_, result| (result.text != "nope").then(|| json!(result.text)));
    assert_eq!(codes(&replay.run(&transcript).unwrap()), [(1, "not_read")]);
}

#[test]
#[should_panic = "call 0 to replace: not_read: doc:a has not been read"]
fn the_assertion_names_the_call() {
    builder().build().unwrap().replay(editor()).assert_clean(&chat(&[("replace", json!({"id": "a"}), "ok")]));
}

#[test]
fn replay_holds_nothing_and_asks_no_state() {
    #[tool(kind = "write", needs = "nothing", requires = "edit", confirm = true, permitted = async |open| *open)]
    async fn publish(#[state] open: &bool) -> Result<bool> {
        Ok(*open)
    }

    let gate = builder().tools(tools![publish]).state(false).build().unwrap();
    let report = gate.replay(editor()).run(&chat(&[("publish", json!({}), "true")])).unwrap();
    assert_eq!((codes(&report), gaps(&report)), (vec![], vec![(0, Gap::Hook("permitted"))]));
}

#[test]
fn replay_does_not_run_the_async_hooks_of_a_tool_built_at_run_time() {
    let tool = readfirst::Tool::builder("peek", readfirst::Kind::Read).permitted(async |_, _| Ok(false));
    let gate = builder().tools([tool.handler(async |_| Ok(Value::Null))]).build().unwrap();
    let report = gate.replay(editor()).run(&chat(&[("peek", json!({}), "1")])).unwrap();
    assert_eq!((codes(&report), gaps(&report)), (vec![], vec![(0, Gap::Hook("permitted"))]));
}
