//! Spans and events, as a subscriber gets them. In a process of its own, since it sets the global one.

use std::io::Write;
use std::sync::{Arc, Mutex};

use readfirst::{Gate, Memory, Scope, ToolCall, tool, tools};
use tracing_subscriber::fmt::format::FmtSpan;

#[derive(Clone, Default)]
struct Captured(Arc<Mutex<Vec<u8>>>);

impl Write for Captured {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tool(kind = "read", resource = "note:{id}")]
fn open(id: &str) -> Result<String, String> {
    tracing::info!("inside the body");
    if id == "missing" { Err("no such note".into()) } else { Ok("private result".into()) }
}

#[tool(kind = "write", resource = "note:{id}", requires = "edit")]
async fn save(id: &str, text: &str) -> Result<usize, String> {
    Ok(id.len() + text.len())
}

#[tokio::test]
async fn each_call_has_a_span_and_each_refusal_an_event() {
    let captured = Captured::default();
    let writer = captured.clone();
    tracing_subscriber::fmt()
        .without_time()
        .with_ansi(false)
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(move || writer.clone())
        .init();
    let gate = Gate::builder(Memory::new()).tools(tools![open, save]).sandbox().build().unwrap();
    let trace = gate.trace(Scope::new("alice").grant("edit"));
    let calls = [
        ToolCall::new("save", r#"{"id":"a","text":"private argument"}"#).with_id("call_1"),
        ToolCall::new("open", r#"{"id":"a"}"#),
        ToolCall::new("open", r#"{"id":"missing"}"#),
        ToolCall::new("evil\n\u{1b}[2J", "{}"),
    ];
    let _ = trace.dispatch(calls).await;

    let log = String::from_utf8(captured.0.lock().unwrap().clone()).unwrap();
    let logged = |parts: &[&str]| log.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    let span = [
        "otel.name=execute_tool save",
        r#"gen_ai.operation.name="execute_tool""#,
        r#"gen_ai.tool.name="save""#,
    ];
    assert!(
        logged(
            &[&span[..], &[r#"gen_ai.tool.call.id="call_1""#, r#"error.type="not_read""#, "close"]].concat()
        ),
        "{log}"
    );
    assert!(logged(&["WARN", r#"readfirst.refusal="not_read""#, "execute_tool save"]), "{log}");
    assert!(logged(&["WARN", r#"readfirst.refusal="unknown_tool""#]), "{log}");
    assert!(logged(&["execute_tool open", "inside the body"]), "{log}");
    assert!(logged(&["execute_tool open", r#"readfirst.status="succeeded""#, "close"]), "{log}");
    assert!(logged(&["execute_tool open", r#"error.type="tool_error""#, "close"]), "{log}");
    assert!(!log.contains("private") && !log.contains('\u{1b}'), "{log}");
}
