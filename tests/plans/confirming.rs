use readfirst::audit::{Finding, Query, Status};
use readfirst::plan::PlanStatus;
use readfirst::{GateBuilder, Scope, ToolCall};
use serde_json::json;

use crate::office::{Office, alice, bob, call, clerk, code, delete, edit, having_read, held, send};

on_every_store![
    an_approval_covers_the_stored_arguments_alone,
    a_send_beside_a_held_delete_runs_once,
    nobody_is_asked_about_a_call_that_would_be_refused,
    a_repeated_call_is_the_same_plan_while_that_is_open,
    a_call_on_newer_evidence_is_another_plan,
    an_approver_is_a_second_person,
    one_switch_holds_every_destructive_call,
    a_hosts_key_finds_the_result_after_approval,
    program_code_is_held_too,
    an_applied_call_counts_as_made_in_its_own_conversation,
    a_rewording_that_was_approved_meanwhile_does_not_run_as_well,
    an_approved_call_waits_for_an_unknown_write_to_be_settled,
];

async fn an_approval_covers_the_stored_arguments_alone(office: Office) {
    let trace = having_read(office.gate.trace(alice()), &["a", "b"]).await;
    let id = held(&call(&trace, delete("a")).await);
    office.gate.approve(&alice(), id).await.unwrap();
    assert_ne!(held(&call(&trace, delete("b")).await), id);
    assert_eq!(held(&call(&trace, delete("a")).await), id, "approval alone runs nothing");
    assert_eq!(office.desk.effects(), [""; 0]);
    office.gate.apply(&alice(), id).await.unwrap();
    assert_eq!(office.desk.effects(), ["delete a"]);
}

async fn a_send_beside_a_held_delete_runs_once(office: Office) {
    let trace = having_read(office.gate.trace(alice()), &["a"]).await;
    let message = [send("dan"), delete("a")].map(|(tool, arguments)| ToolCall::from_value(tool, &arguments));
    let id = held(&trace.dispatch(message.clone()).await[1]);
    let row = office.gate.audit(Query::new().status(Status::Held)).await.unwrap().remove(0);
    assert_eq!(row.end.unwrap().plan, Some(id));

    office.gate.approve(&alice(), id).await.unwrap();
    trace.apply(id).await.unwrap();
    let again = trace.dispatch(message).await;
    assert_eq!(
        again.iter().map(|reply| reply.refusal().unwrap().code()).collect::<Vec<_>>(),
        ["duplicate", "stale_read"]
    );
    assert_eq!(office.desk.effects(), ["send dan", "delete a"]);
}

async fn nobody_is_asked_about_a_call_that_would_be_refused(office: Office) {
    let trace = having_read(office.gate.trace(alice()), &["a"]).await;
    let powerless = having_read(office.gate.trace(Scope::new("eve")), &["a"]).await;
    for (trace, made, refusal) in [
        (&trace, ("delete_doc", json!({"id": []})), "invalid_arguments"),
        (&trace, delete("unread"), "not_read"),
        (&trace, ("pay", json!({"cents": 1001})), "over_limit"),
        (&powerless, delete("a"), "missing_capability"),
    ] {
        assert_eq!(call(trace, made).await.refusal().unwrap().code(), refusal);
    }
    assert_eq!(office.stored_plans().await, []);
}

async fn a_repeated_call_is_the_same_plan_while_that_is_open(office: Office) {
    let hold = async |gate: &readfirst::Gate, scope| {
        held(&call(&having_read(gate.trace(scope), &["a"]).await, delete("a")).await)
    };
    let first = hold(&office.gate, alice()).await;
    assert_eq!(hold(&office.gate, alice()).await, first);
    assert_ne!(hold(&office.gate, clerk("carol")).await, first);

    office.gate.reject(&alice(), first, "").await.unwrap();
    let second = hold(&office.gate, alice()).await;
    assert_ne!(second, first);
    assert_ne!(hold(&office.gate_next_month(), alice()).await, second);
    assert_eq!(office.status(second).await, PlanStatus::Expired);
}

async fn a_call_on_newer_evidence_is_another_plan(office: Office) {
    let trace = having_read(office.gate.trace(alice()), &["a"]).await;
    let old = held(&call(&trace, delete("a")).await);
    assert!(!call(&trace, edit("a", "new")).await.is_error());
    let new = held(&call(&trace, delete("a")).await);
    for id in [old, new] {
        office.gate.approve(&alice(), id).await.unwrap();
    }
    assert_eq!(code(office.gate.apply(&alice(), old).await), "stale_read");
    office.gate.apply(&alice(), new).await.unwrap();
    assert_eq!(office.desk.effects(), ["edit a new", "delete a"]);
}

async fn an_approver_is_a_second_person(office: Office) {
    let (alice, tess) = (alice().grant("treasurer"), clerk("tess").grant("treasurer"));
    let trace = office.gate.trace(alice.clone());
    assert_eq!(call(&trace, ("pay", json!({"cents": 100}))).await.text(), "100");
    let id = held(&call(&trace, ("pay", json!({"cents": 101}))).await);
    assert_eq!(code(office.gate.approve(&alice, id).await), "self_approval_forbidden");
    assert_eq!(code(office.gate.approve(&bob(), id).await), "missing_capability");
    office.gate.approve(&tess, id).await.unwrap();
    office.gate.apply(&tess, id).await.unwrap();
    assert_eq!(office.desk.effects(), ["pay 100", "pay 101"]);
}

async fn one_switch_holds_every_destructive_call(office: Office) {
    let gate = office.gate_with(GateBuilder::confirm_destructive);
    let trace = having_read(gate.trace(alice()), &["a", "b"]).await;
    let id = held(&call(&trace, ("shred_doc", json!({"id": "a"}))).await);
    assert!(!call(&trace, edit("b", "1")).await.is_error());
    gate.approve(&alice(), id).await.unwrap();
    gate.apply(&alice(), id).await.unwrap();
    assert_eq!(office.desk.effects(), ["edit b 1", "shred a"]);
}

async fn a_hosts_key_finds_the_result_after_approval(office: Office) {
    let tess = clerk("tess").grant("treasurer");
    let request = async |key| {
        let call = ToolCall::new("pay", r#"{"cents":500}"#).with_key(key);
        office.gate.trace(alice()).dispatch([call]).await.remove(0)
    };
    let id = held(&request("invoice-1").await);
    assert_ne!(held(&request("invoice-2").await), id);
    office.gate.approve(&tess, id).await.unwrap();
    office.gate.apply(&tess, id).await.unwrap();
    assert_eq!(request("invoice-1").await.text(), "500");
    assert_eq!(office.desk.effects(), ["pay 500"]);
}

async fn program_code_is_held_too(office: Office) {
    let id = held(&call(&office.gate.ungrounded(clerk("cron")), delete("a")).await);
    office.gate.approve(&bob(), id).await.unwrap();
    office.gate.apply(&bob(), id).await.unwrap();
    assert!(office.rows(id).await[0].origin.ungrounded);
    assert_eq!(office.desk.effects(), ["delete a"]);
}

async fn an_applied_call_counts_as_made_in_its_own_conversation(office: Office) {
    let trace = office.gate.trace(alice());
    for (text, repeated) in [("hello", "duplicate"), ("lost", "outcome_unknown")] {
        let announce = || call(&trace, ("announce", json!({"text": text})));
        let id = held(&announce().await);
        office.gate.approve(&bob(), id).await.unwrap();
        assert_eq!(office.gate.apply(&bob(), id).await.is_ok(), text == "hello");
        assert_eq!(announce().await.refusal().unwrap().code(), repeated);
    }
    assert_eq!(office.desk.effects(), ["announce hello", "announce lost"]);
}

async fn an_approved_call_waits_for_an_unknown_write_to_be_settled(office: Office) {
    let trace = office.gate.trace(alice());
    let mut plans = Vec::new();
    for text in ["lost", "hello"] {
        let id = held(&call(&trace, ("announce", json!({"text": text}))).await);
        plans.push(office.gate.approve(&bob(), id).await.unwrap().id);
    }
    assert_eq!(code(office.gate.apply(&bob(), plans[0]).await), "plan_failed");
    assert_eq!(code(office.gate.apply(&bob(), plans[1]).await), "outcome_unknown");
    assert_eq!(office.status(plans[1]).await, PlanStatus::Approved);

    let lost = office.rows(plans[0]).await[0].id;
    office.gate.settle(lost, Finding::Happened(json!(null)), "bob").await.unwrap();
    office.gate.apply(&alice(), plans[1]).await.unwrap();
    assert_eq!(office.desk.effects(), ["announce lost", "announce hello"]);
}

async fn a_rewording_that_was_approved_meanwhile_does_not_run_as_well(office: Office) {
    let trace = office.gate.trace(alice());
    let first = held(&call(&trace, ("announce", json!({"text": "lost"}))).await);
    let reworded = held(&call(&trace, ("announce", json!({"text": "Lost!"}))).await);
    for id in [first, reworded] {
        office.gate.approve(&alice(), id).await.unwrap();
    }
    office.gate.apply(&alice(), first).await.unwrap_err();
    let lost = office.rows(first).await[0].id;
    office.gate.settle(lost, Finding::Happened(json!(null)), "bob").await.unwrap();
    assert_eq!(code(office.gate.apply(&alice(), reworded).await), "plan_failed");
    assert_eq!(office.outcomes(reworded).await, [Some(Status::Refused)]);
    assert_eq!(office.desk.effects(), ["announce lost"]);
}
