use std::time::Duration;

use readfirst::audit::{Finding, Status, Timestamp};
use readfirst::plan::PlanStatus;
use readfirst::{GateError, Id, Mode};
use serde_json::json;
use tokio::task::JoinSet;

use crate::office::{
    Office, alice, bob, call, clerk, code, delete, edit, eventually, having_read, plan, send,
};
use crate::tools::Pen;

on_every_store![
    each_step_runs_once_and_its_row_names_everyone,
    sixteen_applies_at_once_make_one_execution,
    a_write_while_it_waits_fails_it_before_any_step,
    a_change_behind_the_gates_back_does_too,
    of_two_plans_on_the_same_evidence_only_one_applies,
    later_steps_rest_on_earlier_ones,
    a_check_sees_the_frozen_evidence,
    a_failing_step_stops_the_plan,
    an_unknown_step_shows_how_it_was_settled,
    only_an_approved_plan_applies,
    it_outlives_a_caller_that_goes_away,
    a_slow_step_keeps_its_lease,
    an_applier_that_was_given_up_on_runs_no_more_steps,
    a_shadowed_step_keeps_the_whole_plan_waiting,
    a_trace_lends_its_state,
    a_newer_format_is_refused_by_name,
];

async fn each_step_runs_once_and_its_row_names_everyone(office: Office) {
    let id = office.approved(&[send("dan"), delete("a")]).await;
    let applied = office.gate.apply(&clerk("carol"), id).await.unwrap();
    assert_eq!(code(office.gate.apply(&bob(), id).await), "plan_not_applicable");
    assert_eq!(office.desk.effects(), ["send dan", "delete a"]);

    let (plan, rows) = (office.plan(id).await, office.rows(id).await);
    assert_eq!(applied.plan, plan);
    assert_eq!(
        (plan.status, plan.approver(), plan.applier()),
        (PlanStatus::Applied, Some("bob"), Some("carol"))
    );
    assert_eq!(rows.len(), 2);
    assert_ne!(rows[0].key, rows[1].key);
    for (step, row) in plan.steps.iter().zip(&rows) {
        let origin = row.origin.plan.as_ref().unwrap();
        assert_eq!([&origin.proposer, &origin.approver, &row.origin.actor], ["alice", "bob", "carol"]);
        assert_eq!(
            (step.arguments.to_string(), &step.targets[..]),
            (row.arguments.clone(), &row.targets[..])
        );
        assert_eq!((step.outcome.as_ref().unwrap().call, row.status), (row.id, Status::Succeeded));
    }
}

async fn sixteen_applies_at_once_make_one_execution(office: Office) {
    let id = office.approved(&[edit("a", "new"), send("dan")]).await;
    let apply =
        |gate: readfirst::Gate| async move { gate.apply(&bob(), id).await.map_err(|error| error.code()) };
    let applies: JoinSet<_> = (0..16).map(|_| apply(office.gate_with(|gate| gate))).collect();
    let refusals: Vec<_> = applies.join_all().await.into_iter().filter_map(Result::err).collect();
    assert_eq!(refusals, ["plan_not_applicable"; 15]);
    assert_eq!(office.desk.effects(), ["edit a new", "send dan"]);
    assert_eq!(office.status(id).await, PlanStatus::Applied);
}

async fn a_write_while_it_waits_fails_it_before_any_step(office: Office) {
    let id = office.approved(&[send("dan"), edit("a", "planned")]).await;
    assert!(!call(&having_read(office.gate.trace(bob()), &["a"]).await, edit("a", "other")).await.is_error());
    assert_eq!(code(office.gate.apply(&bob(), id).await), "stale_read");
    assert_eq!(office.desk.effects(), ["edit a other"]);

    let plan = office.plan(id).await;
    assert_eq!((plan.status, office.outcomes(id).await), (PlanStatus::Failed, vec![None, None]));
    assert_eq!(plan.moves[2].note.as_deref(), Some("doc:a changed while it waited, so no step was run"));
}

async fn a_change_behind_the_gates_back_does_too(office: Office) {
    office.desk.put("old", "one");
    let planner = office.planner(&[]).await;
    assert!(!call(&planner, ("read_page", json!({"name": "old"}))).await.is_error());
    for name in ["old", "new"] {
        let text = plan(&[send("dan"), ("write_page", json!({"name": name, "text": "planned"}))]);
        let id = office.gate.approve(&bob(), planner.propose(&text).await.unwrap().id).await.unwrap().id;
        office.desk.put(name, "someone else's");
        assert_eq!(code(office.gate.apply(&bob(), id).await), "stale_read");
        assert_eq!(office.status(id).await, PlanStatus::Failed);
    }
    assert_eq!(office.desk.effects(), [""; 0]);
}

async fn of_two_plans_on_the_same_evidence_only_one_applies(office: Office) {
    let (one, other) = (office.approved(&[edit("a", "1")]).await, office.approved(&[edit("a", "2")]).await);
    let bob = bob();
    let (one, other) = tokio::join!(office.gate.apply(&bob, one), office.gate.apply(&bob, other));
    assert_ne!(one.is_ok(), other.is_ok());
    assert_eq!(office.desk.effects(), [if one.is_ok() { "edit a 1" } else { "edit a 2" }]);
}

async fn later_steps_rest_on_earlier_ones(office: Office) {
    let page = |tool, text| (tool, json!({"name": "new", "text": text}));
    let steps = [
        edit("a", "1"),
        edit("a", "2"),
        page("write_page", "x"),
        page("append_page", "y"),
        page("append_page", "z"),
    ];
    let applied = office.gate.apply(&bob(), office.approved(&steps).await).await.unwrap();
    assert_eq!(applied.replies[1].text(), "a says 2");
    assert_eq!(office.desk.effects()[..2], ["edit a 1", "edit a 2"]);
    assert_eq!(std::fs::read_to_string(office.desk.0.join("new")).unwrap(), "xyz");
}

async fn a_check_sees_the_frozen_evidence(office: Office) {
    let planner = office.planner(&["a"]).await;
    planner.user_said("publish a");
    let id = planner.propose(&plan(&[("publish_doc", json!({"id": "a"}))])).await.unwrap().id;
    planner.forget_all();
    office.gate.approve(&bob(), id).await.unwrap();
    office.gate_with(|gate| gate).apply(&bob(), id).await.unwrap();
    assert_eq!(office.desk.effects(), ["publish a"]);
}

async fn a_failing_step_stops_the_plan(office: Office) {
    let id = office.approved(&[edit("a", "1"), edit("b", "nonsense"), send("dan")]).await;
    let error = office.gate.apply(&bob(), id).await.unwrap_err();
    assert_eq!(error.to_string(), format!("plan {id} failed at step 2: the editor rejected it"));
    assert_eq!(office.status(id).await, PlanStatus::Failed);
    assert_eq!(office.outcomes(id).await, [Some(Status::Succeeded), Some(Status::Failed), None]);
    assert_eq!(code(office.gate.apply(&bob(), id).await), "plan_not_applicable");
    assert_eq!(office.desk.effects(), ["edit a 1"]);
}

async fn an_unknown_step_shows_how_it_was_settled(office: Office) {
    let id = office.approved(&[send("nowhere"), edit("a", "1")]).await;
    assert_eq!(code(office.gate.apply(&bob(), id).await), "plan_failed");
    assert_eq!(office.outcomes(id).await, [Some(Status::Unknown), None]);
    office.gate.settle(office.rows(id).await[0].id, Finding::Happened(json!(null)), "bob").await.unwrap();
    assert_eq!(office.outcomes(id).await, [Some(Status::Succeeded), None]);
    assert_eq!(office.desk.effects(), [""; 0]);
}

async fn only_an_approved_plan_applies(office: Office) {
    let (proposed, rejected) = (office.proposed(&[send("dan")]).await, office.proposed(&[send("dan")]).await);
    let (revoked, expired) = (office.approved(&[send("dan")]).await, office.approved(&[send("dan")]).await);
    for id in [rejected, revoked] {
        office.gate.reject(&bob(), id, "no").await.unwrap();
        assert_eq!(code(office.gate.approve(&bob(), id).await), "plan_not_applicable");
    }
    for id in [proposed, rejected, revoked] {
        assert_eq!(code(office.gate.apply(&bob(), id).await), "plan_not_applicable");
    }
    let error = office.gate_next_month().apply(&bob(), expired).await.unwrap_err();
    assert_eq!(error.to_string(), format!("plan {expired} is expired, so it cannot be applied."));
    assert_eq!(office.desk.effects(), [""; 0]);
}

/// Starts to apply a plan on `gate`, and returns once it has stalled between its two edits.
async fn stalled(
    office: &Office,
    gate: readfirst::Gate,
) -> (Id, tokio::task::JoinHandle<Result<readfirst::plan::Applied, GateError>>) {
    let id = office.approved(&[edit("a", "1"), ("stall_reading", json!({})), edit("a", "2")]).await;
    let applying = tokio::spawn(async move { gate.apply(&bob(), id).await });
    office.desk.until("stalled").await;
    (id, applying)
}

async fn it_outlives_a_caller_that_goes_away(office: Office) {
    let (id, applying) = stalled(&office, office.gate.clone()).await;
    applying.abort();
    assert!(applying.await.unwrap_err().is_cancelled());
    assert_eq!(office.outcomes(id).await, [Some(Status::Succeeded), None, None]);
    assert_eq!(code(office.gate.reject(&bob(), id, "").await), "plan_not_applicable");

    office.desk.put("go on", "");
    office.gate.shutdown().await.unwrap();
    assert_eq!(office.desk.effects(), ["edit a 1", "edit a 2"]);
    assert_eq!(office.status(id).await, PlanStatus::Applied);
}

async fn a_slow_step_keeps_its_lease(office: Office) {
    let (id, applying) =
        stalled(&office, office.gate_with(|gate| gate.plan_lease(Duration::from_millis(300)))).await;
    // Read from the store, so that a slow machine cannot make the looking end the plan.
    let deadline = async || office.stored_plans().await[0].deadline;
    let first = deadline().await;
    eventually(|| async { Timestamp::now() > first && deadline().await > Timestamp::now() }).await;
    office.desk.put("go on", "");
    applying.await.unwrap().unwrap();
    assert_eq!(office.status(id).await, PlanStatus::Applied);
}

async fn an_applier_that_was_given_up_on_runs_no_more_steps(office: Office) {
    let (id, applying) =
        stalled(&office, office.gate_with(|gate| gate.plan_lease(Duration::from_millis(300)))).await;
    let given_up = office.gate_next_month().plan(&bob(), id).await.unwrap();
    assert_eq!(given_up.status, PlanStatus::Failed);
    eventually(|| async { Timestamp::now() > given_up.deadline }).await;
    office.desk.put("go on", "");
    assert!(matches!(applying.await.unwrap(), Err(GateError::PlanFailed { step: Some(3), .. })));
    assert_eq!(office.desk.effects(), ["edit a 1"]);
    assert_eq!(office.plan(id).await.moves, given_up.moves);
}

async fn a_shadowed_step_keeps_the_whole_plan_waiting(office: Office) {
    let id = office.approved(&[edit("a", "1"), send("dan")]).await;
    let shadowing = office.gate_with(|gate| gate.tool_mode("send", Mode::Shadow));
    assert_eq!(code(shadowing.apply(&bob(), id).await), "shadowed");
    assert_eq!(code(office.gate_without_tools().apply(&bob(), id).await), "unknown_tool");
    assert_eq!((office.status(id).await, office.desk.effects().len()), (PlanStatus::Approved, 0));
}

async fn a_trace_lends_its_state(office: Office) {
    let id = office.approved(&[send("dan"), ("sign", json!({}))]).await;
    assert_eq!(code(office.gate.apply(&bob(), id).await), "unavailable");
    assert_eq!(
        code(office.gate.trace(alice()).with_state(Pen("red")).apply(id).await),
        "self_approval_forbidden"
    );
    let applied = office.gate.trace(bob()).with_state(Pen("blue")).apply(id).await.unwrap();
    assert_eq!(office.desk.effects(), ["send dan", "sign blue"]);
    assert_eq!(applied.replies[1].text(), office.rows(id).await[1].key.to_string());
}

async fn a_newer_format_is_refused_by_name(office: Office) {
    let mut plan = office.plan(office.approved(&[send("dan")]).await).await;
    let whole = office.store.sealed(plan.id).await.unwrap().unwrap();
    for (sealed, words) in [
        (r#"{"version":2,"calls":["hunter2"]}"#, "format 2"),
        (r#"{"version":"hunter2"}"#, "damaged"),
        (r#"{"version":1}"#, "damaged"),
        (&whole.replacen(r#""version":1"#, r#""version":2"#, 1), "format 2"),
    ] {
        plan.id = Id::mint();
        office.store.add_plan(plan.clone(), sealed.into()).await.unwrap();
        let error = office.gate.apply(&bob(), plan.id).await.unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
        assert_eq!(office.status(plan.id).await, PlanStatus::Approved);
    }
}
