//! A retry joins the attempt whose outcome was lost.

use std::sync::atomic::Ordering;
use std::time::Duration;

use readfirst::audit::Status;
use serde_json::json;

use crate::bank::{Next, charge};
use crate::world::{Model, World, gets, payment, scope};

on_every_store![
    a_retry_with_a_new_call_id_gets_the_first_result,
    a_reworded_retry_is_told_what_already_happened,
    a_retry_after_a_restart_gets_the_first_result,
    a_retry_after_start_up_has_reconciled_gets_the_first_result,
    the_same_call_long_after_a_settlement_is_a_new_request,
    somebody_elses_identical_charge_is_their_own,
    a_direct_retry_gets_the_first_result_as_its_own_type,
    retries_that_race_from_two_gates_charge_once,
    a_charge_that_did_not_happen_runs_again_with_its_first_key_after_the_grace_period,
    a_key_is_spent_once_its_retry_has_failed,
    a_retry_does_not_inherit_grounds_that_have_gone_stale,
    a_reconcile_hook_that_fails_settles_nothing,
    gate_reconcile_settles_what_its_hooks_can,
    an_idempotent_write_is_settled_by_an_identical_retry_only,
    an_idempotent_retry_that_fails_leaves_the_first_attempt_unknown,
    the_model_can_neither_see_nor_choose_the_key,
];

async fn a_retry_with_a_new_call_id_gets_the_first_result(world: World) {
    let (model, first) = world.lose("charge", Next::CommitAndHang).await;
    assert_eq!(world.row(first).await.status, Status::Unknown);
    gets!(model.send(payment("charge", 1, 500).with_id("call_2")), "receipt 1");
    gets!(model.pay("charge", 1, 500), "duplicate");
    let row = world.row(first).await;
    assert_eq!((row.status, &*row.settlement.unwrap().by), (Status::Succeeded, "(reconcile)"));
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_reworded_retry_is_told_what_already_happened(world: World) {
    let (model, _) = world.lose("charge", Next::CommitAndHang).await;
    let reworded = json!({"id": 1, "cents": 500, "memo": "second try"});
    let reply = model.call("charge", reworded.clone()).await;
    assert!(reply.is_error() && reply.text().contains("receipt 1"), "{}", reply.text());
    gets!(model.call("charge", reworded), "stale_read");
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_retry_after_a_restart_gets_the_first_result(world: World) {
    world.lose("charge", Next::CommitAndHang).await;
    let model = world.restart().await.model("alice").await;
    gets!(model.pay("charge", 1, 500), "receipt 1");
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_retry_after_start_up_has_reconciled_gets_the_first_result(world: World) {
    world.lose("charge", Next::CommitAndHang).await;
    let world = world.restart().await;
    assert_eq!(world.gate.reconcile().await.unwrap(), 1);
    gets!(world.model("alice").await.pay("charge", 1, 500), "receipt 1");
    assert_eq!(world.bank.effects(), [500]);
}

async fn the_same_call_long_after_a_settlement_is_a_new_request(world: World) {
    world.lose("charge", Next::CommitAndHang).await;
    world.gate.reconcile().await.unwrap();
    world.pass(Duration::from_hours(30 * 24));
    gets!(world.model("alice").await.pay("charge", 1, 500), "receipt 2");
    assert_eq!(world.bank.effects(), [500, 500]);
}

async fn somebody_elses_identical_charge_is_their_own(world: World) {
    world.lose("charge", Next::CommitAndHang).await;
    let bob = world.model("bob").await;
    gets!(bob.pay("charge", 1, 500), "stale_read");
    bob.read(1).await;
    gets!(bob.pay("charge", 1, 500), "receipt 2");
    assert_ne!(world.bank.keys()[0], world.bank.keys()[1]);
}

async fn a_direct_retry_gets_the_first_result_as_its_own_type(world: World) {
    let (model, _) = world.lose("charge", Next::CommitAndHang).await;
    assert_eq!(model.0.run(charge(&world.bank, 1, 500, None)).await.unwrap(), "receipt 1");
    assert_eq!(world.bank.effects(), [500]);
}

async fn retries_that_race_from_two_gates_charge_once(world: World) {
    let (model, _) = world.lose("charge", Next::Hang).await;
    world.pass_grace();
    let twin = Model(world.restart().await.gate.resume(&model.0.snapshot(), scope("alice")).unwrap());
    let replies = tokio::join!(model.pay("charge", 1, 500), twin.pay("charge", 1, 500));
    assert!(replies.0.text().contains("receipt 1") && replies.1.text().contains("receipt 1"), "{replies:?}");
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_charge_that_did_not_happen_runs_again_with_its_first_key_after_the_grace_period(world: World) {
    let (model, first) = world.lose("charge", Next::Hang).await;
    gets!(model.pay("charge", 1, 500), "outcome_unknown");
    world.pass_grace();
    gets!(model.pay("charge", 1, 500), "receipt 1");
    assert_eq!(world.row(first).await.status, Status::Failed);

    // The retry moved the trace's view forward, and the next request is a new one.
    gets!(model.pay("charge", 1, 70), "receipt 2");
    let keys = world.bank.keys();
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
    assert_eq!(world.bank.effects(), [500, 70]);
}

/// A backend that remembers keys would answer the same key with the same failure for ever.
async fn a_key_is_spent_once_its_retry_has_failed(world: World) {
    let (model, _) = world.lose("charge", Next::Hang).await;
    world.pass_grace();
    world.bank.will(Next::Fail("declined"));
    gets!(model.pay("charge", 1, 500), "Error: declined");
    gets!(model.pay("charge", 1, 300), "receipt 1");
    let keys = world.bank.keys();
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

async fn a_retry_does_not_inherit_grounds_that_have_gone_stale(world: World) {
    let (model, _) = world.lose("charge", Next::Hang).await;
    world.pass_grace();
    gets!(world.model("bob").await.pay("wire", 1, 9), "receipt 1");
    gets!(model.pay("charge", 1, 500), "stale_read");
    assert_eq!(world.bank.effects(), [9]);
}

async fn a_reconcile_hook_that_fails_settles_nothing(world: World) {
    let (model, first) = world.lose("charge", Next::CommitAndHang).await;
    world.pass_grace();
    world.bank.lookups_fail.store(true, Ordering::SeqCst);
    gets!(model.pay("charge", 1, 500), "outcome_unknown");
    assert_eq!(world.gate.reconcile().await.unwrap(), 0);
    assert_eq!(world.unsettled().await, [first]);
    assert_eq!(world.bank.effects(), [500]);
}

async fn gate_reconcile_settles_what_its_hooks_can(world: World) {
    let (model, happened) = world.lose("charge", Next::CommitAndHang).await;
    model.read(3).await;
    [Next::Hang; 2].into_iter().for_each(|next| world.bank.will(next));
    let lost = gets!(model.pay("charge", 2, 7), "outcome_unknown");
    let hookless = gets!(model.pay("wire", 3, 7), "outcome_unknown");

    assert_eq!(world.gate.reconcile().await.unwrap(), 1);
    assert_eq!(world.row(happened).await.result().unwrap(), r#""receipt 1""#);
    world.pass_grace();
    assert_eq!(world.gate.reconcile().await.unwrap(), 1);
    assert_eq!(world.row(lost).await.status, Status::Failed);
    assert_eq!(world.unsettled().await, [hookless]);
}

async fn an_idempotent_write_is_settled_by_an_identical_retry_only(world: World) {
    let (model, _) = world.lose("deposit", Next::CommitAndHang).await;
    gets!(model.pay("deposit", 1, 501), "outcome_unknown");
    gets!(world.model("bob").await.pay("deposit", 1, 500), "outcome_unknown");
    world.bank.will(Next::Hang);
    gets!(model.pay("deposit", 1, 500), "outcome_unknown");
    gets!(model.pay("deposit", 1, 500), "receipt 1");
    assert_eq!(world.unsettled().await, []);
    gets!(model.pay("deposit", 1, 70), "receipt 2");
    assert_eq!(world.bank.effects(), [500, 70]);
}

async fn an_idempotent_retry_that_fails_leaves_the_first_attempt_unknown(world: World) {
    let (model, first) = world.lose("deposit", Next::CommitAndHang).await;
    world.bank.will(Next::Fail("closed for the night"));
    assert!(model.pay("deposit", 1, 500).await.is_error());
    assert_eq!(world.unsettled().await, [first]);
    gets!(model.pay("wire", 1, 9), "outcome_unknown");
    gets!(world.restart().await.model("alice").await.pay("deposit", 1, 500), "receipt 1");
    assert_eq!(world.bank.effects(), [500]);
}

async fn the_model_can_neither_see_nor_choose_the_key(world: World) {
    let model = world.model("alice").await;
    assert!(!format!("{:?}", model.0.tools()).to_lowercase().contains("\"key"));
    for field in ["key", "idempotency_key"] {
        gets!(model.call("wire", json!({"id": 1, "cents": 5, field: "mine"})), "invalid_arguments");
    }
    gets!(model.send(payment("wire", 1, 5).with_id("mine")), "receipt 1");
    gets!(model.send(payment("wire", 1, 5).with_id("mine")), "receipt 2");
    let keys = world.bank.keys();
    assert!(keys[0] != keys[1] && !keys.contains(&"mine".into()), "{keys:?}");
}
