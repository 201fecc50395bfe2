//! Saving a ledger and taking it up again.

use std::process::Command;

use anyhow::Result;
use proptest::prelude::*;
use readfirst::{Gate, ResumeError, Scope, Trace, tool, tools};
use serde_json::{Value, json};

use crate::desk::calls::*;
use crate::desk::{BOTH, Desk, Versions, editor, open, open_with, rival};
use crate::support::{call, code, codes, handed_over, one, play, run_again, seeded};

/// Every release must resume this. Its trace read A, line 1 of B and the absence of C; forgot D;
/// read both pages of E and patched it; and was told of ticket T-7.
const VERSION_1: &str = include_str!("snapshot-1.json");

#[tool(kind = "write", needs = "nothing", requires = "edit", preconditions = ["read"])]
async fn escalate(#[cited] ticket: &str) -> Result<String> {
    Ok(ticket.into())
}

fn fixture_gate() -> Gate {
    let (desk, trace) = open_with(Versions::ByContent, |gate| gate.tools(tools![escalate]));
    desk.set("D", "d1\nd2");
    desk.set("E", "e1\ne2!");
    trace.gate().clone()
}

async fn assert_is_the_fixture(trace: &Trace) {
    let writes = ["A", "B", "C", "D", "E"].map(|id| replace(id, "x"));
    assert_eq!(codes(trace, writes).await, ["ok", "partial_read", "ok", "not_read", "ok"]);
    let tickets = ["T-7", "T-8"].map(|ticket| call("escalate", json!({"ticket": ticket})));
    assert_eq!(codes(trace, tickets).await, ["ok", "not_cited"]);
}

#[tokio::test]
async fn the_first_format_resumes_however_it_was_stored() {
    let parsed: Value = serde_json::from_str(VERSION_1).unwrap();
    let crlf = format!("\u{feff}\r\n{parsed:#}\n\n").replace('\n', "\r\n");
    for text in [VERSION_1, &parsed.to_string(), &crlf] {
        assert_is_the_fixture(&fixture_gate().resume(text, editor()).unwrap()).await;
    }
}

#[tokio::test]
async fn a_resumed_trace_can_be_saved_again() {
    let gate = fixture_gate();
    let again = gate.resume(VERSION_1, editor()).unwrap().snapshot();
    assert_is_the_fixture(&gate.resume(&again, editor()).unwrap()).await;
}

#[tokio::test]
async fn a_new_process_trusts_only_unchanged_versions() {
    let Some(snapshot) = handed_over() else {
        let (_, trace) = open(Versions::ByContent);
        play(&trace, [read("A"), read("B")]).await;
        return run_again(Command::new(std::env::current_exe().unwrap()), &trace.snapshot());
    };
    for (versions, unchanged) in [(Versions::ByContent, "ok"), (Versions::None, "stale_read")] {
        let desk = Desk::new();
        desk.set("B", "theirs");
        let trace = desk.builder(versions).build().unwrap().resume(&snapshot, editor()).unwrap();
        assert_eq!(codes(&trace, [replace("A", "x"), replace("B", "x")]).await, [unchanged, "stale_read"]);
        assert_eq!((desk.text("A") == "x", desk.text("B")), (unchanged == "ok", "theirs".into()));
    }
}

#[tokio::test]
async fn the_same_store_knows_what_was_written_in_between() {
    for versions in BOTH {
        let (_, trace) = open(versions);
        play(&trace, [read("A"), read("B")]).await;
        let snapshot = trace.snapshot();
        play(&rival(&trace), [touch("B")]).await;
        let resumed = trace.gate().resume(&snapshot, editor()).unwrap();
        assert_eq!(resumed.id(), trace.id());
        assert_eq!(codes(&resumed, [replace("A", "x"), replace("B", "x")]).await, ["ok", "stale_read"]);
    }
}

#[tokio::test]
async fn of_two_resumptions_only_one_writes() {
    for versions in BOTH {
        let (desk, trace) = open(versions);
        play(&trace, [read("A")]).await;
        let [first, second] = [(); 2].map(|()| trace.gate().resume(&trace.snapshot(), editor()).unwrap());
        let (first, second) = tokio::join!(one(&first, replace("A", "1")), one(&second, replace("A", "2")));
        assert_eq!((first.refusal(), second.refusal().unwrap().code()), (None, "stale_read"));
        assert_ne!(first.call_id(), second.call_id());
        assert_eq!(desk.text("A"), "1");
    }
}

#[tokio::test]
async fn pages_and_call_ids_carry_over() {
    for versions in BOTH {
        let (_, trace) = open(versions);
        let replies = trace.dispatch([page("A", 0..1), read("B")]).await;
        let resumed = trace.gate().resume(&trace.snapshot(), editor()).unwrap();
        resumed.forget_calls([replies[1].call_id()]);
        play(&resumed, [page("A", 1..2)]).await;
        assert_eq!(codes(&resumed, [replace("A", "x"), replace("B", "x")]).await, ["ok", "not_read"]);
    }
}

#[tokio::test]
async fn a_snapshot_has_an_owner_and_carries_no_authority() {
    let gate = fixture_gate();
    for stranger in [Scope::new("bob"), editor().tenant("acme")] {
        assert!(matches!(gate.resume(VERSION_1, stranger), Err(ResumeError::OtherOwner)));
    }
    let demoted = gate.resume(VERSION_1, Scope::new("alice")).unwrap();
    assert_eq!(code(&demoted, replace("A", "x")).await, "missing_capability");
}

#[test]
fn a_newer_snapshot_is_told_from_a_damaged_one() {
    let gate = fixture_gate();
    let changed = |from: &str, to: &str| {
        assert!(VERSION_1.contains(from), "{from}");
        VERSION_1.replacen(from, to, 1)
    };
    let newer = changed(r#""readfirst_snapshot": 1"#, r#""readfirst_snapshot": 2"#);
    for text in [&newer, r#"{"readfirst_snapshot": 2, "shape": "unheard of"}"#] {
        assert!(matches!(gate.resume(text, editor()), Err(ResumeError::TooNew(2))));
    }
    let damaged = [
        String::new(),
        "{}".into(),
        "[".repeat(100_000),
        VERSION_1[..VERSION_1.len() / 2].into(),
        VERSION_1.repeat(2),
        changed(r#""end": 1"#, r#""end": 3"#),
        changed(r#""counter": "#, r#""counter": 99999999999"#),
        // Were it ignored, the page would be taken for a full read.
        changed(r#""extent""#, r#""extant""#),
    ];
    for text in damaged {
        let resumed = gate.resume(&text, editor());
        assert!(matches!(resumed, Err(ResumeError::Malformed(_))), "{resumed:?}: {text:.300}");
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_scratched_snapshot_is_refused_or_vouches_for_no_more(
        at: prop::sample::Index, cut in 0_usize..3, noise in r#"[\[\]{}",:0-9a-z\\-]{0,3}"#,
    ) {
        let mut text = serde_json::from_str::<Value>(VERSION_1).unwrap().to_string();
        let at = at.index(text.len() - cut);
        text.replace_range(at..at + cut, &noise);
        if let Ok(trace) = fixture_gate().resume(&text, editor()) {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            let verdicts = runtime.block_on(codes(&trace, ["B", "D"].map(|id| replace(id, "x"))));
            prop_assert!(!verdicts.contains(&"ok"), "{text}");
            prop_assert!(trace.gate().resume(&trace.snapshot(), editor()).is_ok());
        }
    }
}
