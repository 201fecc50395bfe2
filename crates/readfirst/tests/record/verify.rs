use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use proptest::prelude::*;
use readfirst::audit::Query;
use readfirst::export::{Fault, Lack, Verdict, verify};
use readfirst::plan::REVIEW;
use readfirst::{BoxError, Mode, Needs, Resource, ResourceType, Scope, Trace, Version, tool, tools};
use serde_json::{Value, json};

use crate::desk::{Nowhere, SCRIPTS, block_on, builder, editor, play, read, replace, save, seeded};

fn trace(mode: Mode) -> Trace {
    builder().mode(mode).build().unwrap().trace(editor())
}

async fn verdict(trace: &Trace) -> Verdict {
    verify(trace.export().await.unwrap().as_bytes()).unwrap()
}

fn lacks(verdict: &Verdict) -> Vec<Lack> {
    let lack = |fault: &Fault| match fault {
        Fault::BlindWrite { code, .. } => *code,
        other => panic!("{other}"),
    };
    verdict.faults.iter().map(lack).collect()
}

/// Verifies `export` after an edit to its rows that keeps the header's count right.
fn edited(export: &str, edit: impl FnOnce(&mut Vec<Value>)) -> Vec<Lack> {
    let mut rows: Vec<Value> = export.lines().map(|line| line.parse().unwrap()).collect();
    let mut header = rows.remove(0);
    edit(&mut rows);
    header["rows"] = rows.len().into();
    let text = rows.iter().fold(header.to_string(), |text, row| format!("{text}\n{row}"));
    lacks(&verify(text.as_bytes()).unwrap())
}

async fn read_then_replace() -> String {
    let trace = trace(Mode::Enforce);
    play(&trace, "read a; replace a").await;
    trace.export().await.unwrap()
}

#[tokio::test]
async fn a_read_that_is_removed_moved_or_altered_fails_whatever_the_write_says() {
    let export = read_then_replace().await;
    assert_eq!(edited(&export, |_| {}), []);
    assert_eq!(edited(&export, |rows| drop(rows.remove(0))), [Lack::NotRead]);
    assert_eq!(edited(&export, |rows| rows.swap(0, 1)), [Lack::NotRead]);
    let alterations = [
        ("/record/turn", json!(2), Lack::ReadInSameTurn),
        ("/record/origin/trace", json!("0".repeat(32)), Lack::NotRead),
        ("/end/shown/0/resource", json!("doc:b"), Lack::NotRead),
        ("/end/shown/0/extent", json!("part"), Lack::PartialRead),
        ("/status", json!("failed"), Lack::NotRead),
    ];
    for (field, value, lack) in alterations {
        assert_eq!(edited(&export, |rows| *rows[0].pointer_mut(field).unwrap() = value), [lack], "{field}");
    }
    let relabel = |rows: &mut Vec<Value>| {
        rows.remove(0);
        (rows[0]["status"], rows[0]["record"]["kind"]) = (json!("refused"), json!("read"));
    };
    assert_eq!(edited(&export, relabel), [Lack::NotRead]);
}

#[tokio::test]
async fn no_truncation_passes() {
    let export = read_then_replace().await;
    for end in 0..export.trim_end().len() {
        assert!(!verify(&export.as_bytes()[..end]).is_ok_and(|verdict| verdict.is_clean()), "cut at {end}");
    }
}

#[tokio::test]
async fn a_later_version_is_refused_by_name() {
    let export = read_then_replace().await.replace("\"readfirst_export\":1", "\"readfirst_export\":2");
    assert!(verify(export.as_bytes()).unwrap_err().problem.contains("has version 2"));
}

#[tokio::test]
async fn writes_that_warn_mode_let_through_are_named() {
    let cases = [
        ("replace a", Some(Lack::NotRead)),
        ("read missing; replace missing", Some(Lack::NotRead)),
        ("read a, replace a", Some(Lack::ReadInSameTurn)),
        ("page a 0; replace a", Some(Lack::PartialRead)),
        ("page a 0; patch a; page a 1; replace a", Some(Lack::PartialRead)),
        ("page a 0; page a 1; patch a; replace a", None),
        ("search; replace a; replace a", None),
        ("create n; replace n", None),
    ];
    for (script, lack) in cases {
        let trace = trace(Mode::Warn);
        play(&trace, script).await;
        assert_eq!(lacks(&verdict(&trace).await), Vec::from_iter(lack), "{script}");
    }
}

#[tokio::test]
async fn a_read_whose_reply_was_never_delivered_grounds_nothing() {
    #[tool(kind = "read")]
    async fn stall() -> Result<()> {
        std::future::pending().await
    }

    let trace = builder().tools(tools![stall]).mode(Mode::Warn).build().unwrap().trace(editor());
    let mut dropped = Box::pin(play(&trace, "read a, stall"));
    assert!(dropped.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    drop(dropped);
    play(&trace, "replace a").await;
    assert!(trace.export().await.unwrap().contains("text of a"));
    assert_eq!(lacks(&verdict(&trace).await), [Lack::NotRead]);
}

#[tokio::test]
async fn what_the_host_shows_and_removes_is_followed() {
    let trace = trace(Mode::Warn);
    trace.observe("doc:a").await.unwrap();
    let reads = play(&trace, "read b, read c, read d; replace a").await;
    trace.forget("doc:a").await.unwrap();
    trace.forget_calls([reads[0].call_id()]);
    play(&trace, "replace a, replace b, replace c").await;
    trace.forget_all();
    play(&trace, "replace d").await;
    let named = |fault| match fault {
        Fault::BlindWrite { resource, .. } => resource,
        other => panic!("{other}"),
    };
    assert_eq!(
        verdict(&trace).await.faults.into_iter().map(named).collect::<Vec<_>>(),
        ["doc:a", "doc:b", "doc:d"]
    );
}

#[tokio::test]
async fn a_read_inside_a_body_counts_only_there() {
    #[tool(kind = "write", needs = "nothing", requires = "edit")]
    async fn tidy(id: &str) -> Result<String> {
        read(id).await?;
        replace(id).await
    }

    let trace = builder().tools(tools![tidy]).mode(Mode::Warn).build().unwrap().trace(editor());
    play(&trace, "tidy a").await;
    trace.assert_verified().await;
    play(&trace, "replace a").await;
    assert_eq!(lacks(&verdict(&trace).await), [Lack::NotRead]);
}

#[tokio::test]
async fn a_resumed_trace_has_the_reads_of_its_snapshot_and_not_of_its_twin() {
    let gate = builder().mode(Mode::Warn).clock(|| SystemTime::UNIX_EPOCH).build().unwrap();
    let first = gate.trace(editor());
    play(&first, "read a").await;
    let snapshot = first.snapshot();
    play(&first, "read b").await;
    first.forget_all();
    let second = gate.resume(&snapshot, editor()).unwrap();
    play(&second, "read c; read c; read c; replace a").await;
    second.assert_verified().await;
    play(&second, "replace b").await;
    assert_eq!(lacks(&verdict(&second).await), [Lack::NotRead]);
}

#[tokio::test]
async fn a_plans_steps_rest_on_the_planners_reads() {
    let gate = builder().build().unwrap();
    let (planner, bob) = (gate.trace(editor().read_only()), Scope::new("bob").grant(REVIEW).grant("edit"));
    play(&planner, "read a").await;
    let step = json!({"tool": "replace", "arguments": {"id": "a"}});
    let plan =
        planner.propose(&json!({"subject": "Twice", "steps": [step, step]}).to_string()).await.unwrap();
    gate.approve(&bob, plan.id).await.unwrap();
    gate.apply(&bob, plan.id).await.unwrap();
    let applier = gate.audit(Query::new().plan(plan.id)).await.unwrap()[0].origin.trace;
    let export = gate.export(applier).await.unwrap();
    assert_eq!(edited(&export, |_| {}), []);
    assert_eq!(edited(&export, |rows| drop(rows.remove(0))), [Lack::NotRead; 2]);
}

#[tokio::test]
async fn a_retry_rests_on_the_reads_of_its_first_attempt() {
    #[tool(kind = "write", resource = "doc:{id}", requires = "edit", idempotent = true)]
    async fn flaky(#[state] up: &AtomicBool, id: &str) -> Result<String> {
        ensure!(up.swap(true, Ordering::SeqCst), "the request timed out");
        Ok(id.into())
    }

    for elsewhere in [false, true] {
        let gate = builder().tools(tools![flaky]).state(AtomicBool::new(false)).build().unwrap();
        let first = gate.trace(editor());
        play(&first, "read a; flaky a").await;
        first.forget_all();
        let retrier = if elsewhere { gate.trace(editor()) } else { first };
        assert_eq!(play(&retrier, "flaky a").await[0].text(), "a");
        retrier.assert_verified().await;
    }
}

#[tokio::test]
async fn writes_that_were_excused_a_read_are_counted() {
    let gate = builder().tools(tools![save]).resource_type("file", Nowhere).build().unwrap();
    let (model, job) = (gate.trace(editor()), gate.ungrounded(editor()));
    play(&model, "save f; create n; replace refused").await;
    play(&job, "replace a").await;
    let both = model.export().await.unwrap() + &job.export().await.unwrap();
    let verdict = verify(both.as_bytes()).unwrap();
    assert_eq!(
        verdict.to_string(),
        "traces: 2, writes that ran: 3 (ungrounded: 1, needing nothing: 1, creating: 1)"
    );
}

#[tokio::test]
async fn a_create_is_a_read_unless_it_moves_unseen_content() {
    #[tool(kind = "write", requires = "edit", resource = |id| [
        Resource::new("file", id).needs(Needs::Nothing),
        Resource::new("file", "new").needs(Needs::FullOrAbsent),
    ])]
    async fn rename(#[state] disk: &Disk, id: &str) -> Result<()> {
        let mut names = disk.0.lock().unwrap();
        names.retain(|name| name != id);
        names.push("new".into());
        Ok(())
    }

    #[tool(kind = "write", resource = "file:{id}", needs = "full_or_absent", requires = "edit")]
    async fn put(#[state] disk: &Disk, id: &str) -> Result<()> {
        disk.0.lock().unwrap().push(id.into());
        Ok(())
    }

    #[derive(Clone)]
    struct Disk(Arc<Mutex<Vec<String>>>);

    impl ResourceType for Disk {
        async fn version(&self, id: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
            let exists = self.0.lock().unwrap().iter().any(|name| name == id);
            Ok(Some(if exists { Version::new(1) } else { Version::Absent }))
        }
    }

    for (script, lack) in [("put f; rename f; put new", None), ("rename old; put new", Some(Lack::NotRead))] {
        let disk = Disk(Arc::new(Mutex::new(vec!["old".into()])));
        let gate = builder().tools(tools![rename, put]).state(disk.clone()).resource_type("file", disk);
        let trace = gate.mode(Mode::Warn).build().unwrap().trace(editor());
        play(&trace, script).await;
        assert_eq!(lacks(&verdict(&trace).await), Vec::from_iter(lack), "{script}");
    }
}

#[tokio::test]
#[should_panic = "line 2: replace ran although doc:a had not been read"]
async fn the_assertion_names_the_write() {
    let trace = trace(Mode::Warn);
    play(&trace, "replace a").await;
    trace.assert_verified().await;
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn verify_names_what_warn_mode_found_unread_and_nothing_that_the_gate_passed(
        scripts in prop::collection::vec((SCRIPTS, 0..4), 1..4), enforce: bool,
    ) {
        let (verdict, rows) = block_on(async {
            let mut trace = trace(if enforce { Mode::Enforce } else { Mode::Warn });
            for (script, then) in &scripts {
                play(&trace, script).await;
                match then {
                    0 => trace.forget_all(),
                    1 => trace.forget("doc:a").await.unwrap(),
                    2 => trace = trace.gate().resume(&trace.snapshot(), editor()).unwrap(),
                    _ => {}
                }
            }
            (verdict(&trace).await, trace.gate().audit(Query::new().limit(usize::MAX)).await.unwrap())
        });
        for row in rows {
            let named = verdict.faults.iter().any(|fault| matches!(fault, Fault::BlindWrite { call, .. } if *call == row.id));
            match row.warning.as_deref() {
                None => prop_assert!(!named, "{row:?}"),
                Some("not_read") => prop_assert!(named, "{row:?}"),
                Some(_) => {}
            }
        }
    }

    #[test]
    fn a_damaged_export_gives_a_verdict_or_one_of_its_lines(
        at: prop::sample::Index, cut in 0_usize..40, noise in r#"[\[\]{}",:09f\n-]{0,3}"#,
    ) {
        let mut export = block_on(read_then_replace());
        let at = at.index(export.len() - cut);
        export.replace_range(at..at + cut, &noise);
        let lines = match verify(export.as_bytes()) {
            Ok(verdict) => verdict.faults.iter().map(Fault::line).collect(),
            Err(error) => vec![error.line],
        };
        prop_assert!(lines.iter().all(|line| (1..=export.lines().count()).contains(line)));
    }
}
