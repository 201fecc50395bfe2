//! How the cost of a call grows with the ledger, the registry, the result, the turn and the traces.
//!
//! Each line gives the cost of one unit of work on a small and on a large input, and their ratio.
//! A ratio near 1 means that the cost grows no faster than the job.

use std::hint::black_box;
use std::time::{Duration, Instant};

use readfirst::{
    BoxError, Call, Gate, Kind, Memory, Resource, ResourceType, Scope, Tool, ToolCall, Trace, Version, tool,
    tools,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

#[tool(kind = "read", resource = "row:{id}")]
async fn get(id: usize) -> Result<usize, String> {
    Ok(id)
}

#[tool(kind = "write", resource = "row:{id}", requires = "edit")]
async fn put(id: usize) -> Result<usize, String> {
    Ok(id)
}

#[tool(kind = "read", sees = |output, seen| output.iter().for_each(|id| _ = seen.record(row(*id)).value(id)))]
async fn list(from: usize, to: usize) -> Result<Vec<usize>, String> {
    Ok((from..to).collect())
}

#[tool(kind = "read", resource = "row:{id}")]
async fn get_text(id: usize, bytes: usize) -> Result<String, String> {
    Ok(format!("{id:063}\n").repeat(bytes / 64))
}

#[tool(kind = "write", resource = "row:{ids}", requires = "edit", sees = |output, seen| seen.records(output.iter().copied().map(row)))]
async fn put_many(ids: Vec<usize>) -> Result<Vec<usize>, String> {
    let call = Call::current().ok_or("no call")?;
    black_box(call.resources().filter_map(|resource| call.version_of(resource)).count());
    Ok(ids)
}

#[tool(kind = "write", resource = "row:{ids}", requires = "edit")]
async fn put_each(ids: Vec<usize>) -> Result<(), String> {
    for id in ids {
        put(id).await?;
    }
    Ok(())
}

#[tool(kind = "write", resource = "row:{id}", requires = "edit", check = |id, call| call.seen::<Value>(row(*id)).map(drop))]
async fn put_checked(id: usize) -> Result<usize, String> {
    Ok(id)
}

#[tool(kind = "write", needs = "nothing", requires = "edit", check = |call| call.all_seen::<usize>("row").map(drop))]
async fn total() -> Result<(), String> {
    Ok(())
}

struct Unchanging;

impl ResourceType for Unchanging {
    async fn version(&self, _: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        Ok(Some(Version::new(1)))
    }
}

fn row(id: usize) -> Resource {
    Resource::new("row", id)
}

fn editor() -> Scope {
    Scope::new("alice").grant("edit")
}

fn builder(more: Vec<Tool>) -> readfirst::GateBuilder {
    let tools = tools![get, put, list, get_text, put_many, put_each];
    Gate::builder(Memory::new()).tools(tools).tools(more).sandbox()
}

fn open(more: Vec<Tool>) -> Trace {
    builder(more).build().unwrap().trace(editor())
}

fn on(tool: &str, id: usize) -> ToolCall {
    ToolCall::new(tool, format!(r#"{{"id":{id}}}"#))
}

/// A read and a write for each of `count / 2` types.
fn many_tools(count: usize) -> Vec<Tool> {
    let tool = |index: usize| {
        let builder = match index % 2 {
            0 => Tool::builder(format!("get_{index}"), Kind::Read),
            _ => Tool::builder(format!("put_{index}"), Kind::Write).requires("edit"),
        };
        let schema = json!({"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]});
        builder.parameters(schema).resource(&format!("kind{}:{{id}}", index / 2)).handler(async |id| Ok(id))
    };
    (0..count).map(tool).collect()
}

/// Nanoseconds a run, in the best of several batches.
fn time(work: impl FnMut()) -> f64 {
    time_batches(Duration::from_millis(1), 15, work)
}

/// Where one large run is long, the small ones get batches as long, so that noise falls on both alike.
fn time_long(work: impl FnMut()) -> f64 {
    time_batches(Duration::from_millis(150), 3, work)
}

fn time_batches(least: Duration, batches: u32, mut work: impl FnMut()) -> f64 {
    let mut batch = |runs: u32| {
        let started = Instant::now();
        (0..runs).for_each(|_| work());
        started.elapsed()
    };
    let runs = (0..).map(|power| 1 << power).find(|runs| batch(*runs) > least).unwrap();
    (0..batches).map(|_| batch(runs)).min().unwrap().as_nanos() as f64 / f64::from(runs)
}

fn compare<const N: usize>(names: [&str; N], sizes: [usize; 2], measure: impl Fn(usize) -> [f64; N]) {
    let [small, large] = sizes.map(measure);
    for (name, (small, large)) in names.iter().zip(small.iter().zip(large)) {
        let ([few, many], ratio) = (sizes, large / small);
        println!("{name:<46}{small:>11.1} ns at {few:<7}{large:>11.1} ns at {many:<9}{ratio:>7.2}×");
    }
}

struct Bench(Runtime);

impl Bench {
    fn turn(&self, trace: &Trace, calls: impl IntoIterator<Item = ToolCall>) {
        for reply in self.0.block_on(trace.dispatch(calls)) {
            assert!(!reply.is_error(), "{}", reply.text());
        }
    }

    fn call(&self, trace: &Trace, call: &ToolCall) -> f64 {
        time(|| self.turn(trace, [call.clone()]))
    }

    fn filled(&self, trace: Trace, entries: usize) -> Trace {
        for from in (0..entries).step_by(10_000) {
            let range = json!({"from": from, "to": entries.min(from + 10_000)});
            self.turn(&trace, [ToolCall::from_value("list", &range)]);
        }
        trace
    }

    fn entries(&self) {
        let names =
            ["read, by ledger entries", "write, same key", "write, scattered keys", "compaction, per entry"];
        compare(names, [10, 1_000_000], |entries| {
            let (trace, mut id) = (self.filled(open(vec![]), entries), 0);
            let scattered = time(|| {
                id = (id + 7_919) % entries;
                self.turn(&trace, [on("put", id)]);
            });
            let (read, write) = (self.call(&trace, &on("get", 7)), self.call(&trace, &on("put", 7)));
            let forget =
                time(|| trace.forget_calls([self.0.block_on(trace.dispatch([on("get", 7)]))[0].call_id()]));
            [read, write, scattered, forget / entries as f64]
        });
        compare(["snapshot, per entry", "resume, per entry"], [1_000, 100_000], |entries| {
            let trace = self.filled(open(vec![]), entries);
            let snapshot = trace.snapshot();
            let resume = time_long(|| drop(trace.gate().resume(&snapshot, editor()).unwrap()));
            [time_long(|| drop(black_box(trace.snapshot()))), resume].map(|whole| whole / entries as f64)
        });
    }

    fn tools(&self) {
        let names =
            ["build, per tool", "list, per tool", "read, by tools", "refusal with a remedy, by tools"];
        compare(names, [10, 1_000], |count| {
            let (trace, each) = (open(many_tools(count)), count as f64);
            let refused = || self.0.block_on(trace.dispatch([on("put_1", 1)]));
            [
                time(|| drop(open(many_tools(count)))) / each,
                time(|| drop(black_box(trace.tools()))) / each,
                self.call(&trace, &on("get_0", 0)),
                time(|| assert!(refused()[0].refusal().unwrap().remedy().is_some())),
            ]
        });
    }

    fn results(&self) {
        let names = ["result, per kB", "result kept for checks, per kB", "check of that result, per kB"];
        compare(names, [16 << 10, 1 << 20], |bytes| {
            let read = ToolCall::from_value("get_text", &json!({"id": 1, "bytes": bytes}));
            let (plain, checked) = (open(vec![]), open(tools![put_checked]));
            [self.call(&plain, &read), self.call(&checked, &read), self.call(&checked, &on("put_checked", 1))]
                .map(|whole| whole / (bytes >> 10) as f64)
        });
        compare(["check of the oldest result, by results"], [10, 10_000], |results| {
            let trace = open(tools![put_checked]);
            (0..results).for_each(|id| self.turn(&trace, [on("get", id)]));
            [self.call(&trace, &on("put_checked", 0))]
        });
        compare(["check of all values seen, per value"], [1_000, 10_000], |values| {
            let trace = self.filled(open(tools![total]), values);
            [self.call(&trace, &ToolCall::new("total", "{}")) / values as f64]
        });
    }

    fn widths(&self) {
        compare(["turn of reads, per call", "turn of writes, per call"], [10, 1_000], |calls| {
            let trace = open(vec![]);
            ["get", "put"]
                .map(|tool| time(|| self.turn(&trace, (0..calls).map(|id| on(tool, id)))) / calls as f64)
        });
        compare(["wide write, per resource", "nested writes, per resource"], [100, 10_000], |count| {
            let gate = builder(vec![]).resource_type("row", Unchanging).build().unwrap();
            let (trace, ids) =
                (self.filled(gate.trace(editor()), count), json!({"ids": Vec::from_iter(0..count)}));
            ["put_many", "put_each"].map(|tool| {
                time_long(|| self.turn(&trace, [ToolCall::from_value(tool, &ids)])) / count as f64
            })
        });
        compare(["write, by live traces", "trace opened and ended"], [10, 10_000], |count| {
            let gate = builder(vec![]).build().unwrap();
            let traces: Vec<_> = (0..count).map(|_| gate.trace(editor())).collect();
            traces.iter().enumerate().for_each(|(id, trace)| self.turn(trace, [on("get", id)]));
            let mut next = traces.iter().enumerate().cycle();
            let write =
                time(|| next.next().into_iter().for_each(|(id, trace)| self.turn(trace, [on("put", id)])));
            [write, time(|| drop(black_box(gate.trace(editor()))))]
        });
    }
}

fn main() {
    let bench = Bench(tokio::runtime::Builder::new_current_thread().build().unwrap());
    bench.entries();
    bench.tools();
    bench.results();
    bench.widths();
}
