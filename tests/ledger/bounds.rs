//! What is dropped to stay bounded, and what is freed.

use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use readfirst::{Memory, Resource, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{BOTH, Desk, Versions, editor, open, open_with, rival};
use crate::support::{call, code, codes, play, rows, step, step_until, unheard};

#[tokio::test]
async fn a_full_ledger_drops_its_oldest_reads() {
    for versions in BOTH {
        let (desk, trace) = open_with(versions, |gate| gate.ledger_capacity(8));
        let ids: Vec<_> = (0..9).map(|id| id.to_string()).collect();
        ids.iter().for_each(|id| desk.set(id, "text"));
        play(&trace, ids.iter().map(|id| read(id))).await;
        let verdicts = codes(&trace, ids.iter().map(|id| patch(id, "!"))).await;
        assert_eq!(verdicts, [&["not_read"; 2][..], &["ok"; 7]].concat());
        play(&trace, [read("0"), patch("0", "!")]).await;
    }
}

#[tokio::test]
async fn a_store_that_has_dropped_a_writes_row_still_knows_of_the_write() {
    let gate = Desk::new().builder_on(Memory::with_capacity(16 << 10), Versions::None).build().unwrap();
    let trace = gate.trace(editor());
    play(&trace, [read("A"), read("B")]).await;
    let other = rival(&trace);
    play(&other, [touch("A")]).await;
    play(&other, vec![read("A"); 100]).await;
    assert!(rows(&trace).await.iter().all(|row| row.tool == "read"));
    assert_eq!(codes(&trace, [patch("A", "!"), patch("B", "!")]).await, ["stale_read", "ok"]);
}

#[tool(kind = "read", check = |id, expected, call| {
    if call.seen::<String>(Resource::new("doc", id))? == *expected { Ok(()) } else { Err("it differs".into()) }
})]
async fn recall(id: &str, expected: &str) -> Result<()> {
    let _ = (id, expected);
    Ok(())
}

#[tokio::test]
async fn a_check_gets_the_latest_value_that_is_kept_and_never_an_evicted_one() {
    let (desk, trace) = open_with(Versions::None, |gate| gate.tools(tools![recall]));
    let recalled = |id, expected| call("recall", json!({"id": id, "expected": expected}));
    let flood = || trace.user_said(&"x".repeat(33 << 20));
    play(&trace, [read("A"), read("B")]).await;
    flood();
    play(&trace, [read("B"), patch("B", "!"), read("B"), recalled("A", "a1\na2")]).await;
    flood();
    assert_eq!(codes(&trace, [recalled("A", "a1\na2"), recalled("B", "b1\nb2!")]).await, ["not_read", "ok"]);
    desk.set("B", "newest");
    let replies = trace.dispatch([read("B")]).await;
    play(&trace, [recalled("B", "newest")]).await;
    trace.forget_calls([replies[0].call_id()]);
    play(&trace, [recalled("B", "b1\nb2!")]).await;
}

#[tokio::test]
async fn a_write_stays_unheard_however_many_turns_are_cancelled_after_it() {
    let (desk, trace) = open(Versions::None);
    play(&trace, [read("A")]).await;
    step_until(pin!(trace.dispatch([patch("A", "!")])), || desk.fetches() == 2);
    for _ in 0..2000 {
        assert!(step(pin!(trace.dispatch([read("B")]))).is_pending());
    }
    trace.gate().shutdown().await.unwrap();
    assert_eq!((code(&trace, replace("A", "x")).await, desk.text("A")), ("stale_read", "a1\na2!".into()));
    play(&trace, [read("A"), replace("A", "x")]).await;
}

/// State lives exactly as long as the trace or gate that holds it, ledger and all.
#[tokio::test]
async fn nothing_keeps_an_ended_trace_or_gate_alive() {
    let (of_gate, of_trace) = (Arc::new(()), Arc::new(0_u8));
    let (desk, trace) = open_with(Versions::ByContent, |gate| gate.state(of_gate.clone()).halt_after(9));
    let (gate, trace) = (trace.gate().clone(), trace.with_state(of_trace.clone()));
    assert_eq!(codes(&trace, [read("A"), patch("B", "!"), touch("C")]).await, ["ok", "not_read", "error"]);
    play(&trace.child(editor()), [read("B"), patch("B", "!")]).await;
    unheard(&trace, [patch("A", "!")]);
    let fetches = desk.fetches();
    step_until(pin!(trace.dispatch([touch("A")])), || desk.fetches() > fetches);

    drop(trace);
    gate.shutdown().await.unwrap();
    assert_eq!([Arc::strong_count(&of_trace), Arc::strong_count(&of_gate)], [1, 2]);
    drop(gate);
    assert_eq!(Arc::strong_count(&of_gate), 1);
}
