//! What one call costs: direct and dispatched, read and write, by argument size and ledger size.
//! Each is shown beside plain serde, which turns the same JSON text into JSON text with no gate.

use std::hint::black_box;
use std::time::Instant;

use readfirst::{Gate, GateError, Memory, Resource, Scope, ToolCall, tool, tools};

#[tool(kind = "read", resource = "row:{id}")]
async fn view(id: u64, note: &str) -> Result<(u64, usize), GateError> {
    Ok((id, note.len()))
}

#[tool(kind = "write", resource = "row:{id}", requires = "annotate")]
async fn annotate(id: u64, note: &str) -> Result<(u64, usize), GateError> {
    Ok((id, note.len()))
}

#[derive(serde::Deserialize)]
struct Arguments {
    id: u64,
    note: String,
}

/// The median of several rounds, in nanoseconds a call.
async fn time(calls: u32, mut call: impl AsyncFnMut()) -> f64 {
    let mut rounds = Vec::new();
    for _ in 0..15 {
        let started = Instant::now();
        for _ in 0..calls {
            call().await;
        }
        rounds.push(started.elapsed());
    }
    rounds.sort();
    rounds[rounds.len() / 2].as_secs_f64() * 1e9 / f64::from(calls)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    println!("{:<18} {:>8} {:>8} {:>9} {:>14}", "call", "bytes", "entries", "ns", "÷ plain serde");
    for (bytes, calls) in [(5, 10_000), (100_000, 100)] {
        let note = "x".repeat(bytes);
        let json = serde_json::json!({"id": 1, "note": note}).to_string();
        let plain = time(calls, async || {
            let Arguments { id, note } = serde_json::from_str(black_box(&json)).unwrap();
            black_box(serde_json::to_string(&(id, note.len())).unwrap());
        });
        let plain = plain.await;
        for entries in [10, 100_000] {
            let gate = Gate::builder(Memory::new()).tools(tools![view, annotate]).sandbox().build()?;
            let trace = gate.trace(Scope::new("alice").grant("annotate"));
            trace.observe_with(|seen| seen.records((0..entries).map(|id| Resource::new("row", id)))).await?;
            let dispatch = async |tool| {
                assert!(!trace.dispatch([ToolCall::new(tool, json.as_str())]).await[0].is_error())
            };
            let times = [
                ("direct read", time(calls, async || _ = trace.run(view(1, &note)).await.unwrap()).await),
                (
                    "direct write",
                    time(calls, async || _ = trace.run(annotate(1, &note)).await.unwrap()).await,
                ),
                ("dispatched read", time(calls, async || dispatch("view").await).await),
                ("dispatched write", time(calls, async || dispatch("annotate").await).await),
            ];
            for (call, nanos) in times {
                println!("{call:<18} {bytes:>8} {entries:>8} {nanos:>9.0} {:>14.1}", nanos / plain);
            }
        }
    }
    Ok(())
}
