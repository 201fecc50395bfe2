//! What a write does to the ledger besides moving its own resource forward.

use anyhow::Result;
use readfirst::{Resource, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{Desk, Versions, editor, open, open_with};
use crate::support::{call, code, one, play, verdict};

#[tool(kind = "write", resource = "doc:A", needs = "nothing", requires = "edit", sees = |seen| seen.record("doc:A"))]
async fn reset(#[state] desk: &Desk) -> Result<String> {
    desk.set("A", "blank");
    Ok(desk.text("A"))
}

#[tool(kind = "write", resource = "doc:A", reads = |from| Resource::new("doc", from), requires = "edit")]
async fn quote(#[state] desk: &Desk, from: &str) -> Result<()> {
    desk.set("A", &desk.text(from));
    Ok(())
}

#[tokio::test]
async fn what_a_write_shows_of_its_own_change_is_current() {
    let (desk, trace) = open_with(Versions::None, |gate| gate.tools(tools![reset]));
    play(&trace, [call("reset", json!({})), replace("A", "next")]).await;
    assert_eq!(desk.text("A"), "next");
}

#[tokio::test]
async fn a_reads_hook_names_what_must_have_been_seen() {
    let (desk, trace) = open_with(Versions::None, |gate| gate.tools(tools![quote]));
    let quote = || call("quote", json!({"from": "B"}));
    play(&trace, [read("A")]).await;
    assert_eq!((code(&trace, quote()).await, &*desk.text("A")), ("not_read", "a1\na2"));
    play(&trace, [read("B"), quote()]).await;
    assert_eq!(desk.text("A"), "b1\nb2");
}

#[tokio::test]
async fn taking_back_a_write_leaves_its_source_as_it_was_seen() {
    let (desk, trace) = open(Versions::None);
    play(&trace, [read("A"), read("B")]).await;
    crate::support::unheard(&trace, [copy("B", "A")]);
    play(&trace, [replace("B", "next")]).await;
    assert_eq!([desk.text("A"), desk.text("B")], ["b1\nb2", "next"]);
}

#[tokio::test]
async fn program_code_keeps_no_ledger() {
    let (_, trace) = open(Versions::None);
    let job = trace.gate().ungrounded(editor());
    play(&job, [read("A")]).await;
    assert!(!job.snapshot().contains("doc:A"));
}

#[tokio::test]
async fn a_dispatch_ends_the_turn_that_was_open() {
    let (desk, trace) = open(Versions::None);
    for _ in 0..2 {
        trace.run(crate::desk::read(&desk, "A")).await.unwrap();
        let _turn = trace.turn();
        assert_eq!(verdict(&one(&trace, read("B")).await), "ok");
        trace.run(crate::desk::replace(&desk, "B", "next")).await.unwrap();
    }
    assert_eq!(desk.text("B"), "next");
}
