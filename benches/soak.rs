//! Ten million calls over a million short traces, with outside changes, cancellations and panics.
//!
//! It fails on a lost update, a lock left held, or memory that grows. Linux only, for its reading
//! of memory. Give a number to run that many traces instead: `cargo bench --bench soak -- 100000`.

use std::future::poll_fn;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::task::Poll;
use std::time::{Duration, Instant};

use readfirst::audit::Finding;
use readfirst::{
    BoxError, Gate, GateError, Memory, ResourceType, Scope, ToolCall, Trace, Version, tool, tools,
};
use tokio::task::yield_now;

const COUNTERS: usize = 32;
const WORKERS: u64 = 16;
const ROUNDS: u64 = 10;
const CALLS_A_TRACE: u64 = 10;

struct Counter {
    /// Overwritten with what the model saw plus one, so only the gate keeps it right.
    value: AtomicU64,
    /// How many increments it should show.
    increments: AtomicU64,
    /// Keeps an outside change out of the window between the gate's check and the write.
    outside: tokio::sync::RwLock<()>,
}

static BANK: [Counter; COUNTERS] = [const {
    Counter {
        value: AtomicU64::new(0),
        increments: AtomicU64::new(0),
        outside: tokio::sync::RwLock::const_new(()),
    }
}; COUNTERS];

static CANCELLED: AtomicU64 = AtomicU64::new(0);
static PANICKED: AtomicU64 = AtomicU64::new(0);
static OUTSIDE: AtomicU64 = AtomicU64::new(0);

struct Counters;

/// Odd counters have no version, and rely on the store's sequence alone.
impl ResourceType for Counters {
    async fn version(&self, id: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        let id: usize = id.parse()?;
        Ok(id.is_multiple_of(2).then(|| Version::new(BANK[id].value.load(SeqCst))))
    }
}

#[tool(kind = "read", resource = "counter:{id}")]
async fn get(id: usize) -> Result<u64, GateError> {
    let value = BANK[id].value.load(SeqCst);
    yield_now().await;
    Ok(value)
}

#[tool(kind = "write", resource = "counter:{id}", requires = "count")]
async fn set(id: usize, value: u64, panics: bool) -> Result<(), GateError> {
    yield_now().await;
    BANK[id].value.store(value, SeqCst);
    BANK[id].increments.fetch_add(1, SeqCst);
    if panics {
        PANICKED.fetch_add(1, SeqCst);
        std::panic::resume_unwind(Box::new(()));
    }
    yield_now().await;
    Ok(())
}

/// Leaves a mark on a resource that is never used again.
#[tool(kind = "write", resource = "note:{id}", needs = "nothing", requires = "count")]
async fn note(id: u64) -> Result<u64, GateError> {
    Ok(id)
}

/// The output of `work`, unless it is dropped first, at its `patience`th await.
async fn impatiently<F: Future>(mut patience: u64, work: F) -> Option<F::Output> {
    let mut work = pin!(work);
    poll_fn(|cx| match work.as_mut().poll(cx) {
        Poll::Pending if patience <= 1 => {
            CANCELLED.fetch_add(1, SeqCst);
            Poll::Ready(None)
        }
        poll => {
            patience -= 1;
            poll.map(Some)
        }
    })
    .await
}

async fn say(trace: &Trace, tool: &str, arguments: String) -> readfirst::Reply {
    trace.dispatch([ToolCall::new(tool, arguments)]).await.remove(0)
}

/// Three rounds of read, note and write, and a write that was never grounded.
async fn converse(gate: &Gate, number: u64) {
    let trace = gate.trace(Scope::new("alice").grant("count"));
    for round in 0..3 {
        let dice =
            |sides: u64| BuildHasherDefault::<DefaultHasher>::new().hash_one((number, round, sides)) % sides;
        let patience = |odds: u64| if dice(odds) == 0 { 1 + dice(odds + 1) % 2 } else { u64::MAX };
        let id = dice(COUNTERS as u64) as usize;
        let read = impatiently(patience(41), say(&trace, "get", format!(r#"{{"id":{id}}}"#))).await;
        assert!(!say(&trace, "note", format!(r#"{{"id":{}}}"#, 3 * number + round)).await.is_error());
        if dice(17) == 0
            && id.is_multiple_of(2)
            && let Ok(_alone) = BANK[id].outside.try_write()
        {
            for count in [&BANK[id].value, &BANK[id].increments, &OUTSIDE] {
                count.fetch_add(1, SeqCst);
            }
        }
        let Some(read) = read else {
            // What was read in an earlier round must not vouch for this made-up value.
            trace.forget(format!("counter:{id}")).await.unwrap();
            assert!(trace.run(set(id, 0, false)).await.is_err());
            continue;
        };
        let (value, panics) = (read.text().parse::<u64>().unwrap() + 1, dice(499) == 0);
        let _no_outside_change = BANK[id].outside.read().await;
        let arguments = format!(r#"{{"id":{id},"value":{value},"panics":{panics}}}"#);
        // A cancelled dispatch runs on, past the guard above, so only where nothing changes outside.
        let dispatch_patience = if id.is_multiple_of(2) { u64::MAX } else { patience(43) };
        let ending = match dice(3) {
            0 => impatiently(patience(101), async { trace.run(set(id, value, false)).await.err() }).await,
            _ => {
                impatiently(dispatch_patience, async {
                    say(&trace, "set", arguments).await.refusal().cloned()
                })
                .await
            }
        };
        match ending.flatten() {
            None | Some(GateError::StaleRead { .. } | GateError::Duplicate { .. }) => {}
            // To say that it happened is always safe: it only makes reads stale.
            Some(GateError::OutcomeUnknown { call, .. }) => {
                _ = gate.settle(call, happened(), "operator").await
            }
            Some(other) => panic!("{other}"),
        }
    }
    assert!(trace.child(trace.scope().clone()).run(set(0, 0, false)).await.is_err());
}

fn happened() -> Finding {
    Finding::Happened(().into())
}

/// With nothing running, every counter must be right and writable at once.
async fn inspect(gate: &Gate) {
    gate.shutdown().await.unwrap();
    for row in gate.unsettled().await.unwrap() {
        gate.settle(row.id, happened(), "operator").await.unwrap();
    }
    let trace = gate.trace(Scope::new("auditor").grant("count"));
    for (id, counter) in BANK.iter().enumerate() {
        let value = trace.run(get(id)).await.unwrap();
        assert_eq!(value, counter.increments.load(SeqCst), "counter {id} has lost an update");
        trace.run(set(id, value + 1, false)).await.expect("a lock or a hold was left behind");
    }
}

fn resident_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this benchmark needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

#[tokio::main(worker_threads = 2)]
async fn main() {
    let traces = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1_000_000_u64);
    let gate = Gate::builder(Memory::new()).tools(tools![get, set, note]).resource_type("counter", Counters);
    let gate = gate.lock_wait(Duration::from_secs(30)).sandbox().build().unwrap();
    let (started, share, mut resident) = (Instant::now(), traces / ROUNDS / WORKERS, Vec::new());
    for round in 0..ROUNDS {
        let mut workers = tokio::task::JoinSet::new();
        for first in (0..WORKERS).map(|worker| (round * WORKERS + worker) * share) {
            let gate = gate.clone();
            workers.spawn(async move {
                for number in first..first + share {
                    converse(&gate, number).await;
                }
            });
        }
        workers.join_all().await;
        inspect(&gate).await;
        resident.push(resident_megabytes());
        println!("{:>9} traces {:>7.1} MB", (round + 1) * WORKERS * share, resident[round as usize]);
    }
    let total = gate.stats().total();
    let [cancelled, panicked, outside] = [&CANCELLED, &PANICKED, &OUTSIDE].map(|count| count.load(SeqCst));
    let updates: u64 = BANK.iter().map(|counter| counter.value.load(SeqCst)).sum();
    println!("{} calls in {:.0?}, {} refused", total.calls, started.elapsed(), total.refused());
    println!(
        "{updates} updates and none lost; {cancelled} cancelled, {panicked} panics, {outside} outside changes"
    );
    assert!(total.calls >= ROUNDS * WORKERS * share * CALLS_A_TRACE);
    // The store's own bounds take about 300,000 traces to reach.
    let growth = resident[resident.len() - 1] / resident[resident.len() / 2 - 1];
    println!("memory at the end is {growth:.2}× that at halfway");
    assert!(growth < 1.1 || traces < 1_000_000, "memory grows");
}
