//! What a write does to the ledger besides moving its own resource forward.

use std::pin::pin;

use anyhow::Result;
use readfirst::{BoxError, Mode, Resource, ResourceType, Scope, Trace, Version, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{Desk, Versions, editor, open, open_with};
use crate::support::{call, code, codes, one, play, step, verdict};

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

#[tokio::test]
async fn a_dispatch_inside_a_body_leaves_the_models_turn_open() {
    #[tool(kind = "read")]
    async fn delegate() -> Result<bool> {
        Ok(one(&Trace::current().unwrap(), read("B")).await.is_error())
    }

    let (desk, trace) = open_with(Versions::None, |gate| gate.tools(tools![delegate]));
    let turn = trace.turn();
    assert_eq!(turn.dispatch(call("delegate", json!({}))).await.text(), "false");
    trace.run(crate::desk::read(&desk, "A")).await.unwrap();
    trace.run(crate::desk::replace(&desk, "A", "blind")).await.unwrap_err();
    assert_eq!(desk.text("A"), "a1\na2");
}

#[tokio::test]
async fn sixty_four_reads_of_a_turn_run_at_once() {
    let (desk, trace) = open(Versions::None);
    assert!(step(pin!(trace.dispatch((0..100).map(|_| read("A"))))).is_pending());
    assert_eq!(desk.fetches(), 64);
}

#[tokio::test]
async fn a_read_that_broke_off_has_not_shown_an_absence() {
    #[tool(kind = "read", resource = "doc:C", timeout = "1ms")]
    async fn look() -> Result<()> {
        std::future::pending().await
    }

    let (_, trace) = open_with(Versions::ByContent, |gate| gate.tools(tools![look]));
    assert_eq!(code(&trace, call("look", json!({}))).await, "unavailable");
    assert_eq!(code(&trace, patch("C", "x")).await, "not_read");
}

#[tokio::test]
async fn program_code_can_write_while_versions_cannot_be_had() {
    struct Down;

    impl ResourceType for Down {
        async fn version(&self, _: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
            Err("the server is down".into())
        }
    }

    let (desk, trace) = open_with(Versions::None, |gate| gate.resource_type("doc", Down));
    assert_eq!(code(&trace, replace("A", "model")).await, "invalid_resource");
    play(&trace.gate().ungrounded(editor()), [replace("A", "job")]).await;
    assert_eq!(desk.text("A"), "job");
}

#[tokio::test]
async fn a_write_that_warn_mode_let_through_outdates_the_read_beside_it() {
    let (desk, trace) = open_with(Versions::None, |gate| gate.mode(Mode::Warn));
    assert_eq!(codes(&trace, [read("A"), replace("A", "blind")]).await, ["ok"; 2]);
    play(&trace, [replace("A", "again")]).await;
    assert_eq!((trace.gate().stats().total().warnings["stale_read"], &*desk.text("A")), (1, "again"));
}
