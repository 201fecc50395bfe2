//! A notebook whose edits can be counted.

use std::sync::{Arc, Mutex};

use readfirst::audit::{Query, Row};
use readfirst::{Gate, GateBuilder, GateError, Reply, Scope, ToolCall, Trace, tool, tools};
use serde_json::Value;

#[derive(Default)]
pub struct Notes(Mutex<Vec<String>>);

impl Notes {
    pub fn add(&self, edit: &str) {
        self.0.lock().unwrap().push(edit.into());
    }

    pub fn edits(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

/// Read a note.
#[tool(kind = "read", resource = "note:{id}")]
async fn read(#[state] notes: &Notes, id: u32) -> Result<String, GateError> {
    Ok(format!("note {id}: {:?}", notes.edits().last()))
}

/// Edit a note.
#[tool(
    kind = "write", resource = "note:{id}", requires = "edit",
    check = |text| if text.is_empty() { Err("a note is never empty".into()) } else { Ok(()) },
    confirm = |text| text == "drastic",
    preview = async |notes, id, text| {
        assert!(text != "unpreviewable");
        format!("edit {} makes note {id} {text}", notes.edits().len() + 1)
    },
)]
pub async fn edit(#[state] notes: &Notes, id: u32, text: &str) -> Result<u32, GateError> {
    notes.add(text);
    Ok(id)
}

/// Append to a note.
#[tool(kind = "write", resource = "note:{id}", requires = "edit")]
async fn append(#[state] notes: &Notes, id: u32, text: &str) -> Result<u32, GateError> {
    notes.add(text);
    Ok(id)
}

pub fn open(gate: GateBuilder) -> (Trace, Arc<Notes>) {
    let notes = Arc::new(Notes::default());
    let gate = gate.tools(tools![read, edit, append]).state(notes.clone()).build().unwrap();
    (editor(&gate), notes)
}

pub fn editor(gate: &Gate) -> Trace {
    gate.trace(Scope::new("alice").grant("edit"))
}

pub async fn call(trace: &Trace, tool: &str, arguments: Value) -> Reply {
    trace.dispatch([ToolCall::from_value(tool, &arguments)]).await.remove(0)
}

pub fn code(reply: &Reply) -> &'static str {
    reply.refusal().map_or(if reply.is_error() { "failed" } else { "ran" }, GateError::code)
}

pub async fn look(trace: &Trace) {
    assert_eq!(code(&call(trace, "read", serde_json::json!({"id": 1})).await), "ran");
}

pub async fn write(trace: &Trace, tool: &str, text: &str) -> Reply {
    call(trace, tool, serde_json::json!({"id": 1, "text": text})).await
}

pub async fn row(trace: &Trace, reply: &Reply) -> Row {
    trace.gate().audit(Query::new().id(reply.call_id())).await.unwrap().remove(0)
}
