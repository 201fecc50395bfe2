//! The agent loop of docs/providers.md, with async-openai's types on both sides of it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use async_openai::types::chat::{
    ChatCompletionRequestMessage, ChatCompletionTools, CreateChatCompletionRequest,
    CreateChatCompletionResponse,
};
use readfirst::provider::Format;
use readfirst::{Gate, Memory, Scope, Trace, tool, tools};
use serde_json::{Value, from_value, json, to_value};

static CANCELLED: AtomicU32 = AtomicU32::new(0);

/// Fetch an order.
#[tool(kind = "read", resource = "order:{id}")]
async fn get_order(id: u32) -> anyhow::Result<String> {
    Ok(format!("order {id} is pending"))
}

/// Cancel an order.
#[tool(kind = "write", resource = "order:{id}", requires = "orders")]
async fn cancel_order(id: u32) -> anyhow::Result<()> {
    CANCELLED.fetch_add(id, Ordering::SeqCst);
    Ok(())
}

async fn ask(
    trace: &Trace,
    mut request: CreateChatCompletionRequest,
    create: impl AsyncFn(CreateChatCompletionRequest) -> anyhow::Result<CreateChatCompletionResponse>,
) -> anyhow::Result<String> {
    let format = Format::OpenAiChatStrict;
    request.tools = from_value(format.tools(&trace.tools())?)?;
    loop {
        let answer = format.answer(&to_value(create(request.clone()).await?)?)?;
        if answer.calls.is_empty() {
            return Ok(answer.text);
        }
        let results = format.results(&trace.dispatch(answer.calls).await);
        for message in answer.messages.into_iter().chain(results) {
            request.messages.push(from_value(message)?);
        }
    }
}

fn calls(name: &str) -> Value {
    let function = json!({"name": name, "arguments": r#"{"id":42}"#});
    json!({"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]})
}

#[tokio::test]
async fn the_loop_runs_on_async_openais_types() {
    let gate = Gate::builder(Memory::new()).tools(tools![get_order, cancel_order]).sandbox().build().unwrap();
    let script = [
        calls("cancel_order"),
        calls("get_order"),
        calls("cancel_order"),
        json!({"role": "assistant", "content": "Cancelled."}),
    ];
    let requests = Mutex::new(Vec::new());
    let create = async |request| {
        let mut requests = requests.lock().unwrap();
        let choice = json!({"index": 0, "message": script[requests.len()]});
        requests.push(request);
        Ok(from_value(
            json!({"id": "1", "object": "chat.completion", "created": 0, "model": "scripted", "choices": [choice]}),
        )?)
    };
    let trace = gate.trace(Scope::new("alice").grant("orders"));
    assert_eq!(ask(&trace, CreateChatCompletionRequest::default(), create).await.unwrap(), "Cancelled.");
    assert_eq!(CANCELLED.load(Ordering::SeqCst), 42);

    let last = requests.into_inner().unwrap().pop().unwrap();
    let Some([ChatCompletionTools::Function(tool), _]) = last.tools.as_deref() else { panic!("{last:?}") };
    assert_eq!((&*tool.function.name, tool.function.strict), ("get_order", Some(true)));
    let [ChatCompletionRequestMessage::Assistant(_), ChatCompletionRequestMessage::Tool(refusal), ..] =
        &last.messages[..]
    else {
        panic!("{last:?}")
    };
    assert_eq!(refusal.tool_call_id, "cancel_order");
    assert!(json!(refusal.content).as_str().unwrap().starts_with("Refused: order:42 has not been read."));
}
