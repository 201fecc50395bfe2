use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use readfirst::Gate;
use readfirst::audit::{Finding, Query, Row, Status};

use crate::bank::CHARGING;
use crate::setup::Setup;
use crate::worker::{PATIENCE, Worker};

const KILLS: usize = 200;
const CHARGED: &str = "charged";

async fn writes(gate: &Gate) -> Vec<Row> {
    gate.audit(Query::new().writes().limit(usize::MAX)).await.unwrap()
}

fn orders_charged(setup: &Setup) -> Vec<u32> {
    let mut orders: Vec<_> = setup.bank().charges().iter().map(|charge| charge.order).collect();
    orders.sort_unstable();
    orders
}

fn order(said: &str) -> u32 {
    said.parse().expect(said)
}

pub async fn killed_workers_charge_each_order_once(mut setup: Setup) {
    // A dead worker's charge cannot land late, so "did not happen" needs no grace.
    (setup.lease, setup.grace) = (Duration::from_millis(40), Duration::ZERO);
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut below = |limit| random.next_u64() % limit;
    let (mut unpaid, mut orders) = (BTreeSet::new(), 0..);

    for kill in 0..KILLS {
        if kill % 10 == 0 {
            // One more, killed as it opens the store. The first is killed as it creates it.
            Worker::spawn(&setup).hear_before(Instant::now() + Duration::from_micros(below(30_000)));
        }
        let worker = Worker::ready(&setup);
        unpaid.extend(orders.by_ref().take(6_usize.saturating_sub(unpaid.len())));
        unpaid.iter().for_each(|order| worker.tell("pay", *order));
        let mut heed = |said: String| {
            if said != CHARGING {
                assert!(unpaid.remove(&order(&said)));
                let next = orders.next().unwrap();
                unpaid.insert(next);
                worker.tell("pay", next);
            }
        };
        // Counted in the worker's own progress, so that kills fall among charges on any machine.
        (0..=below(8)).for_each(|_| heed(worker.hear()));
        let death = Instant::now() + Duration::from_micros(below(6000));
        std::iter::from_fn(|| worker.hear_before(death)).for_each(heed);
    }
    let survivor = Worker::ready(&setup);
    for unpaid in unpaid {
        assert_eq!(order(&survivor.ask("pay", unpaid)), unpaid);
    }

    assert_eq!(orders_charged(&setup), Vec::from_iter(0..orders.start), "each order is charged once");
    let rows = writes(&setup.gate().await).await;
    assert_eq!(rows.iter().find(|row| row.is_unsettled()), None);
    let succeeded = rows.iter().filter(|row| row.status == Status::Succeeded).map(|row| row.id);
    let effects = setup.bank().charges().into_iter().map(|charge| charge.call);
    assert_eq!(BTreeSet::from_iter(succeeded), BTreeSet::from_iter(effects), "effects and successes pair up");

    let findings = rows.iter().filter_map(|row| row.settlement.as_ref()).filter(|it| it.by == "(reconcile)");
    let (before, after): (Vec<_>, Vec<_>) = findings.partition(|it| it.finding == Finding::DidNotHappen);
    println!("{} orders; killed before {} charges and after {}", orders.start, before.len(), after.len());
    assert!(!before.is_empty() && !after.is_empty(), "the kills must fall on both sides of the effect");
}

pub async fn a_paused_worker_is_not_doubled(mut setup: Setup) {
    setup.lease = Duration::from_millis(300);
    let (paused, other, gate) = (Worker::ready(&setup), Worker::ready(&setup), setup.gate().await);
    std::fs::write(setup.bank().closed, "").unwrap();
    paused.ask("get_order", 1);
    other.ask("get_order", 1);
    paused.tell("charge", 1);
    assert_eq!(paused.hear(), CHARGING);

    paused.signal("STOP");
    let began = Instant::now();
    let expired = loop {
        assert!(began.elapsed() < PATIENCE, "the lease never ran out");
        std::thread::sleep(setup.lease);
        match gate.unsettled().await.as_deref() {
            Ok([row]) => break row.id,
            Ok(_) => {}
            // It was stopped in the middle of a renewal, and has the file locked.
            Err(_) => ["CONT", "STOP"].into_iter().for_each(|signal| paused.signal(signal)),
        }
    };
    std::fs::remove_file(setup.bank().closed).unwrap();
    assert_eq!(other.ask("charge", 1), "outcome_unknown");
    assert!(orders_charged(&setup).is_empty());

    paused.signal("CONT");
    assert_eq!(paused.answer(), CHARGED);
    let row = gate.audit(Query::new().id(expired)).await.unwrap().remove(0);
    assert_eq!((row.status, row.end.unwrap().status), (Status::Succeeded, Status::Unknown));
    assert_eq!(row.late.unwrap().status, Status::Succeeded);

    // The retry joins the first attempt, and is given its result.
    assert_eq!(other.ask("charge", 1), CHARGED);
    assert_eq!(orders_charged(&setup), [1]);
}

pub async fn of_two_processes_that_read_one_writes(setup: Setup) {
    let workers = [Worker::ready(&setup), Worker::ready(&setup)];
    for order in 0..30 {
        workers.iter().for_each(|worker| drop(worker.ask("get_order", order)));
        workers.iter().for_each(|worker| worker.tell("charge", order));
        let mut replies = workers.each_ref().map(Worker::answer);
        replies.sort();
        assert_eq!(replies, [CHARGED, "stale_read"]);
    }
    assert_eq!(orders_charged(&setup), Vec::from_iter(0..30));
}
