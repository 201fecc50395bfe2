//! What each ending leaves behind, and how a person or a fresh read lifts a hold.

use readfirst::audit::{Finding, Status, Timestamp};
use readfirst::{Id, Mode, SettleError, ToolCall};
use serde_json::json;

use crate::bank::Next;
use crate::world::{Model, World, gets, payment, scope};

on_every_store![
    each_ending_leaves_its_own_status,
    a_failed_write_may_be_tried_again,
    a_shadowed_write_runs_nothing_and_stales_nothing,
    a_read_that_times_out_is_only_unavailable,
    an_unknown_write_holds_its_resource_in_every_trace_and_across_restarts,
    a_panic_leaves_the_write_unknown,
    a_write_with_no_resource_holds_its_tool_in_its_own_trace,
    a_person_says_that_it_happened,
    a_person_says_that_it_did_not_happen_after_the_grace_period,
    only_an_unknown_write_can_be_settled_and_only_once,
    a_read_after_the_grace_period_lifts_a_reversible_hold,
    lifting_a_hold_stales_every_older_read_of_what_it_held,
    pruning_leaves_an_unknown_write_and_its_hold,
];

async fn each_ending_leaves_its_own_status(world: World) {
    let world = world.restart_with(|gate| gate.tool_mode("adjust", Mode::Shadow)).await;
    let model = world.model("alice").await;
    let succeeded = gets!(model.pay("wire", 1, 1), "receipt 1");
    [Next::Fail("no funds"), Next::Hang].into_iter().for_each(|next| world.bank.will(next));
    for (call, status) in [
        (succeeded, Status::Succeeded),
        (gets!(model.pay("wire", 1, 2), "Error: no funds"), Status::Failed),
        (gets!(model.pay("wire", 1, 3), "outcome_unknown"), Status::Unknown),
        (gets!(model.pay("wire", 9, 4), "not_read"), Status::Refused),
        (gets!(model.pay("adjust", 2, 5), "shadowed"), Status::Shadowed),
        (gets!(model.call("close", json!({"id": 2})), "approval_required"), Status::Held),
    ] {
        assert_eq!(world.row(call).await.status, status);
    }
    assert_eq!(world.bank.effects(), [1]);
}

async fn a_failed_write_may_be_tried_again(world: World) {
    let (model, bystander) = (world.model("alice").await, world.model("bob").await);
    [Next::Fail("declined"); 2].into_iter().for_each(|next| world.bank.will(next));
    gets!(model.pay("charge", 1, 500), "Error: declined");
    gets!(bystander.pay("wire", 1, 9), "Error: declined");
    gets!(model.pay("charge", 1, 500), "receipt 1");
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_shadowed_write_runs_nothing_and_stales_nothing(world: World) {
    let world = world.restart_with(|gate| gate.tool_mode("charge", Mode::Shadow)).await;
    let (model, bystander) = (world.model("alice").await, world.model("bob").await);
    assert!(!model.pay("charge", 1, 500).await.is_error());
    assert!(world.bank.keys().is_empty());
    gets!(bystander.pay("wire", 1, 9), "receipt 1");
}

async fn a_read_that_times_out_is_only_unavailable(world: World) {
    let model = world.model("alice").await;
    let read = gets!(model.call("get_slowly", json!({"id": 3})), "unavailable");
    assert_eq!(world.row(read).await.status, Status::Failed);
    gets!(model.pay("wire", 3, 9), "not_read");
    model.read(3).await;
    gets!(model.pay("wire", 3, 9), "receipt 1");
}

async fn an_unknown_write_holds_its_resource_in_every_trace_and_across_restarts(world: World) {
    let (model, _) = world.lose("wire", Next::CommitAndHang).await;
    world.pass_grace();
    model.read(1).await;
    let program = Model(world.gate.ungrounded(scope("cron")));
    for model in [&model, &world.model("bob").await, &world.restart().await.model("alice").await, &program] {
        gets!(model.pay("wire", 1, 500), "outcome_unknown");
        gets!(model.pay("adjust", 1, 9), "outcome_unknown");
    }
    gets!(model.pay("wire", 2, 2), "receipt 2");
    gets!(Model(world.gate.ungrounded(scope("alice").tenant("other"))).pay("wire", 1, 3), "receipt 3");
    assert_eq!(world.bank.effects(), [500, 2, 3]);
}

async fn a_panic_leaves_the_write_unknown(world: World) {
    let (model, call) = world.lose("adjust", Next::CommitAndPanic).await;
    gets!(model.pay("adjust", 1, 500), "outcome_unknown");
    assert_eq!(world.unsettled().await, [call]);
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_write_with_no_resource_holds_its_tool_in_its_own_trace(world: World) {
    let model = world.model("alice").await;
    world.bank.will(Next::CommitAndHang);
    gets!(model.call("mail", json!({"cents": 1})), "outcome_unknown");
    gets!(model.call("mail", json!({"cents": 2})), "outcome_unknown");
    let resumed = Model(world.restart().await.gate.resume(&model.0.snapshot(), scope("alice")).unwrap());
    gets!(resumed.call("mail", json!({"cents": 2})), "outcome_unknown");
    gets!(model.call("remind", json!({"cents": 3})), "receipt 2");
    gets!(world.model("bob").await.call("mail", json!({"cents": 4})), "receipt 3");
    assert_eq!(world.bank.effects(), [1, 3, 4]);
}

async fn a_person_says_that_it_happened(world: World) {
    let bystander = world.model("bob").await;
    let (model, call) = world.lose("wire", Next::CommitAndHang).await;
    let desk = world.restart().await.gate;
    let row = desk.settle(call, Finding::Happened(json!("seen on the statement")), "carol").await.unwrap();
    assert_eq!((row.status, &*row.settlement.unwrap().by), (Status::Succeeded, "carol"));
    assert_eq!(world.unsettled().await, []);
    gets!(model.pay("wire", 1, 500), "seen on the statement");
    gets!(bystander.pay("wire", 1, 9), "stale_read");
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_person_says_that_it_did_not_happen_after_the_grace_period(world: World) {
    let (model, call) = world.lose("wire", Next::Hang).await;
    let settle = async || world.gate.settle(call, Finding::DidNotHappen, "carol").await;
    assert!(matches!(settle().await, Err(SettleError::TooSoon(_))));
    world.pass_grace();
    assert_eq!(settle().await.unwrap().status, Status::Failed);
    gets!(model.pay("wire", 1, 500), "receipt 1");
    assert_eq!(world.bank.keys()[0], world.bank.keys()[1]);
}

async fn only_an_unknown_write_can_be_settled_and_only_once(world: World) {
    let (model, call) = world.lose("wire", Next::Hang).await;
    world.pass_grace();
    let other = world.restart().await.gate;
    let answers = tokio::join!(
        world.gate.settle(call, Finding::DidNotHappen, "carol"),
        other.settle(call, Finding::Happened(json!(1)), "dave")
    );
    let ((Ok(row), Err(SettleError::NotUnknown(status))) | (Err(SettleError::NotUnknown(status)), Ok(row))) =
        answers
    else {
        panic!("{answers:?}");
    };
    assert_eq!((row.status, world.row(call).await.status), (status, status));

    let done = gets!(model.pay("wire", 2, 9), "receipt 1");
    let settle = async |call| world.gate.settle(call, Finding::DidNotHappen, "carol").await;
    assert!(matches!(settle(done).await, Err(SettleError::NotUnknown(Status::Succeeded))));
    assert!(matches!(settle(Id::mint()).await, Err(SettleError::NotFound(_))));
}

async fn a_read_after_the_grace_period_lifts_a_reversible_hold(world: World) {
    let (model, call) = world.lose("overdraft", Next::CommitAndHang).await;
    model.read(1).await;
    world.pass_grace();
    gets!(model.pay("overdraft", 1, 600), "outcome_unknown");
    let message = [ToolCall::new("get", r#"{"id":1}"#), payment("overdraft", 1, 600)];
    assert!(model.0.dispatch(message).await[1].is_error());

    gets!(model.pay("overdraft", 1, 600), "receipt 2");
    assert_eq!(world.row(call).await.status, Status::Unknown);
    assert_eq!(world.bank.effects(), [500, 600]);
}

async fn lifting_a_hold_stales_every_older_read_of_what_it_held(world: World) {
    let (model, bystander) = (world.model("alice").await, world.model("bob").await);
    world.bank.will(Next::CommitAndHang);
    gets!(model.call("overdraft", json!({"id": [1, 2], "cents": 500})), "outcome_unknown");
    world.pass_grace();
    model.read(1).await;
    gets!(model.pay("wire", 1, 1), "receipt 2");
    gets!(model.pay("wire", 2, 2), "stale_read");
    gets!(bystander.pay("wire", 2, 2), "stale_read");
    bystander.read(2).await;
    gets!(bystander.pay("wire", 2, 2), "receipt 3");
}

async fn pruning_leaves_an_unknown_write_and_its_hold(world: World) {
    let (model, call) = world.lose("wire", Next::CommitAndHang).await;
    assert_eq!(world.gate.prune(Timestamp::from_micros(u64::MAX)).await.unwrap(), 2);
    assert_eq!(world.unsettled().await, [call]);
    gets!(model.pay("wire", 1, 500), "outcome_unknown");
}
