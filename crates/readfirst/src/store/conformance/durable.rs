//! Leases, reopening, and several handles on one database.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::sample::{PATIENCE, Vary, ended, plan, settled, wait, write};
use super::{named, plans, sequence};
use crate::audit::{Finding, Query, Record, Row, Status};
use crate::data::plan::PlanQuery;
use crate::store::{Event, Standing, Store};

type Open<'a> = &'a (dyn Fn(Duration) -> Box<dyn Store> + Sync);
type Check = (&'static str, fn(Open<'_>));
type Look<'a> = &'a dyn Fn(&str) -> Option<Row>;

pub(super) const CHECKS: &[Check] = named![
    what_was_written_is_there_after_reopening,
    dropping_a_store_loses_no_queued_row,
    handles_see_each_other_at_once,
    races_between_handles_have_one_winner,
    a_running_write_keeps_its_lease,
    whoever_meets_an_expired_lease_records_it,
    a_late_outcome_is_kept_after_the_release,
];

const SHORT: Duration = Duration::from_millis(200);
const LONG: Duration = Duration::from_secs(600);

fn what_was_written_is_there_after_reopening(open: Open<'_>) {
    let store = open(LONG);
    let done = store.run(write(&["a:1"]).once("!once"), Status::Succeeded);
    let lost = store.run(write(&["a:2"]), Status::Unknown);
    let plan = wait(store.add_plan(plan(0), "sealed".into()));
    let (identity, wrote, clock) = (store.identity(), store.last_write("a:1"), wait(store.clock()));
    let rows = wait(store.rows(&Query::new()));
    drop(store);

    let store = open(LONG);
    assert_eq!((store.identity(), store.last_write("a:1")), (identity, wrote));
    assert!(wait(store.clock()) >= clock);
    assert_eq!(wait(store.rows(&Query::new())), rows);
    assert_eq!(store.holder(&write(&[]).once("!once")), Some(done.id));
    assert_eq!(store.holder(&write(&["a:2"])), Some(lost.id));
    assert_eq!(wait(store.sealed(plan.id)).as_deref(), Some("sealed"));
    assert_eq!(wait(store.plans(&PlanQuery::new())), [plan]);
    store.run(write(&["a:3"]), Status::Succeeded);
    assert!(store.last_write("a:3") > clock);
}

fn dropping_a_store_loses_no_queued_row(open: Open<'_>) {
    let store = open(LONG);
    let running = store.start(write(&["a:1"]));
    (0..2000).for_each(|_| drop(store.note(write(&["a:2"]), Status::Refused)));
    drop(store.amend(&running, ended(Status::Succeeded)));
    drop(store);

    let store = open(LONG);
    assert_eq!(wait(store.rows(&Query::new().limit(usize::MAX))).len(), 2001);
    assert_eq!(store.row(&running).unwrap().status, Status::Succeeded);
}

fn handles_see_each_other_at_once(open: Open<'_>) {
    let (here, there) = (open(LONG), open(LONG));
    assert_eq!(here.identity(), there.identity());
    for _ in 0..5 {
        let read = wait(there.clock());
        let record = here.start(write(&["a:1"]).seen(read));
        assert_eq!(there.holder(&write(&["a:1"])), Some(record.id));
        let wrote = here.change(&record, ended(Status::Succeeded));
        assert!(read < wrote && wrote <= wait(there.clock()));
        assert_eq!(there.last_write("a:1"), wrote);
        assert!(matches!(wait(there.begin(&write(&["a:1"]).seen(read), &[])), Standing::Stale(_)));
    }
}

fn races_between_handles_have_one_winner(open: Open<'_>) {
    let stores = [open(LONG), open(LONG), open(LONG)];
    let stores = stores.each_ref().map(|store| &**store);
    sequence::one_reader_wins(&stores);
    plans::one_replacement_wins(&stores);
    plans::twins_become_one(&stores);
}

fn a_running_write_keeps_its_lease(open: Open<'_>) {
    // Long enough that a busy machine still renews it in time.
    let lease = Duration::from_secs(3);
    let (owner, other) = (open(lease), open(SHORT));
    let record = owner.start(write(&["a:1"]));
    sleep(lease * 3 / 2);
    assert_eq!(other.row(&record), Some(Row::attempting(record)));
}

/// Begins a write and drops its store, as a process that dies would.
fn abandon(open: Open<'_>, resource: &str) -> Arc<Record> {
    open(SHORT).start(write(&[resource]))
}

fn expired(look: impl Fn() -> Option<Row>) -> Row {
    let began = Instant::now();
    loop {
        let row = look().expect("an abandoned write was forgotten");
        if row.status != Status::Attempting {
            return row;
        }
        assert!(began.elapsed() < PATIENCE, "the lease never ran out");
        sleep(SHORT / 4);
    }
}

fn whoever_meets_an_expired_lease_records_it(open: Open<'_>) {
    let store = open(LONG);
    let holder = |standing| if let Standing::Held(row) = standing { Some(*row) } else { None };
    let looks: [Look<'_>; 3] = [
        &|name| holder(wait(store.begin(&write(&[name]), &[]))),
        &|name| holder(wait(store.probe(&write(&[name]), &[]))),
        &|name| wait(store.rows(&Query::new().resource(name))).pop(),
    ];
    for (name, look) in ["a:1", "a:2", "a:3"].into_iter().zip(looks) {
        let record = abandon(open, name);
        let row = expired(|| look(name));
        assert_eq!((row.id, row.status, row.holding), (record.id, Status::Unknown, true));
        // Only an unknown row can be settled, so this shows that the expiry was stored.
        open(LONG).change(&record, settled(Finding::DidNotHappen));
    }

    let record = abandon(open, "a:4");
    let unknown = || wait(store.rows(&Query::new().status(Status::Unknown))).pop();
    assert_eq!(expired(|| unknown().or_else(|| Some(Row::attempting(record.clone())))).id, record.id);
}

fn a_late_outcome_is_kept_after_the_release(open: Open<'_>) {
    let (store, record) = (open(LONG), abandon(open, "a:1"));
    expired(|| store.row(&record));
    store.change(&record, settled(Finding::DidNotHappen));
    let read = store.change(&record, Event::Released);

    store.change(&record, ended(Status::Succeeded));
    let row = store.row(&record).unwrap();
    assert_eq!((row.status, row.late.map(|late| late.status)), (Status::Failed, Some(Status::Succeeded)));
    assert!(store.last_write("a:1") > read);
}
