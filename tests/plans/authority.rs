use readfirst::plan::{PlanQuery, PlanStatus, REVIEW};
use readfirst::{GateBuilder, Id, Scope};
use serde_json::json;

use crate::office::{Office, alice, bob, clerk, code, edit, plan, send};

on_every_store![
    the_proposer_neither_approves_nor_applies,
    a_gate_can_let_them_unless_a_tool_names_an_approver,
    being_allowed_the_tools_is_not_being_a_reviewer,
    a_reviewer_must_be_able_to_read_what_it_touches,
    an_approver_capability_does_not_cover_other_steps,
    an_unauthorised_applier_leaves_it_approved,
    an_id_never_issued_or_of_another_tenant_is_not_found,
    of_two_decisions_at_once_each_is_recorded_or_refused,
];

async fn the_proposer_neither_approves_nor_applies(office: Office) {
    let (id, alice) = (office.proposed(&[send("dan")]).await, alice().grant(REVIEW));
    assert_eq!(code(office.gate.approve(&alice, id).await), "self_approval_forbidden");
    office.gate.approve(&bob(), id).await.unwrap();
    assert_eq!(code(office.gate.apply(&alice, id).await), "self_approval_forbidden");
    let withdrawn = office.gate.reject(&Scope::new("alice"), id, "changed my mind").await.unwrap();
    assert_eq!(withdrawn.moves[1].note.as_deref(), Some("changed my mind"));
    assert_eq!((withdrawn.status, office.desk.effects().len()), (PlanStatus::Rejected, 0));
}

async fn a_gate_can_let_them_unless_a_tool_names_an_approver(office: Office) {
    let gate = office.gate_with(GateBuilder::allow_self_approval);
    let id = office.proposed(&[("pay", json!({"cents": 100}))]).await;
    assert_eq!(code(gate.approve(&alice().read_only(), id).await), "missing_capability");
    gate.approve(&alice(), id).await.unwrap();
    gate.apply(&alice(), id).await.unwrap();

    let id = office.proposed(&[("pay", json!({"cents": 101}))]).await;
    assert_eq!(code(gate.approve(&alice().grant("treasurer"), id).await), "self_approval_forbidden");
    assert_eq!(office.desk.effects(), ["pay 100"]);
}

async fn being_allowed_the_tools_is_not_being_a_reviewer(office: Office) {
    let id = office.proposed(&[send("dan")]).await;
    for outsider in [clerk("carol"), bob().read_only()] {
        assert_eq!(office.gate.plans(&outsider, PlanQuery::new()).await.unwrap(), []);
        assert_eq!(code(office.gate.review(&outsider, id).await), "plan_not_found");
        assert_eq!(code(office.gate.approve(&outsider, id).await), "missing_capability");
        assert_eq!(code(office.gate.reject(&outsider, id, "").await), "missing_capability");
    }
    assert_eq!(office.gate.plan(&Scope::new("alice"), id).await.unwrap().status, PlanStatus::Proposed);
}

async fn a_reviewer_must_be_able_to_read_what_it_touches(office: Office) {
    let id = office.proposed(&[edit("a", "1"), edit("b", "2")]).await;
    let narrow = bob().only_reads(["doc:a"]);
    assert_eq!(code(office.gate.plan(&narrow, id).await), "plan_not_found");
    assert_eq!(code(office.gate.approve(&narrow, id).await), "out_of_scope");

    let own = office.gate.plan(&alice().grant(REVIEW).only_reads(["doc:a"]), id).await.unwrap();
    assert_eq!([own.steps[0].preview.is_some(), own.steps[1].preview.is_some()], [true, false]);
    assert_eq!(office.gate.plan(&alice(), id).await.unwrap().steps[0].preview, None);
}

async fn an_approver_capability_does_not_cover_other_steps(office: Office) {
    let id = office.proposed(&[("pay", json!({"cents": 500})), send("dan")]).await;
    for lacking in [bob(), Scope::new("tess").grant("treasurer")] {
        assert_eq!(code(office.gate.approve(&lacking, id).await), "missing_capability");
    }
    office.gate.approve(&bob().grant("treasurer"), id).await.unwrap();
    office.gate.apply(&bob(), id).await.unwrap();
    assert_eq!(office.desk.effects(), ["pay 500", "send dan"]);
}

async fn an_unauthorised_applier_leaves_it_approved(office: Office) {
    let id = office.approved(&[send("dan"), edit("a", "1"), ("pay", json!({"cents": 50}))]).await;
    for (applier, refusal) in [
        (Scope::new("carol").grant("send"), "missing_capability"),
        (bob().only_writes(["doc:b"]), "out_of_scope"),
        (bob().limit("cents", 49), "over_limit"),
    ] {
        assert_eq!(code(office.gate.apply(&applier, id).await), refusal);
    }
    assert_eq!((office.status(id).await, office.desk.effects().len()), (PlanStatus::Approved, 0));
    office.gate.apply(&bob(), id).await.unwrap();
    assert_eq!(office.desk.effects().len(), 3);
}

async fn an_id_never_issued_or_of_another_tenant_is_not_found(office: Office) {
    let theirs = office.gate.trace(alice().tenant("acme")).propose(&plan(&[send("dan")])).await.unwrap().id;
    office.gate.approve(&bob().tenant("acme"), theirs).await.unwrap();
    for id in [Id::mint(), theirs] {
        assert_eq!(code(office.gate.plan(&bob(), id).await), "plan_not_found");
        assert_eq!(code(office.gate.approve(&bob(), id).await), "plan_not_found");
        assert_eq!(code(office.gate.reject(&alice(), id, "").await), "plan_not_found");
        assert_eq!(code(office.gate.apply(&bob(), id).await), "plan_not_found");
    }
    let mut query = PlanQuery::new();
    query.tenant = Some("acme".into());
    assert_eq!(office.gate.plans(&bob(), query).await.unwrap(), []);
    office.gate.apply(&bob().tenant("acme"), theirs).await.unwrap();
    assert_eq!(office.desk.effects(), ["send dan"]);
}

async fn of_two_decisions_at_once_each_is_recorded_or_refused(office: Office) {
    let (bob, rita) = (bob(), Scope::new("rita").grant(REVIEW));
    let id = office.proposed(&[send("dan")]).await;
    let (first, second) = tokio::join!(office.gate.approve(&bob, id), office.gate.approve(&rita, id));
    assert_ne!(first.is_ok(), second.is_ok());
    assert_eq!(office.plan(id).await.approver(), Some(if first.is_ok() { "bob" } else { "rita" }));

    let (applied, rejected) = tokio::join!(office.gate.apply(&bob, id), office.gate.reject(&rita, id, ""));
    assert_ne!(applied.is_ok(), rejected.is_ok());
    assert_eq!(office.desk.effects().len(), usize::from(applied.is_ok()));
}
