//! readfirst, on the `Memory` store with default settings.

use std::hint::black_box;
use std::time::Instant;

use readfirst::{Gate, GateError, Memory, Resource, Scope, ToolCall, Trace, tool, tools};

use crate::{ARGUMENTS, Contestant, RESULT, Receipt, contestant, work};

#[tool(kind = "read", resource = "row:{table}/{id}")]
async fn view(table: &str, id: u64, note: &str) -> Result<Receipt, GateError> {
    Ok(work(table, id, note))
}

#[tool(kind = "write", resource = "row:{table}/{id}", requires = "annotate")]
async fn annotate(table: &str, id: u64, note: &str) -> Result<Receipt, GateError> {
    Ok(work(table, id, note))
}

fn gate() -> Gate {
    Gate::builder(Memory::new()).tools(tools![view, annotate]).build().unwrap()
}

/// A trace that has seen `entries` rows, from row 42 on.
fn trace(gate: &Gate, entries: u64) -> Trace {
    let trace = gate.trace(Scope::new("alice").grant("annotate"));
    let rows = (42..42 + entries).map(|id| Resource::new("row", format_args!("users/{id}")));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(trace.observe_with(|seen| seen.records(rows))).unwrap();
    trace
}

pub fn dispatched(tool: &'static str, entries: u64) -> Contestant {
    let trace = trace(&gate(), entries);
    contestant(async move || {
        let replies = trace.dispatch([ToolCall::new(black_box(tool), black_box(ARGUMENTS))]).await;
        assert_eq!(replies[0].text(), RESULT);
    })
}

pub fn direct(entries: u64) -> Contestant {
    let trace = trace(&gate(), entries);
    contestant(async move || {
        let receipt = trace.run(annotate(black_box("users"), black_box(42), black_box("hello"))).await;
        assert_eq!(receipt.unwrap().length, 10);
    })
}

/// Shares the calls among threads, each with its own trace and row, on one gate.
pub fn threads(count: u32) -> Contestant {
    let gate = gate();
    let traces: Vec<_> = (0..count).map(|_| trace(&gate, 10)).collect();
    Box::new(move |calls| {
        let started = Instant::now();
        std::thread::scope(|threads| {
            for (index, trace) in traces.iter().cloned().enumerate() {
                let arguments = ARGUMENTS.replace("42", &(42 + index).to_string());
                let write = async move || {
                    assert!(
                        !trace.dispatch([ToolCall::new("annotate", arguments.as_str())]).await[0].is_error()
                    );
                };
                threads.spawn(move || contestant(write)(calls / count));
            }
        });
        started.elapsed()
    })
}
