//! Shorthand for playing the model, and for polling by hand.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::process::Command;
use std::task::{Context, Poll, Waker};

use proptest::test_runner::{Config, RngSeed};
use readfirst::audit::{Query, Row};
use readfirst::{GateError, Reply, ToolCall, Trace};
use serde_json::{Value, json};

pub fn call(tool: &str, arguments: Value) -> ToolCall {
    ToolCall::from_value(tool, &arguments)
}

/// One turn of one call.
pub async fn one(trace: &Trace, call: ToolCall) -> Reply {
    trace.dispatch([call]).await.remove(0)
}

/// The refusal's code, or `error` for the tool's own, or `ok`.
pub fn verdict(reply: &Reply) -> &'static str {
    reply.refusal().map_or(if reply.is_error() { "error" } else { "ok" }, GateError::code)
}

pub async fn code(trace: &Trace, call: ToolCall) -> &'static str {
    verdict(&one(trace, call).await)
}

/// The verdicts of one turn.
pub async fn codes(trace: &Trace, calls: impl IntoIterator<Item = ToolCall>) -> Vec<&'static str> {
    trace.dispatch(calls).await.iter().map(verdict).collect()
}

/// Makes each call in a turn of its own. All must succeed.
pub async fn play(trace: &Trace, calls: impl IntoIterator<Item = ToolCall>) {
    for call in calls {
        let reply = one(trace, call.clone()).await;
        assert!(!reply.is_error(), "{call}: {}", reply.text());
    }
}

/// Makes `calls` in a turn whose caller goes away before it has their replies.
pub fn unheard(trace: &Trace, calls: impl IntoIterator<Item = ToolCall>) {
    let mut turn = pin!(trace.dispatch(calls.into_iter().chain([call("stall", json!({}))])));
    assert!((0..100).all(|_| step(turn.as_mut()).is_pending()));
}

/// Every row, oldest first within each trace.
pub async fn rows(trace: &Trace) -> Vec<Row> {
    let mut rows = trace.gate().audit(Query::new().all_tenants().limit(usize::MAX)).await.unwrap();
    rows.sort_by_key(|row| row.id);
    rows
}

/// One await point, on any runtime or none.
pub async fn pause() {
    let mut paused = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut paused, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Runs `future` to its next await point.
pub fn step<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    pin!(tokio::task::unconstrained(future)).poll(&mut Context::from_waker(Waker::noop()))
}

/// Runs `future` until `reached` holds, which must be before it ends.
pub fn step_until<F: Future>(mut future: Pin<&mut F>, reached: impl Fn() -> bool) {
    while !reached() {
        assert!(step(future.as_mut()).is_pending());
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// What a test that has been started again in a process of its own finds in its environment.
pub fn handed_over() -> Option<String> {
    std::env::var("LEDGER_TEST_INPUT").ok()
}

/// Has `command`, which must end in this executable, run the calling test again with `input`.
pub fn run_again(mut command: Command, input: &str) {
    let test = std::thread::current().name().unwrap().to_owned();
    let output = command.args(["--exact", &test]).env("LEDGER_TEST_INPUT", input).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("1 passed"), "{}: {said}", output.status);
}
