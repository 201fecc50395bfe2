//! A read counts only while the model is still sent its result.

use rig_agent::agent::{AgentHook, CompletionCallAction, CompletionCallEvent, HookContext, RequestPatch};
use rig_agent::completion::PromptError;
use rig_core::memory::InMemoryConversationMemory;
use rig_core::message::{Message, ToolResultContent, UserContent};
use serde_json::json;

use crate::shop::{Shop, builder, call, cancel, done, read, results, script};

/// Reads orders 1 and 2 in a first prompt, then cancels both in a second with an edited history.
async fn cancelled_after(edit: impl FnOnce(&mut Vec<Message>)) -> Vec<String> {
    let shop = Shop::default();
    let model = script([vec![read(1)], vec![read(2)], done(), vec![cancel(1), cancel(2)], done()]);
    let agent = builder(&model, &shop.trace()).build();
    let mut history = Vec::new();
    agent.chat("Look.", &mut history).await.unwrap();
    edit(&mut history);
    agent.chat("Cancel them.", &mut history).await.unwrap();
    shop.effects()
}

#[tokio::test]
async fn reads_carry_over_with_the_history() {
    assert_eq!(cancelled_after(|_| {}).await, ["cancel 1", "cancel 2"]);
    let stored = |history: &mut Vec<Message>| *history = serde_json::from_value(json!(history)).unwrap();
    assert_eq!(cancelled_after(stored).await, ["cancel 1", "cancel 2"]);
}

#[tokio::test]
async fn a_prompt_without_the_history_has_read_nothing() {
    assert!(cancelled_after(Vec::clear).await.is_empty());
}

#[tokio::test]
async fn compaction_costs_only_the_reads_that_it_drops() {
    assert_eq!(cancelled_after(|history| drop(history.drain(1..3))).await, ["cancel 2"]);
    let elide = |history: &mut Vec<Message>| {
        let Message::User { content } = &mut history[4] else { panic!("not a result") };
        let UserContent::ToolResult(result) = &mut content[0] else { panic!("not a result") };
        result.content = vec![ToolResultContent::text("[elided]")];
    };
    assert_eq!(cancelled_after(elide).await, ["cancel 1"]);
}

#[tokio::test]
async fn rigs_memory_carries_reads_within_one_conversation_only() {
    for (second, expected) in [("a", 1), ("b", 0)] {
        let shop = Shop::default();
        let model = script([vec![read(1)], done(), vec![cancel(1)], done()]);
        let agent = builder(&model, &shop.trace()).memory(InMemoryConversationMemory::new()).build();
        agent.prompt("Look.").conversation("a").await.unwrap();
        agent.prompt("Cancel it.").conversation(second).await.unwrap();
        assert_eq!(shop.effects().len(), expected);
    }
}

#[tokio::test]
async fn a_hook_that_shortens_the_history_drops_its_reads() {
    struct Window;

    impl AgentHook for Window {
        async fn on_completion_call(
            &self,
            _: &HookContext,
            call: CompletionCallEvent<'_>,
        ) -> CompletionCallAction {
            let [first, .., last] = call.history else { return CompletionCallAction::Continue };
            let history = Some(vec![first.clone(), last.clone()]);
            CompletionCallAction::Patch(RequestPatch { history, ..RequestPatch::default() })
        }
    }

    let shop = Shop::default();
    let model = script([vec![read(1)], vec![read(2)], vec![cancel(1), cancel(2)], done()]);
    builder(&model, &shop.trace()).add_hook(Window).build().prompt("Go.").await.unwrap();
    assert_eq!(shop.effects(), ["cancel 2"]);
}

#[tokio::test]
async fn a_run_that_ran_out_of_turns_can_be_carried_on() {
    let shop = Shop::default();
    let model = script([vec![read(1)], vec![cancel(1)], done()]);
    let agent = builder(&model, &shop.trace()).build();
    let error = agent.prompt("Go.").max_turns(1).await.unwrap_err();
    let PromptError::MaxTurns { chat_history, prompt, .. } = error else { panic!("{error}") };
    agent.prompt(prompt).history(chat_history).await.unwrap();
    assert_eq!(shop.effects(), ["cancel 1"]);
}

#[tokio::test]
async fn one_run_has_the_trace_at_a_time_and_a_dropped_one_has_read_nothing() {
    let shop = Shop::default();
    let model = script([vec![read(1), call("stall", json!({}))], vec![cancel(1)], done()]);
    let agent = builder(&model, &shop.trace()).build();
    let first = tokio::spawn(agent.prompt("Look.").into_future());
    shop.stalled.notified().await;

    let error = agent.prompt("Cancel it.").await.unwrap_err();
    assert!(error.to_string().contains("already in a run"), "{error}");

    first.abort();
    assert!(first.await.unwrap_err().is_cancelled());
    agent.prompt("Cancel it.").await.unwrap();
    assert!(results(&model)[0].contains("no longer"), "{:?}", results(&model));
    assert!(shop.effects().is_empty());
}
