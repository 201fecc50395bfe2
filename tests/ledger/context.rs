//! Compaction, attachments, sub-agents, program code and halting.

use readfirst::audit::Source;
use readfirst::{GateError, Scope};

use crate::desk::calls::*;
use crate::desk::{self, BOTH, Versions, editor, open, open_with, rival};
use crate::support::{code, codes, one, play, rows};

#[tokio::test]
async fn a_forgotten_read_is_refused_as_such_and_a_kept_one_counts() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("A"), read("A"), read("B")]).await;
        trace.forget("doc:A").await.unwrap();
        let reply = one(&trace, replace("A", "x")).await;
        assert!(matches!(reply.refusal(), Some(GateError::NotRead { forgotten: true, .. })));
        assert!(reply.text().contains("no longer in context"), "{}", reply.text());
        play(&trace, [replace("B", "x")]).await;
        assert_eq!([desk.text("A"), desk.text("B")], ["a1\na2", "x"]);
        play(&trace, [read("A"), replace("A", "x")]).await;
    }
}

#[tokio::test]
async fn either_of_two_replies_keeps_a_resource_read() {
    for versions in BOTH {
        for (dropped, expected) in [(&[0][..], "ok"), (&[1], "ok"), (&[0, 1], "not_read")] {
            let (_, trace) = open(versions);
            let replies = [one(&trace, read("A")).await, one(&trace, read("A")).await];
            trace.forget_calls(dropped.iter().map(|index| replies[*index].call_id()));
            assert_eq!(code(&trace, replace("A", "x")).await, expected, "{dropped:?}");
        }
    }
}

#[tokio::test]
async fn a_kept_reply_of_an_older_state_is_stale() {
    for versions in BOTH {
        let (_, trace) = open(versions);
        play(&trace, [read("A")]).await;
        play(&rival(&trace), [touch("A")]).await;
        trace.forget_calls([one(&trace, read("A")).await.call_id()]);
        assert_eq!(code(&trace, replace("A", "x")).await, "stale_read");
    }
}

#[tokio::test]
async fn dropping_one_page_leaves_a_partial_read_even_after_a_write() {
    for versions in BOTH {
        for between in [None, Some(patch("A", "!"))] {
            let (_, trace) = open(versions);
            let pages = trace.dispatch([page("A", 0..1), page("A", 1..2)]).await;
            play(&trace, between).await;
            trace.forget_calls([pages[0].call_id()]);
            assert_eq!(codes(&trace, [replace("A", "x"), patch("A", "!")]).await, ["partial_read", "ok"]);
        }
    }
}

#[tokio::test]
async fn a_summary_forgets_what_was_read_attached_and_created() {
    let (_, trace) = open(Versions::ByContent);
    play(&trace, [read("A"), replace("C", "new")]).await;
    trace.observe("doc:B").await.unwrap();
    trace.forget_all();
    assert_eq!(codes(&trace, ["A", "B", "C"].map(|id| patch(id, "!"))).await, ["not_read"; 3]);
}

#[tokio::test]
async fn an_attachment_is_a_read_whose_source_is_the_host() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        let attached = trace.observe("doc:A").await.unwrap();
        play(&trace, [replace("A", "x")]).await;
        assert_eq!(desk.text("A"), "x");
        let ground = rows(&trace).await.pop().unwrap().targets[0].ground.clone().unwrap();
        assert_eq!((ground.source, &ground.calls[..]), (Source::Host, &[attached][..]));
    }
}

#[tokio::test]
async fn an_attachment_can_be_partial_stale_dropped_or_too_late() {
    for versions in BOTH {
        let (_, trace) = open(versions);
        trace.observe_with(|seen| _ = seen.record("doc:A").lines(0..1, 2)).await.unwrap();
        assert_eq!(code(&trace, replace("A", "x")).await, "partial_read");
        play(&rival(&trace), [touch("A")]).await;
        assert_eq!(code(&trace, patch("A", "!")).await, "stale_read");

        trace.forget_calls([trace.observe("doc:B").await.unwrap()]);
        assert_eq!(code(&trace, patch("B", "!")).await, "not_read");
        let turn = trace.turn();
        trace.observe("doc:B").await.unwrap();
        assert_eq!(turn.dispatch(patch("B", "!")).await.refusal().unwrap().code(), "read_in_same_turn");
    }
}

#[tokio::test]
async fn parent_and_child_each_see_for_themselves() {
    for versions in BOTH {
        let (desk, parent) = open(versions);
        play(&parent, [read("A")]).await;
        let child = parent.child(editor());
        assert_eq!(code(&child, replace("A", "child")).await, "not_read");
        play(&child, [read("A"), read("B"), replace("A", "child")]).await;
        assert_eq!(codes(&parent, [replace("A", "x"), replace("B", "x")]).await, ["stale_read", "not_read"]);
        assert_eq!(desk.text("A"), "child");
        assert!(rows(&parent).await.iter().any(|row| row.origin.parent == Some(parent.id())));
    }
}

#[tokio::test]
async fn no_descendant_has_more_authority_than_its_ancestors() {
    let (desk, trace) = open(Versions::None);
    let reader = trace.gate().trace(editor().read_only());
    for descendant in [reader.child(editor()), reader.child(editor()).child(editor())] {
        assert_eq!(codes(&descendant, [read("A"), touch("A")]).await, ["ok", "missing_capability"]);
    }
    let narrow = trace.gate().trace(editor().tenant("acme").only_writes(["doc:B"]));
    let child = narrow.child(Scope::new("mallory").tenant("other").grant("edit"));
    assert_eq!((child.scope().actor(), child.scope().tenant_name()), ("alice", "acme"));
    assert_eq!(codes(&child, [touch("A"), touch("B")]).await, ["out_of_scope", "ok"]);
    assert_eq!(desk.text("A"), "a1\na2");
}

#[tokio::test]
async fn program_code_needs_no_read_but_keeps_its_scope_and_outdates_models() {
    for versions in BOTH {
        let (desk, model) = open(versions);
        play(&model, [read("A")]).await;
        let job = model.gate().ungrounded(editor().only_writes(["doc:A"]));
        job.run(desk::replace(&desk, "A", "nightly")).await.unwrap();
        assert_eq!(code(&job, replace("B", "x")).await, "out_of_scope");
        assert_eq!(code(&model, replace("A", "x")).await, "stale_read");
        assert_eq!(desk.text("A"), "nightly");
        assert!(rows(&job).await.iter().all(|row| row.origin.ungrounded == (row.origin.trace == job.id())));

        for heir in [job.child(editor()), job.gate().resume(&job.snapshot(), editor()).unwrap()] {
            assert_eq!(code(&heir, replace("A", "x")).await, "not_read");
        }
    }
}

#[tokio::test]
async fn the_same_refusal_in_three_turns_halts_that_trace_alone() {
    let (_, trace) = open_with(Versions::None, |gate| gate.halt_after(3));
    assert_eq!(codes(&trace, vec![patch("A", "!"); 5]).await, ["not_read"; 5]);
    assert_eq!(code(&trace, patch("A", "?")).await, "not_read");
    assert!(!trace.is_halted());
    assert_eq!(code(&trace, patch("A", "!")).await, "not_read");
    assert!(trace.is_halted());
    assert_eq!(code(&trace, read("A")).await, "halted");
    play(&rival(&trace), [read("A"), patch("A", "!")]).await;
}

#[tokio::test]
async fn refusals_that_the_model_gets_past_never_halt_it() {
    let (_, trace) = open_with(Versions::None, |gate| gate.halt_after(2));
    for _ in 0..5 {
        trace.forget_all();
        assert_eq!(code(&trace, patch("A", "!")).await, "not_read");
        play(&trace, [read("A"), patch("A", "!")]).await;
    }
    let (_, unlimited) = open(Versions::None);
    for _ in 0..50 {
        assert_eq!(code(&unlimited, patch("A", "!")).await, "not_read");
    }
}
