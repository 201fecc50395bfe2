//! One turn of rig's agent loop, with a tool behind the gate and with the same tool as rig's own.
//!
//! The model is scripted and the tools do next to nothing, so this is the gate's worst case.

use std::hint::black_box;
use std::time::{Duration, Instant};

use readfirst::{Gate, Memory, Scope, ToolCall, tool, tools};
use readfirst_rig::GatedTools;
use rig_agent::tool::{DynamicTool, ToolExecutionError, ToolOutput};
use rig_agent::{Agent, AgentBuilder};
use rig_core::message::ToolName;
use rig_core::test_utils::{MockCompletionModel, MockTurn};
use serde_json::{Value, json};

const ROUNDS: usize = 2_000;

fn order(id: &str) -> Value {
    json!({"id": black_box(id), "status": "pending", "cents": 1_250, "lines": ["kettle", "mug"]})
}

/// Fetch an order.
#[tool(kind = "read", resource = "order:{id}")]
async fn get_order(id: &str) -> anyhow::Result<Value> {
    Ok(order(id))
}

/// Cancel an order.
#[tool(kind = "write", resource = "order:{id}", requires = "orders")]
async fn cancel_order(id: &str) -> anyhow::Result<Value> {
    Ok(order(id))
}

/// A model that reads and then cancels each of `orders` orders, a call to a message.
fn model(orders: usize) -> AgentBuilder {
    let calls = (0..orders).flat_map(|id| {
        ["get_order", "cancel_order"]
            .map(|name| MockTurn::tool_call(format!("{name}_{id}"), name, json!({"id": id.to_string()})))
    });
    let model = MockCompletionModel::from_turns(calls.chain([MockTurn::text("Done.")]));
    AgentBuilder::new(model).default_max_turns(2 * orders + 1)
}

fn ungated(gate: &Gate, orders: usize) -> Agent {
    let tools = gate.tools().map(|spec| {
        let name = ToolName::new(&spec.name).unwrap();
        DynamicTool::new(name, &spec.description, spec.parameters.clone(), |arguments| {
            Box::pin(async move {
                let id = arguments["id"].as_str().ok_or_else(|| ToolExecutionError::invalid_args("no id"))?;
                Ok(ToolOutput::text(order(id).to_string()))
            })
        })
    });
    model(orders).dynamic_tools(tools.collect()).build()
}

/// rig's own tools on `Trace::dispatch`, which tells the gate's cost from the adapter's.
fn no_adapter(gate: &Gate, orders: usize) -> Agent {
    let trace = gate.trace(Scope::new("alice").grant("orders"));
    let tools = trace.tools().into_iter().map(|spec| {
        let (name, trace) = (ToolName::new(&spec.name).unwrap(), trace.clone());
        DynamicTool::new(name, spec.description, spec.parameters, move |arguments| {
            let replies = trace.dispatch([ToolCall::from_value(&spec.name, &arguments)]);
            Box::pin(async move { Ok(ToolOutput::text(replies.await.remove(0).into_text())) })
        })
    });
    model(orders).dynamic_tools(tools.collect()).build()
}

fn gated(gate: &Gate, orders: usize) -> Agent {
    model(orders).gated_tools(&gate.trace(Scope::new("alice").grant("orders"))).build()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let gate = Gate::builder(Memory::new()).tools(tools![get_order, cancel_order]).sandbox().build()?;
    println!("calls a run   ungated turn   no adapter    gated");
    let mut made = 0;
    for orders in [1, 5, 20] {
        let mut times = [const { Vec::new() }; 3];
        for _ in 0..ROUNDS / orders {
            for (build, times) in [ungated, no_adapter, gated].iter().zip(&mut times) {
                let agent = build(&gate, orders);
                let start = Instant::now();
                agent.prompt("Cancel my orders.").await?;
                times.push(start.elapsed() / (2 * orders as u32 + 1));
            }
            made += 4 * orders as u64;
        }
        let [plain, alone, behind] = times.map(median);
        let [alone, behind] = [alone, behind].map(|time| time.div_duration_f64(plain));
        println!("{:>11} {plain:>14.1?} {alone:>11.3}x {behind:>7.3}x", 2 * orders);
    }
    let total = gate.stats().total();
    assert_eq!((total.calls, total.refused()), (made, 0));
    Ok(())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
