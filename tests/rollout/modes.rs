use readfirst::audit::Status;
use readfirst::plan::PlanQuery;
use readfirst::testing::sandbox;
use readfirst::{GateError, Mode, Scope, tools};

use crate::notes::{Notes, code, edit, editor, look, open, row, write};

#[tokio::test]
async fn warn_runs_what_the_ledger_or_a_check_would_refuse_and_records_why() {
    let (trace, notes) = open(sandbox().mode(Mode::Warn));
    let blind = write(&trace, "edit", "blind").await;
    look(&trace).await;
    let empty = write(&trace, "edit", "").await;
    let sound = write(&trace, "edit", "sound").await;
    let other = write(&editor(trace.gate()), "append", "other").await;
    let stale = write(&trace, "edit", "stale").await;

    assert_eq!(notes.edits(), ["blind", "", "sound", "other", "stale"]);
    let warnings = [Some("not_read"), Some("check_failed"), None, Some("not_read"), Some("stale_read")];
    for (reply, warning) in [blind, empty, sound, other, stale].iter().zip(warnings) {
        let row = row(&trace, reply).await;
        assert_eq!((reply.text(), row.status, row.warning.as_deref()), ("1", Status::Succeeded, warning));
    }
    let stats = &trace.gate().stats().tools["edit"];
    assert_eq!((stats.calls, stats.refused()), (4, 0));
    assert_eq!(stats.warnings, [("check_failed", 1), ("not_read", 1), ("stale_read", 1)].into());
}

#[tokio::test]
async fn a_warned_write_is_no_read_of_what_it_changed() {
    let (trace, notes) = open(sandbox().tool_mode("append", Mode::Warn));
    assert_eq!(code(&write(&trace, "append", "warned").await), "ran");
    assert_eq!(code(&write(&trace, "edit", "enforced").await), "not_read");
    assert_eq!(notes.edits(), ["warned"]);
}

#[tokio::test]
async fn no_mode_relaxes_the_scope() {
    for mode in [Mode::Warn, Mode::Shadow] {
        let (trace, notes) = open(sandbox().mode(mode));
        for (scope, expected) in [
            (Scope::new("bob"), "missing_capability"),
            (Scope::new("bob").grant("edit").only_writes(["note:2"]), "out_of_scope"),
        ] {
            assert_eq!(code(&write(&trace.gate().trace(scope), "edit", "x").await), expected);
        }
        assert!(notes.edits().is_empty());
    }
}

#[tokio::test]
async fn warn_still_waits_for_a_confirmation() {
    let (trace, notes) = open(sandbox().mode(Mode::Warn));
    assert_eq!(code(&write(&trace, "edit", "drastic").await), "approval_required");
    assert!(notes.edits().is_empty());
}

#[test]
fn only_warn_accepts_a_write_that_no_tool_can_ground() {
    let builds = |mode| sandbox().tools(tools![edit]).state(Notes::default()).mode(mode).build().is_ok();
    assert_eq!([Mode::Warn, Mode::Shadow, Mode::Enforce].map(builds), [true, false, false]);
}

#[tokio::test]
async fn shadow_records_the_preview_and_says_that_nothing_was_done() {
    let (trace, notes) = open(sandbox().mode(Mode::Shadow));
    assert_eq!(code(&write(&trace, "edit", "blind").await), "not_read");
    look(&trace).await;
    let reply = write(&trace, "edit", "new").await;

    assert!(!reply.is_error() && reply.text().starts_with("Nothing was done"), "{}", reply.text());
    let row = row(&trace, &reply).await;
    assert_eq!(row.status, Status::Shadowed);
    assert!(row.end.unwrap().text.contains("edit 1 makes note 1 new"));
    assert!(notes.edits().is_empty());
    assert_eq!(trace.gate().stats().tools["edit"].refusals, [("not_read", 1)].into());
}

#[tokio::test]
async fn shadow_notes_a_confirmation_without_asking_for_it() {
    let (trace, notes) = open(sandbox().mode(Mode::Shadow));
    look(&trace).await;
    let row = row(&trace, &write(&trace, "edit", "drastic").await).await;
    assert_eq!((row.status, row.end.unwrap().code.as_deref()), (Status::Shadowed, Some("approval_required")));
    assert!(trace.gate().plans(trace.scope(), PlanQuery::default()).await.unwrap().is_empty());
    assert!(notes.edits().is_empty());
}

#[tokio::test]
async fn a_shadowed_write_makes_no_read_stale() {
    let (trace, notes) = open(sandbox().tool_mode("edit", Mode::Shadow));
    let other = editor(trace.gate());
    look(&trace).await;
    look(&other).await;
    assert_eq!(code(&write(&other, "edit", "shadowed").await), "shadowed");
    assert_eq!(code(&write(&trace, "append", "real").await), "ran");
    assert_eq!(code(&write(&other, "edit", "late").await), "stale_read");
    assert_eq!(notes.edits(), ["real"]);
}

#[tokio::test]
async fn a_direct_caller_cannot_mistake_a_shadowed_write_for_a_real_one() {
    let (trace, notes) = open(sandbox().mode(Mode::Shadow));
    look(&trace).await;
    let Err(GateError::Shadowed { preview, .. }) = trace.run(edit(&notes, 1, "new")).await else { panic!() };
    assert_eq!(*preview.unwrap(), "edit 1 makes note 1 new");
    assert!(notes.edits().is_empty());
}

#[tokio::test]
async fn a_missing_or_broken_preview_still_shadows() {
    let (trace, notes) = open(sandbox().mode(Mode::Shadow));
    look(&trace).await;
    assert_eq!(code(&write(&trace, "append", "plain").await), "shadowed");
    let reply = write(&trace, "edit", "unpreviewable").await;
    assert!(!reply.is_error() && reply.text().contains("the preview failed"), "{}", reply.text());
    assert!(notes.edits().is_empty());
}
