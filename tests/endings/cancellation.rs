//! The caller goes away, or the program does.

use std::pin::pin;
use std::time::Duration;

use readfirst::audit::Status;
use tokio::time::timeout;

use crate::bank::{Next, adjust};
use crate::world::{World, eventually, gets, payment};

on_every_store![
    a_dispatched_write_outlives_its_caller_and_shutdown_waits_for_it,
    a_direct_write_that_is_dropped_is_unknown,
    a_write_dropped_before_its_body_holds_nothing,
    a_running_write_makes_another_gate_wait,
    shutdown_loses_no_queued_row,
];

/// Drops `caller` once a body has paused.
async fn cancel(world: &World, caller: impl Future) {
    world.bank.will(Next::Pause);
    tokio::select! {
        _ = caller => panic!("the call was not paused"),
        () = world.bank.entered.notified() => {}
    }
}

async fn a_dispatched_write_outlives_its_caller_and_shutdown_waits_for_it(world: World) {
    let model = world.model("alice").await;
    cancel(&world, model.0.dispatch([payment("adjust", 1, 500), payment("adjust", 2, 9)])).await;
    let mut shutdown = pin!(world.gate.shutdown());
    assert!(timeout(Duration::from_millis(50), &mut shutdown).await.is_err());
    world.bank.proceed.notify_one();
    shutdown.await.unwrap();
    assert_eq!(world.restart().await.statuses("adjust").await, [Status::Succeeded]);

    // The model never saw that result.
    gets!(model.pay("adjust", 1, 500), "stale_read");
    assert_eq!(world.bank.effects(), [500]);
}

async fn a_direct_write_that_is_dropped_is_unknown(world: World) {
    let model = world.model("alice").await;
    cancel(&world, model.0.run(adjust(&world.bank, 1, 500))).await;
    gets!(model.pay("adjust", 1, 500), "outcome_unknown");
    assert_eq!(world.statuses("adjust").await, [Status::Unknown, Status::Refused]);
    assert_eq!(world.bank.keys().len(), 1);
}

/// A store that answers at once leaves no such moment, and then the write simply succeeds.
async fn a_write_dropped_before_its_body_holds_nothing(world: World) {
    let model = world.model("alice").await;
    tokio::select! {
        biased;
        result = model.0.run(adjust(&world.bank, 1, 500)) => drop(result.unwrap()),
        () = async {} => {}
    }
    let ran = !world.bank.effects().is_empty();
    let status = if ran { Status::Succeeded } else { Status::Failed };
    eventually(async || world.statuses("adjust").await == [status]).await;
    assert!(!world.model("bob").await.pay("wire", 1, 9).await.is_error());
}

async fn a_running_write_makes_another_gate_wait(world: World) {
    let impatient =
        world.restart_with(|gate| gate.lock_wait(Duration::from_millis(30))).await.model("bob").await;
    let patient = world.restart_with(|gate| gate.lock_wait(Duration::from_secs(60))).await.model("bob").await;
    cancel(&world, world.model("alice").await.pay("adjust", 1, 500)).await;
    gets!(impatient.pay("wire", 1, 9), "resource_busy");
    tokio::join!(biased; async { gets!(patient.pay("wire", 1, 9), "stale_read") }, async {
        world.bank.proceed.notify_one();
    });
    assert_eq!(world.bank.effects(), [500]);
}

async fn shutdown_loses_no_queued_row(world: World) {
    let model = world.model("alice").await;
    let replies = model.0.dispatch(vec![payment("missing", 1, 1); 100]).await;
    world.gate.shutdown().await.unwrap();
    assert_eq!(world.restart().await.statuses("missing").await, vec![Status::Refused; replies.len()]);
}
