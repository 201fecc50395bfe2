//! When a read stops being good, and when it must not.

use std::pin::pin;

use anyhow::{Context, Result, ensure};
use readfirst::{Call, Resource, Version, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{BOTH, Desk, Versions, open, open_with, rival};
use crate::support::{call, code, codes, one, play, step_until};

#[tokio::test]
async fn only_other_content_makes_a_versioned_read_stale() {
    let (desk, trace) = open(Versions::ByContent);
    play(&trace, [read("A"), read("B")]).await;
    desk.set("A", "a1\na2");
    desk.set("B", "b2\nb1");
    assert_eq!(codes(&trace, [replace("A", "x"), replace("B", "x")]).await, ["ok", "stale_read"]);
    assert_eq!([desk.text("A"), desk.text("B")], ["x", "b2\nb1"]);
}

#[tokio::test]
async fn one_read_carries_a_hundred_edits() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("A")]).await;
        play(&trace, (0..100).map(|_| patch("A", "!"))).await;
        assert_eq!(desk.text("A"), format!("a1\na2{}", "!".repeat(100)));
    }
}

#[tokio::test]
async fn the_remedy_clears_a_formatters_change() {
    let (desk, trace) = open(Versions::ByContent);
    play(&trace, [read("A"), replace("A", "x=1")]).await;
    desk.set("A", "x = 1");
    let reply = one(&trace, patch("A", ";")).await;
    assert_eq!(
        reply.text(),
        r#"Refused: doc:A has changed since last read. Call read({"id":"A"}), then try again."#
    );
    play(&trace, [reply.refusal().unwrap().remedy().unwrap().clone(), patch("A", ";")]).await;
    assert_eq!(desk.text("A"), "x = 1;");
}

#[tokio::test]
async fn a_new_version_that_the_host_reports_needs_no_second_read() {
    let (desk, trace) = open(Versions::ByContent);
    play(&trace, [read("A"), replace("A", "x=1")]).await;
    desk.set("A", "x = 1");
    trace.observe_with(|seen| _ = seen.record("doc:A").version("x = 1")).await.unwrap();
    play(&trace, [patch("A", ";")]).await;
    assert_eq!(desk.text("A"), "x = 1;");
}

#[tokio::test]
async fn an_outside_change_while_the_read_is_in_flight_makes_it_stale() {
    let (desk, trace) = open(Versions::ByContent);
    let mut reading = pin!(code(&trace, read("A")));
    step_until(reading.as_mut(), || desk.fetches() == 1);
    desk.set("A", "theirs");
    assert_eq!(reading.await, "ok");
    assert_eq!(code(&trace, replace("A", "ours")).await, "stale_read");
    assert_eq!(desk.text("A"), "theirs");
}

#[tokio::test]
async fn a_gated_write_while_the_read_is_in_flight_makes_it_stale() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        let mut reading = pin!(code(&trace, read("A")));
        step_until(reading.as_mut(), || desk.fetches() == 1);
        play(&rival(&trace), [touch("A")]).await;
        assert_eq!(reading.await, "ok");
        assert_eq!(code(&trace, replace("A", "ours")).await, "stale_read");
        assert_eq!(desk.text("A"), "a1\na2.");
    }
}

#[tokio::test]
async fn a_read_made_while_a_write_is_in_flight_is_stale() {
    let (desk, trace) = open(Versions::None);
    let other = rival(&trace);
    let mut writing = pin!(code(&other, touch("A")));
    step_until(writing.as_mut(), || desk.fetches() == 1);
    play(&trace, [read("A")]).await;
    assert_eq!(writing.await, "ok");
    assert_eq!(code(&trace, replace("A", "ours")).await, "stale_read");
}

#[tokio::test]
async fn writes_that_changed_nothing_here_leave_a_read_fresh() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        let other = rival(&trace);
        play(&trace, [read("A"), read("C")]).await;
        assert_eq!(
            codes(&other, [replace("A", "x"), touch("C"), touch("B")]).await,
            ["not_read", "error", "ok"]
        );
        play(&trace, [replace("A", "ours"), replace("C", "ours")]).await;
        assert_eq!([desk.text("A"), desk.text("C")], ["ours", "ours"]);
    }
}

#[tokio::test]
async fn a_write_that_needs_nothing_carries_a_fresh_read_and_not_a_stale_one() {
    for versions in BOTH {
        let (_, trace) = open(versions);
        play(&trace, [read("A"), read("B")]).await;
        play(&rival(&trace), [touch("B")]).await;
        play(&trace, [touch("A"), touch("B")]).await;
        assert_eq!(codes(&trace, [replace("A", "x"), replace("B", "x")]).await, ["ok", "stale_read"]);
    }
}

#[tokio::test]
async fn a_second_read_in_the_writes_turn_neither_helps_nor_hinders() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("A"), read("B")]).await;
        play(&rival(&trace), [touch("B")]).await;
        let turn = [read("A"), patch("A", "1"), read("A"), patch("A", "2"), read("B"), patch("B", "1")];
        assert_eq!(codes(&trace, turn).await, ["ok", "ok", "ok", "ok", "ok", "read_in_same_turn"]);
        play(&trace, [patch("A", "3"), patch("B", "1")]).await;
        assert_eq!([desk.text("A"), desk.text("B")], ["a1\na2123", "b1\nb2.1"]);
    }
}

#[tool(kind = "read", resource = "doc:{id}")]
async fn fetch_or_fail(#[state] desk: &Desk, id: &str) -> Result<String> {
    desk.fetch(id).await
}

#[tokio::test]
async fn failing_to_find_a_versioned_resource_is_a_read() {
    let (desk, trace) = open_with(Versions::ByContent, |gate| gate.tools(tools![fetch_or_fail]));
    play(&trace, [read("A")]).await;
    desk.remove("A");
    assert_eq!(code(&trace, replace("A", "back")).await, "stale_read");
    assert_eq!(code(&trace, call("fetch_or_fail", json!({"id": "A"}))).await, "error");
    play(&trace, [replace("A", "back")]).await;
    assert_eq!(desk.text("A"), "back");
}

#[tool(kind = "read", sees = |output, seen| seen.record(Resource::new("doc", "A")).version(output))]
async fn get_tagged(#[state] desk: &Desk) -> Result<String> {
    desk.fetch("A").await
}

/// Honours the version, as a backend with `If-Match` does. Its result is the new one.
#[tool(kind = "write", resource = "doc:{id}", requires = "edit", sees = |output, seen| seen.own().version(output))]
async fn swap(#[state] desk: &Desk, id: &str, text: &str) -> Result<String> {
    let seen = Call::current().and_then(|call| call.version().cloned()).context("no version")?;
    ensure!(Version::new(desk.fetch(id).await?) == seen, "precondition failed");
    desk.set(id, text);
    Ok(text.into())
}

fn swap_a(text: &str) -> readfirst::ToolCall {
    call("swap", json!({"id": "A", "text": text}))
}

#[tokio::test]
async fn the_version_seen_reaches_the_body_and_follows_its_writes() {
    for (versions, after_outside_change) in [(Versions::ByContent, "stale_read"), (Versions::None, "error")] {
        let (desk, trace) = open_with(versions, |gate| gate.tools(tools![get_tagged, swap]));
        play(&trace, [call("get_tagged", json!({})), swap_a("one"), swap_a("two")]).await;
        assert_eq!(desk.text("A"), "two");
        desk.set("A", "theirs");
        assert_eq!(code(&trace, swap_a("three")).await, after_outside_change);
        assert_eq!(desk.text("A"), "theirs");
    }
}

#[tokio::test]
async fn a_read_that_shows_another_version_outdates_the_one_before() {
    let (desk, trace) = open_with(Versions::None, |gate| gate.tools(tools![get_tagged]));
    let get = || call("get_tagged", json!({}));
    play(&trace, [get()]).await;
    desk.set("A", "theirs");
    assert_eq!(codes(&trace, [get(), replace("A", "ours")]).await, ["ok", "read_in_same_turn"]);

    desk.set("A", "theirs again");
    trace.forget_calls([one(&trace, get()).await.call_id()]);
    assert_eq!(code(&trace, replace("A", "ours")).await, "stale_read");
    assert_eq!(desk.text("A"), "theirs again");
}
