//! Which reads a retry stands on, and what its trace knows afterwards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use readfirst::audit::Finding;
use readfirst::{GateBuilder, Mode, ToolCall, Trace, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{BOTH, Desk, Versions, editor, open_with, rival};
use crate::support::{call, code, one, play};

/// The first request times out before it changes anything.
#[tool(kind = "write", resource = "doc:A", requires = "edit", idempotent = true)]
async fn flaky(#[state] desk: &Desk, #[state] tried: &AtomicBool) -> Result<()> {
    if !tried.swap(true, Ordering::SeqCst) {
        bail!("the request timed out");
    }
    desk.set("A", "retried");
    Ok(())
}

fn retry() -> ToolCall {
    call("flaky", json!({}))
}

fn open(versions: Versions, mode: Mode) -> (Desk, Trace) {
    let equip = |gate: GateBuilder| gate.tools(tools![flaky]).state(Arc::new(AtomicBool::new(false)));
    open_with(versions, |gate| equip(gate).grace(Duration::ZERO).mode(mode))
}

async fn lose_and_settle(trace: &Trace) {
    let lost = one(trace, retry()).await.call_id();
    trace.gate().settle(lost, Finding::DidNotHappen, "bob").await.unwrap();
}

#[tokio::test]
async fn a_retry_in_a_new_trace_stands_on_the_first_attempts_read() {
    for versions in BOTH {
        let (desk, trace) = open(versions, Mode::Enforce);
        play(&trace, [read("A")]).await;
        lose_and_settle(&trace).await;
        play(&rival(&trace), [retry()]).await;
        assert_eq!(desk.text("A"), "retried");
    }
}

#[tokio::test]
async fn a_changed_version_stops_a_retry_unless_its_first_attempt_may_be_the_cause() {
    for (settled, verdict, text) in [(true, "stale_read", "changed"), (false, "ok", "retried")] {
        let (desk, trace) = open(Versions::ByContent, Mode::Enforce);
        play(&trace, [read("A")]).await;
        if settled {
            lose_and_settle(&trace).await;
        } else {
            assert_eq!(code(&trace, retry()).await, "outcome_unknown");
        }
        desk.set("A", "changed");
        assert_eq!((code(&trace, retry()).await, &*desk.text("A")), (verdict, text));
    }
}

#[tokio::test]
async fn a_retry_falls_back_on_its_own_read_once_the_first_has_gone_stale() {
    let (desk, trace) = open(Versions::None, Mode::Enforce);
    play(&trace, [read("A")]).await;
    lose_and_settle(&trace).await;
    play(&rival(&trace), [touch("A")]).await;
    play(&trace, [read("A"), retry()]).await;
    assert_eq!(desk.text("A"), "retried");
}

#[tokio::test]
async fn a_model_inherits_nothing_from_a_write_that_rested_on_no_read() {
    let (desk, trace) = open(Versions::None, Mode::Enforce);
    lose_and_settle(&trace.gate().ungrounded(editor())).await;
    assert_eq!((code(&trace, retry()).await, &*desk.text("A")), ("not_read", "a1\na2"));

    let (_, trace) = open(Versions::None, Mode::Warn);
    lose_and_settle(&trace).await;
    play(&trace, [retry()]).await;
    assert_eq!(trace.gate().stats().total().warnings["not_read"], 2);
}

#[tokio::test]
async fn inherited_grounds_do_not_freshen_an_older_view() {
    let (desk, behind) = open(Versions::None, Mode::Enforce);
    let trace = rival(&behind);
    play(&behind, [read("A")]).await;
    play(&trace, [touch("A"), read("A")]).await;
    lose_and_settle(&trace).await;
    play(&behind, [retry()]).await;
    assert_eq!((code(&behind, replace("A", "x")).await, &*desk.text("A")), ("stale_read", "retried"));
}
