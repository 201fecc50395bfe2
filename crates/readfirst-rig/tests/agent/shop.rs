use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use readfirst::{Gate, GateBuilder, Memory, Scope, Trace, tool, tools};
use readfirst_rig::GatedTools;
use rig_agent::AgentBuilder;
use rig_agent::agent::WithBuilderTools;
use rig_core::message::{AssistantContent, Message, ToolName, ToolResultContent, UserContent};
use rig_core::test_utils::{MockCompletionModel, MockTurn};
use serde_json::{Value, json};
use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct Shop {
    effects: Arc<Mutex<Vec<String>>>,
    pub stalled: Arc<Notify>,
}

impl Shop {
    pub fn effects(&self) -> Vec<String> {
        self.effects.lock().unwrap().clone()
    }

    pub fn builder(&self) -> GateBuilder {
        let tools = tools![get_order, cancel_order, add_note, send_receipt, stall];
        Gate::builder(Memory::new()).tools(tools).state(self.clone()).sandbox()
    }

    pub fn trace(&self) -> Trace {
        self.builder().build().unwrap().trace(alice())
    }

    fn record(&self, effect: String) -> anyhow::Result<()> {
        self.effects.lock().unwrap().push(effect);
        Ok(())
    }
}

/// Fetch an order.
#[tool(kind = "read", resource = "order:{id}")]
async fn get_order(id: u32) -> anyhow::Result<String> {
    anyhow::ensure!(id != 0, "there is no order 0");
    Ok("pending".into())
}

/// Cancel an order.
#[tool(kind = "write", resource = "order:{id}", requires = "orders")]
async fn cancel_order(#[state] shop: &Shop, id: u32) -> anyhow::Result<()> {
    shop.record(format!("cancel {id}"))
}

/// Add a note to an order. A longer one takes longer.
#[tool(kind = "write", resource = "order:{id}", requires = "orders")]
async fn add_note(#[state] shop: &Shop, id: u32, note: &str) -> anyhow::Result<()> {
    for _ in 0..note.len() {
        tokio::task::yield_now().await;
    }
    shop.record(format!("{id}: {note}"))
}

/// Send a receipt.
#[tool(kind = "write", needs = "nothing", requires = "orders")]
async fn send_receipt(#[state] shop: &Shop, #[cited] to: &str) -> anyhow::Result<()> {
    shop.record(format!("receipt to {to}"))
}

/// Never answers.
#[tool(kind = "read")]
async fn stall(#[state] shop: &Shop) -> anyhow::Result<()> {
    shop.stalled.notify_one();
    std::future::pending().await
}

pub fn alice() -> Scope {
    Scope::new("alice").grant("orders")
}

pub fn call(name: &str, arguments: Value) -> AssistantContent {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let id = format!("call_{}", NEXT.fetch_add(1, Ordering::Relaxed));
    AssistantContent::tool_call(id, ToolName::new(name).unwrap(), arguments)
}

pub fn read(id: u32) -> AssistantContent {
    call("get_order", json!({"id": id}))
}

pub fn cancel(id: u32) -> AssistantContent {
    call("cancel_order", json!({"id": id}))
}

pub fn done() -> Vec<AssistantContent> {
    vec![AssistantContent::text("Done.")]
}

pub fn script(messages: impl IntoIterator<Item = Vec<AssistantContent>>) -> MockCompletionModel {
    MockCompletionModel::from_turns(messages.into_iter().map(MockTurn::from_contents))
}

pub fn builder(model: &MockCompletionModel, trace: &Trace) -> AgentBuilder<WithBuilderTools> {
    AgentBuilder::new(model.clone()).gated_tools(trace).default_max_turns(10)
}

/// The tool results in the last request that the model was sent, with `!` before each error.
pub fn results(model: &MockCompletionModel) -> Vec<String> {
    let mut results = Vec::new();
    for message in model.requests().pop().unwrap().chat_history {
        let Message::User { content } = message else { continue };
        for part in content {
            if let UserContent::ToolResult(result) = part
                && let [ToolResultContent::Text(text)] = &result.content[..]
            {
                results.push(format!("{}{}", if result.is_error { "!" } else { "" }, text.text));
            }
        }
    }
    results
}

pub fn refusals(trace: &Trace, code: &str) -> u64 {
    trace.gate().stats().total().refusals.get(code).copied().unwrap_or_default()
}
