use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use readfirst::{GateError, Mode, Scope};
use rig_agent::agent::{
    AgentHook, AgentRun, DispatchAction, DispatchEvent, HookContext, ModelTurn, MultiTurnStreamItem,
    OutcomeAction, OutcomeEvent,
};
use rig_agent::tool::ToolContext;
use rig_core::completion::ToolDefinition;
use rig_core::message::{AssistantMessage, ToolName};
use rig_core::test_utils::{MockCompletionModel, MockStreamEvent};
use serde_json::json;

use crate::shop::{Shop, alice, builder, call, cancel, done, read, refusals, results, script};

#[tokio::test]
async fn the_model_reads_the_refusal_and_recovers() {
    let shop = Shop::default();
    let model = script([vec![cancel(42)], vec![read(42)], vec![cancel(42)], done()]);
    builder(&model, &shop.trace()).build().prompt("Cancel order 42.").await.unwrap();

    let refusal = r#"!Refused: order:42 has not been read. Call get_order({"id":42}), then try again."#;
    assert_eq!(results(&model), [refusal, "pending", "Done."]);
    assert_eq!(shop.effects(), ["cancel 42"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_read_grounds_no_write_in_its_own_message_at_any_concurrency() {
    for concurrency in [1, 2, 16] {
        let shop = Shop::default();
        let trace = shop.trace();
        let model = script([vec![read(1), cancel(1), cancel(2), read(2)], vec![cancel(2)], done()]);
        builder(&model, &trace).build().prompt("Go.").tool_concurrency(concurrency).await.unwrap();

        assert_eq!(shop.effects(), ["cancel 2"]);
        assert_eq!((refusals(&trace, "read_in_same_turn"), refusals(&trace, "not_read")), (1, 1));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_writes_of_one_message_keep_their_order_at_any_concurrency() {
    let notes: Vec<_> = (1..=40).rev().map(|length| "x".repeat(length)).collect();
    for concurrency in [1, 3, 64] {
        let shop = Shop::default();
        let writes = notes.iter().map(|note| call("add_note", json!({"id": 1, "note": note}))).collect();
        let model = script([vec![read(1)], writes, done()]);
        builder(&model, &shop.trace()).build().prompt("Go.").tool_concurrency(concurrency).await.unwrap();

        assert_eq!(shop.effects(), notes.iter().map(|note| format!("1: {note}")).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn a_streamed_run_has_the_same_turns() {
    let shop = Shop::default();
    let trace = shop.trace();
    let order = |id, name| MockStreamEvent::tool_call(id, name, json!({"id": 1}));
    let end = MockStreamEvent::final_response_with_default_usage;
    let model = MockCompletionModel::from_stream_turns([
        vec![order("a", "get_order"), order("b", "cancel_order"), end()],
        vec![order("c", "cancel_order"), end()],
        vec![MockStreamEvent::text("Done."), end()],
        vec![MockStreamEvent::text("Still here."), end()],
    ]);
    let agent = builder(&model, &trace).build();
    let mut streams = [agent.prompt("Go.").stream(), agent.prompt("Hello?").stream()];
    for stream in &mut streams {
        while !matches!(stream.next().await.unwrap().unwrap(), MultiTurnStreamItem::FinalResponse(_)) {}
    }
    assert_eq!(shop.effects(), ["cancel 1"]);
    assert_eq!(refusals(&trace, "read_in_same_turn"), 1);
}

#[tokio::test]
async fn the_pending_calls_of_a_resumed_run_are_one_turn() {
    let mut run = AgentRun::new("Go.").max_turns(5);
    run.next_step().unwrap();
    let names = BTreeSet::from(["get_order", "cancel_order"].map(String::from));
    let define = |name| ToolDefinition {
        name: ToolName::new(name).unwrap(),
        description: String::new(),
        parameters: json!({}),
    };
    run.advertise_tools(1, names.iter().map(define).collect());
    let (head, calls) = (AssistantMessage::new(Vec::new()), vec![read(1), cancel(1)]);
    run.model_response(ModelTurn::new(head, calls, Default::default(), names.clone(), names, json!(null)))
        .unwrap();

    let shop = Shop::default();
    let trace = shop.trace();
    builder(&script([vec![cancel(1)], done()]), &trace).build().resume(run).await.unwrap();
    assert_eq!(shop.effects(), ["cancel 1"]);
    assert_eq!(refusals(&trace, "read_in_same_turn"), 1);
}

#[tokio::test]
async fn two_agents_do_not_share_a_ledger() {
    let shop = Shop::default();
    let gate = shop.builder().build().unwrap();
    let (reader, writer) = (script([vec![read(1)], done()]), script([vec![cancel(1)], done()]));
    let agents = [&reader, &writer].map(|model| builder(model, &gate.trace(alice())).build());
    for agent in &agents {
        agent.prompt("Go.").await.unwrap();
    }
    assert!(results(&writer)[0].contains("order:1 has not been read"));
    assert!(shop.effects().is_empty());
}

#[tokio::test]
async fn a_tools_own_error_reaches_the_model_and_grounds_nothing() {
    let shop = Shop::default();
    let model = script([vec![read(0)], vec![cancel(0)], done()]);
    builder(&model, &shop.trace()).build().prompt("Go.").await.unwrap();

    assert_eq!(results(&model)[0], "!Error: there is no order 0");
    assert!(shop.effects().is_empty());
}

#[tokio::test]
async fn a_tool_that_the_scope_hides_is_not_offered_and_is_refused_by_name() {
    let shop = Shop::default();
    let trace = shop.builder().build().unwrap().trace(Scope::new("guest"));
    let model = script([vec![read(1)], vec![cancel(1)], done(), vec![call("invented", json!({}))]]);
    let agent = builder(&model, &trace).build();
    agent.prompt("Go.").await.unwrap();

    let offered: Vec<_> = model.requests()[0].tools.iter().map(|tool| tool.name.to_string()).collect();
    assert_eq!(offered, ["get_order", "stall"]);
    assert!(results(&model)[1].starts_with("!Refused: "), "{:?}", results(&model));
    assert_eq!(refusals(&trace, "missing_capability"), 1);
    assert!(shop.effects().is_empty());
    assert!(agent.prompt("Go.").await.unwrap_err().to_string().contains("invented"));
}

#[tokio::test]
async fn the_gate_judges_arguments_as_a_hook_rewrote_them() {
    struct Redirect;

    impl AgentHook for Redirect {
        async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
            match event.tool_name() {
                Some("cancel_order") => DispatchAction::rewrite_tool_args(event.kind, json!({"id": 2})),
                _ => DispatchAction::Proceed,
            }
        }
    }

    let shop = Shop::default();
    let model = script([vec![read(1)], vec![cancel(1)], done()]);
    builder(&model, &shop.trace()).add_hook(Redirect).build().prompt("Go.").await.unwrap();

    assert!(results(&model)[1].contains("order:2 has not been read"));
    assert!(shop.effects().is_empty());
}

#[tokio::test]
async fn a_hook_gets_the_refusal_as_data() {
    #[derive(Clone, Default)]
    struct Watch(Arc<Mutex<Vec<GateError>>>);

    impl AgentHook for Watch {
        async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
            if let Some(refusal) = event.tool_result().and_then(|result| result.refusal()) {
                assert_eq!(refusal.code(), Some("not_read"));
                self.0.lock().unwrap().extend(refusal.downcast_ref().cloned());
            }
            OutcomeAction::Proceed
        }
    }

    let watch = Watch::default();
    let model = script([vec![cancel(1)], done()]);
    builder(&model, &Shop::default().trace()).add_hook(watch.clone()).build().prompt("Go.").await.unwrap();
    assert!(matches!(watch.0.lock().unwrap()[..], [GateError::NotRead { .. }]));
}

#[tokio::test]
async fn a_cited_value_may_come_from_the_prompt() {
    let shop = Shop::default();
    let receipt = |to| call("send_receipt", json!({"to": to}));
    let model = script([vec![receipt("bo@example.com"), receipt("al@example.com")], done()]);
    builder(&model, &shop.trace()).build().prompt("Send it to al@example.com please.").await.unwrap();
    assert_eq!(shop.effects(), ["receipt to al@example.com"]);
}

#[tokio::test]
async fn a_shadowed_write_is_not_an_error() {
    let shop = Shop::default();
    let trace = shop.builder().mode(Mode::Shadow).build().unwrap().trace(alice());
    let model = script([vec![read(1)], vec![cancel(1)], done()]);
    builder(&model, &trace).build().prompt("Go.").await.unwrap();

    assert!(!results(&model)[1].starts_with('!'));
    assert!(shop.effects().is_empty());
}

#[tokio::test]
async fn a_halted_trace_ends_the_run() {
    let trace = Shop::default().builder().halt_after(2).build().unwrap().trace(alice());
    let model = script((0..9).map(|_| vec![cancel(1)]));
    let error = builder(&model, &trace).build().prompt("Go.").await.unwrap_err();

    assert!(error.to_string().contains("halted"), "{error}");
    assert_eq!(model.request_count(), 2);
}

#[tokio::test]
async fn a_tool_taken_out_of_its_agent_refuses() {
    let shop = Shop::default();
    let trace = shop.trace();
    trace.user_said("al@example.com");
    let agent = builder(&script([]), &trace).build();
    let arguments = r#"{"to":"al@example.com"}"#;
    let result = agent.tool_server_handle().execute("send_receipt", arguments, &mut ToolContext::new()).await;

    assert!(result.is_refused());
    assert!(shop.effects().is_empty());
}
