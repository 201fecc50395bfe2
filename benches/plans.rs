//! Proposing and applying plans of 1 and 1,000 steps, and listing among 100,000 plans.
//!
//! `cargo bench --bench plans` measures Memory and SQLite. Under `.ci/with-postgres` it measures
//! PostgreSQL too.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use readfirst::plan::{PlanQuery, PlanStatus, REVIEW};
use readfirst::store::Store;
use readfirst::{Gate, Id, Memory, Scope, ToolCall, Trace, tool, tools};
use readfirst_postgres::Postgres;
use readfirst_sqlite::Sqlite;
use serde_json::json;
use tokio::task::JoinSet;

/// Fetch an order.
#[tool(kind = "read", resource = "order:{id}")]
async fn get_order(id: usize) -> Result<usize> {
    Ok(id)
}

/// Cancel an order.
#[tool(kind = "write", resource = "order:{id}", requires = "cancel")]
async fn cancel_order(id: usize) -> Result<usize> {
    Ok(id)
}

fn bob() -> Scope {
    Scope::new("bob").grant(REVIEW).grant("cancel")
}

async fn call_each(trace: &Trace, tool: &str, count: usize) -> Result<()> {
    let replies = trace.dispatch((0..count).map(|id| ToolCall::from_value(tool, &json!({"id": id})))).await;
    ensure!(replies.iter().all(|reply| !reply.is_error()), "{tool} was refused");
    Ok(())
}

async fn having_read(gate: &Gate, scope: Scope, count: usize) -> Result<Trace> {
    let trace = gate.trace(scope);
    call_each(&trace, "get_order", count).await?;
    gate.shutdown().await?;
    Ok(trace)
}

fn plan(steps: usize) -> String {
    let step =
        |id| json!({"tool": "cancel_order", "arguments": {"id": id}, "rationale": "It is a duplicate."});
    json!({"subject": "Cancel duplicates", "steps": (0..steps).map(step).collect::<Vec<_>>()}).to_string()
}

async fn timed<T, E>(times: &mut Vec<Duration>, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let start = Instant::now();
    let output = work.await;
    times.push(start.elapsed());
    output
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

async fn propose_and_apply(gate: &Gate, steps: usize, rounds: usize) -> Result<()> {
    let ([mut direct, mut propose, mut apply], text) = ([const { Vec::new() }; 3], plan(steps));
    for _ in 0..rounds {
        let trace = having_read(gate, bob(), steps).await?;
        timed(&mut direct, call_each(&trace, "cancel_order", steps)).await?;
        let planner = having_read(gate, Scope::new("alice").read_only(), steps).await?;
        let id = timed(&mut propose, planner.propose(&text)).await?.id;
        gate.approve(&bob(), id).await?;
        timed(&mut apply, gate.apply(&bob(), id)).await?;
    }
    let [direct, propose, apply] = [direct, propose, apply].map(median);
    println!(
        "  {steps:>4} steps: propose {propose:.1?} ({:.1}x), apply {apply:.1?} ({:.1}x); the same calls dispatched {direct:.1?}",
        propose.div_duration_f64(direct),
        apply.div_duration_f64(direct),
    );
    Ok(())
}

async fn add_plans(gate: &Gate, count: usize) -> Result<()> {
    const PLANNERS: usize = 100;
    let trace = having_read(gate, Scope::new("alice").read_only(), 1).await?;
    let planner = |trace: Trace| async move {
        for _ in 0..count / PLANNERS {
            trace.propose(&plan(1)).await?;
        }
        Ok(())
    };
    (0..PLANNERS)
        .map(|_| planner(trace.clone()))
        .collect::<JoinSet<_>>()
        .join_all()
        .await
        .into_iter()
        .collect()
}

const LOOKUPS: [&str; 5] = [
    "a reviewer's page of 100 pending plans",
    "the one approved plan",
    "a review of the oldest plan",
    "a user's one plan, by proposer",
    "the same, with no filter",
];

async fn look_up(gate: &Gate, oldest: Id) -> Result<[Duration; 5]> {
    let [mut page, mut rare, mut one, mut own, mut all] = [const { Vec::new() }; 5];
    let (bob, carol) = (bob(), Scope::new("carol"));
    for round in 0..21 {
        let with = |status| gate.plans(&bob, PlanQuery::new().status(status));
        ensure!(timed(&mut page, with(PlanStatus::Proposed)).await?.len() == 100);
        ensure!(timed(&mut rare, with(PlanStatus::Approved)).await?.len() == 1);
        timed(&mut one, gate.review(&bob, oldest)).await?;
        ensure!(timed(&mut own, gate.plans(&carol, PlanQuery::new().proposer("carol"))).await?.len() == 1);
        if round < 3 {
            ensure!(timed(&mut all, gate.plans(&carol, PlanQuery::new())).await?.len() == 1);
        }
    }
    Ok([page, rare, one, own, all].map(median))
}

async fn measure(name: &str, store: impl Store) -> Result<()> {
    println!("{name}");
    let gate = Gate::builder(store).tools(tools![get_order, cancel_order]).sandbox().build()?;
    propose_and_apply(&gate, 1, 101).await?;
    propose_and_apply(&gate, 1000, 3).await?;
    gate.prune(std::time::SystemTime::now()).await?;

    let oldest = having_read(&gate, Scope::new("carol"), 1).await?.propose(&plan(1)).await?.id;
    gate.approve(&bob(), oldest).await?;
    add_plans(&gate, 1000).await?;
    let few = look_up(&gate, oldest).await?;
    add_plans(&gate, 99_000).await?;
    for ((what, few), many) in LOOKUPS.iter().zip(few).zip(look_up(&gate, oldest).await?) {
        println!(
            "  among 100,000, {what}: {many:.1?} ({:.1}x its time among 1,000)",
            many.div_duration_f64(few)
        );
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    measure("Memory", Memory::with_capacity(4 << 30)).await?;
    let folder = tempfile::tempdir()?;
    measure("SQLite", Sqlite::open(folder.path().join("audit.db"))?).await?;
    match std::env::var("READFIRST_POSTGRES_URL") {
        Ok(url) => {
            measure(
                "PostgreSQL",
                Postgres::options().schema(format!("bench_{}", Id::mint())).connect(&url).await?,
            )
            .await?
        }
        Err(_) => println!("PostgreSQL was not measured: run this under .ci/with-postgres"),
    }
    Ok(())
}
