//! How much of a resource has been seen, and how much each write needs.

use anyhow::Result;
use readfirst::{Gate, Memory, Trace, tool, tools};
use serde_json::json;

use crate::desk::calls::*;
use crate::desk::{self, BOTH, Desk, Versions, editor, open, rival};
use crate::support::{call, code, codes, one, play, verdict};

fn long(versions: Versions) -> (Desk, Trace) {
    let (desk, trace) = open(versions);
    desk.set("A", &["line"; 200].join("\n"));
    (desk, trace)
}

#[tokio::test]
async fn five_lines_allow_a_patch_and_never_a_replacement() {
    for versions in BOTH {
        let (desk, trace) = long(versions);
        play(&trace, [page("A", 0..5)]).await;
        let reply = one(&trace, replace("A", "x")).await;
        assert_eq!(verdict(&reply), "partial_read");
        assert!(reply.text().contains("Not yet seen: lines 6–200 of 200."), "{}", reply.text());
        play(&trace, [patch("A", "!")]).await;
        assert_eq!(code(&trace, replace("A", "x")).await, "partial_read");
        assert!(desk.text("A").ends_with("line!"));
    }
}

#[tokio::test]
async fn pages_of_one_version_add_up_in_any_order() {
    for versions in BOTH {
        let (desk, trace) = long(versions);
        play(&trace, [page("A", 150..999), page("A", 0..80)]).await;
        assert!(one(&trace, replace("A", "x")).await.text().contains("lines 81–150 of 200"));
        assert_eq!(codes(&trace, [page("A", 70..150), replace("A", "x")]).await, ["ok", "read_in_same_turn"]);
        play(&trace, [patch("A", "!"), replace("A", "x")]).await;
        assert_eq!(desk.text("A"), "x");
    }
}

#[tokio::test]
async fn pages_of_two_states_do_not_add_up() {
    for versions in BOTH {
        for own_write in [false, true] {
            let (_, trace) = long(versions);
            play(&trace, [page("A", 0..100)]).await;
            play(&if own_write { trace.clone() } else { rival(&trace) }, [touch("A")]).await;
            play(&trace, [page("A", 100..200)]).await;
            assert!(one(&trace, replace("A", "x")).await.text().contains("lines 1–100 of 200"));
        }
    }
    let (desk, trace) = open(Versions::ByContent);
    play(&trace, [page("A", 0..1)]).await;
    desk.set("A", "theirs\na2");
    play(&trace, [page("A", 1..2)]).await;
    assert_eq!(code(&trace, replace("A", "x")).await, "partial_read");
}

#[tokio::test]
async fn a_page_after_a_full_read_narrows_it_only_if_it_has_changed() {
    for versions in BOTH {
        let (_, trace) = open(versions);
        play(&trace, [read("A"), read("B")]).await;
        play(&rival(&trace), [touch("B")]).await;
        play(&trace, [page("A", 0..1), page("B", 0..1)]).await;
        assert_eq!(codes(&trace, [replace("A", "x"), replace("B", "x")]).await, ["ok", "partial_read"]);
    }
}

#[tokio::test]
async fn a_page_past_the_end_shows_nothing() {
    let (_, trace) = open(Versions::ByContent);
    play(&trace, [page("A", 5..9)]).await;
    assert_eq!(code(&trace, patch("A", "!")).await, "not_read");
}

#[tool(kind = "read", resource = "doc:{id}", sees = |seen| seen.own().redacted())]
async fn censored(#[state] desk: &Desk, id: &str) -> Result<String> {
    Ok(desk.fetch(id).await?.replace('2', "*"))
}

#[tokio::test]
async fn a_redacted_view_is_partial_and_is_not_offered_again() {
    let desk = Desk::new();
    let gate = Gate::builder(Memory::new()).tools(tools![censored, desk::replace]).state(desk.clone());
    let gate = gate.sandbox().build().unwrap();
    let trace = gate.trace(editor());
    play(&trace, [call("censored", json!({"id": "A"}))]).await;
    for trace in [gate.resume(&trace.snapshot(), editor()).unwrap(), trace] {
        let reply = one(&trace, replace("A", "x")).await;
        assert_eq!((verdict(&reply), reply.refusal().unwrap().remedy()), ("partial_read", None));
        assert!(reply.text().contains("do not retry"), "{}", reply.text());
    }
    assert_eq!(desk.text("A"), "a1\na2");
}

#[tokio::test]
async fn what_is_missing_may_be_created_and_then_counts_as_read() {
    let (desk, trace) = open(Versions::ByContent);
    assert_eq!(
        codes(&trace, [replace("C", "new"), patch("C", "!"), replace("A", "x")]).await,
        ["ok", "ok", "not_read"]
    );
    play(&trace, [replace("C", "newer")]).await;
    assert_eq!([desk.text("A"), desk.text("C")], ["a1\na2", "newer"]);
}

#[tokio::test]
async fn without_versions_absence_must_be_seen() {
    let (desk, trace) = open(Versions::None);
    assert_eq!(code(&trace, replace("C", "new")).await, "not_read");
    play(&trace, [read("C"), replace("C", "new"), patch("C", "!")]).await;
    assert_eq!(desk.text("C"), "new!");
}

#[tokio::test]
async fn an_empty_document_is_read_in_full_by_any_page() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        desk.set("A", "");
        assert_eq!(code(&trace, replace("A", "x")).await, "not_read");
        play(&trace, [page("A", 0..50), replace("A", "x")]).await;
        assert_eq!(desk.text("A"), "x");
    }
}

#[tokio::test]
async fn what_was_seen_absent_and_has_since_been_created_is_stale() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("C")]).await;
        play(&rival(&trace), [read("C"), replace("C", "theirs")]).await;
        assert_eq!(code(&trace, replace("C", "ours")).await, "stale_read");
        assert_eq!(desk.text("C"), "theirs");
    }
}

#[tokio::test]
async fn nothing_is_left_unseen_of_what_the_trace_has_removed() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [page("A", 0..1), discard("A"), replace("A", "new"), replace("A", "newer")]).await;
        assert_eq!(desk.text("A"), "newer");
    }
}

#[tokio::test]
async fn a_copy_rests_on_its_source_and_leaves_it_fresh_for_others() {
    let (desk, trace) = open(Versions::ByContent);
    let other = rival(&trace);
    play(&other, [read("A")]).await;
    assert_eq!(code(&trace, copy("A", "C")).await, "not_read");
    play(&trace, [read("A"), copy("A", "C"), patch("C", "!")]).await;
    assert_eq!(code(&trace, copy("A", "B")).await, "not_read");
    play(&other, [patch("A", "?")]).await;
    assert_eq!(code(&trace, copy("A", "C")).await, "stale_read");
    assert_eq!([desk.text("B"), desk.text("C")], ["b1\nb2", "a1\na2!"]);
}

#[tokio::test]
async fn a_move_changes_both_ends() {
    let (desk, trace) = open(Versions::ByContent);
    let other = rival(&trace);
    play(&other, [read("A")]).await;
    assert_eq!(code(&trace, rename("A", "B")).await, "not_read");
    play(&trace, [read("A"), rename("A", "C"), patch("C", "!"), replace("A", "new")]).await;
    assert_eq!(code(&other, replace("A", "x")).await, "stale_read");
    assert_eq!([desk.text("A"), desk.text("B"), desk.text("C")], ["new", "b1\nb2", "a1\na2!"]);
}

#[tokio::test]
async fn moving_what_was_not_seen_does_not_make_it_seen() {
    let (desk, trace) = open(Versions::ByContent);
    play(&trace, [rename("A", "C"), page("B", 0..1), rename("B", "D")]).await;
    assert_eq!(codes(&trace, [replace("C", "x"), replace("D", "x")]).await, ["not_read", "not_read"]);
    assert_eq!([desk.text("C"), desk.text("D")], ["a1\na2", "b1\nb2"]);
}
