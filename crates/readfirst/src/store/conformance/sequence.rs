//! The clock, last writes and staleness.

use std::collections::BTreeSet;

use serde_json::Value;

use super::sample::{Vary, ended, race, settled, wait, write};
use super::{Check, named};
use crate::Needs;
use crate::audit::{Finding, Status};
use crate::store::{Event, Seq, Standing, Store};

pub(super) const CHECKS: &[Check] = named![
    a_success_dates_what_it_changed,
    only_a_possible_effect_counts_as_a_write,
    a_write_after_the_read_makes_it_stale,
    a_read_made_during_a_write_is_stale_after_it,
    a_write_that_rests_on_nothing_is_only_told,
    a_hold_comes_before_staleness,
    tenants_are_dated_apart,
    concurrent_writes_get_distinct_numbers,
    one_of_many_readers_gets_to_write,
];

fn a_success_dates_what_it_changed(store: &dyn Store) {
    let record = store.start(write(&["a:1", "a:2", "a:3"]).with(|record| record.targets[1].changes = false));
    let before = wait(store.clock());
    let wrote = store.change(&record, ended(Status::Succeeded));
    assert!(before < wrote && wrote <= wait(store.clock()));

    let asked = ["a:3", "a:2", "a:4", "a:1", "a:3"].map(Into::into);
    assert_eq!(wait(store.written("", &asked)), [wrote, Seq(0), Seq(0), wrote, wrote]);
    assert_eq!(wait(store.written("", &[])), []);
    assert!(matches!(wait(store.begin(&write(&["a:4"]), &[])), Standing::Clear { at, .. } if at >= wrote));
}

fn only_a_possible_effect_counts_as_a_write(store: &dyn Store) {
    store.run(write(&["a:1"]), Status::Failed);
    store.note(write(&["a:1"]), Status::Shadowed);
    let lost = store.run(write(&["a:1"]), Status::Unknown);
    store.change(&lost, settled(Finding::DidNotHappen));
    store.change(&lost, Event::Released);
    assert_eq!(store.last_write("a:1"), Seq(0));

    for (name, event) in [("a:2", settled(Finding::Happened(Value::Null))), ("a:3", Event::Released)] {
        let lost = store.run(write(&[name]), Status::Unknown);
        let before = wait(store.clock());
        let wrote = store.change(&lost, event);
        assert!(wrote > before);
        assert_eq!(store.last_write(name), wrote);
    }
}

fn a_write_after_the_read_makes_it_stale(store: &dyn Store) {
    let read = wait(store.clock());
    store.run(write(&["a:2"]).seen(read), Status::Succeeded);

    let late = write(&["a:1", "a:2"]).seen(read);
    assert_eq!(wait(store.probe(&late, &[])), Standing::Stale(vec!["a:2".into()]));
    assert_eq!(wait(store.begin(&late, &[])), Standing::Stale(vec!["a:2".into()]));
    assert_eq!(store.row(&late), None);

    store.run(write(&["a:1"]).seen(read), Status::Failed);
    store.start(write(&["a:1", "a:2"]).seen(wait(store.clock())));
}

fn a_read_made_during_a_write_is_stale_after_it(store: &dyn Store) {
    let running = store.start(write(&["a:1"]));
    let read = wait(store.clock());
    let wrote = store.change(&running, ended(Status::Succeeded));
    assert!(matches!(wait(store.probe(&write(&["a:1"]).seen(read), &[])), Standing::Stale(_)));
    store.start(write(&["a:1"]).seen(wrote));
}

fn a_write_that_rests_on_nothing_is_only_told(store: &dyn Store) {
    let read = wait(store.clock());
    store.run(write(&["a:1", "a:2"]), Status::Succeeded);
    let blind = write(&["a:1"]).with(|record| record.targets[0].needs = Needs::Nothing);
    let warned = write(&["a:2"]).with(|record| record.warning = Some("stale_read".into()));
    for record in [blind.seen(read), warned.seen(read)] {
        let Standing::Clear { outdated, .. } = wait(store.begin(&record, &[])) else { panic!("refused") };
        assert!(outdated.iter().eq(record.resources()));
        assert!(store.row(&record).is_some());
    }
}

fn a_hold_comes_before_staleness(store: &dyn Store) {
    let read = wait(store.clock());
    store.run(write(&["a:1"]), Status::Succeeded);
    let running = store.start(write(&["a:2"]));
    assert_eq!(store.holder(&write(&["a:1", "a:2"]).seen(read)), Some(running.id));
}

fn tenants_are_dated_apart(store: &dyn Store) {
    let read = wait(store.clock());
    store.run(write(&["a:1"]).tenant("acme"), Status::Succeeded);
    assert!(wait(store.written("acme", &["a:1".into()]))[0] > read);
    assert_eq!(store.last_write("a:1"), Seq(0));
    store.start(write(&["a:1"]).seen(read));
}

fn concurrent_writes_get_distinct_numbers(store: &dyn Store) {
    let numbers = race(|n| {
        let write_once = |_| {
            let record = store.start(write(&[&format!("a:{n}")]));
            let before = wait(store.clock());
            let wrote = store.change(&record, ended(Status::Succeeded));
            assert!(before < wrote && wrote <= wait(store.clock()));
            wrote
        };
        (0..10).map(write_once).collect::<Vec<_>>()
    });
    assert_eq!(numbers.into_iter().flatten().collect::<BTreeSet<_>>().len(), 160);
}

fn one_of_many_readers_gets_to_write(store: &dyn Store) {
    one_reader_wins(&[store]);
}

/// Racers who all read at one date, spread over `stores`, try to write and end at once.
pub(super) fn one_reader_wins(stores: &[&dyn Store]) {
    for _ in 0..10 {
        let read = wait(stores[0].clock());
        let wrote = race(|n| {
            let (store, record) = (stores[n % stores.len()], write(&["a:1"]).seen(read));
            let clear = matches!(wait(store.begin(&record, &[])), Standing::Clear { .. });
            clear.then(|| store.change(&record, ended(Status::Succeeded)))
        });
        assert_eq!(wrote.into_iter().flatten().count(), 1);
    }
}
