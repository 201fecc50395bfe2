//! What a row holds, from its beginning to its release.

use serde_json::json;

use super::sample::{Vary, at, awkward_names, end, ended, race, settled, wait, write};
use super::{Check, named};
use crate::audit::{Finding, Row, Status};
use crate::store::{Event, Standing, Store};

pub(super) const CHECKS: &[Check] = named![
    a_running_write_holds_all_its_claims,
    a_held_write_leaves_nothing_behind,
    a_probe_begins_nothing,
    an_end_frees_the_claims,
    an_unknown_write_holds_what_it_changes,
    a_settled_write_holds_until_it_is_released,
    passes_name_single_rows,
    a_once_name_is_held_while_the_write_may_have_happened,
    an_event_applies_once,
    a_late_outcome_settles_an_expired_write,
    a_late_outcome_never_replaces_a_settlement,
    tenants_hold_apart,
    awkward_names_stay_distinct,
    one_of_many_racers_begins,
    opposite_orders_do_not_deadlock,
    a_write_may_name_many_resources,
];

fn a_running_write_holds_all_its_claims(store: &dyn Store) {
    let first = store.start(write(&["a:1", "a:2"]).once("!once").with(|record| {
        record.targets[1].changes = false;
        record.lane = Some("!lane".into());
    }));
    let lane = write(&[]).with(|record| record.lane = Some("!lane".into()));
    for rival in [write(&["a:0", "a:1"]), write(&["a:2"]), write(&[]).once("!once"), lane] {
        assert_eq!(wait(store.begin(&rival, &[])), Standing::Held(Box::new(Row::attempting(first.clone()))));
    }
    store.start(write(&["a:3"]));
}

fn a_held_write_leaves_nothing_behind(store: &dyn Store) {
    store.start(write(&["a:2"]));
    let held = write(&["a:1", "a:2", "a:3"]).once("!once");
    assert!(matches!(wait(store.begin(&held, &[])), Standing::Held(_)));
    assert_eq!(store.row(&held), None);
    store.start(write(&["a:1", "a:3"]).once("!once"));
}

fn a_probe_begins_nothing(store: &dyn Store) {
    let record = write(&["a:1"]);
    assert!(matches!(wait(store.probe(&record, &[])), Standing::Clear { .. }));
    assert_eq!(store.row(&record), None);
    store.start(write(&["a:1"]));
}

fn an_end_frees_the_claims(store: &dyn Store) {
    for status in [Status::Succeeded, Status::Failed, Status::Succeeded] {
        let record = store.run(write(&["a:1"]).with(|record| record.lane = Some("!lane".into())), status);
        assert_eq!(store.row(&record), Some(Row::ended(record, end(status))));
    }
}

fn an_unknown_write_holds_what_it_changes(store: &dyn Store) {
    let copy = write(&["a:to", "a:from"]).with(|record| record.targets[1].changes = false);
    let copy = store.run(copy, Status::Unknown);
    assert_eq!(store.holder(&write(&["a:to"])), Some(copy.id));
    assert_eq!(store.holder(&write(&["a:from"])), None);

    let send = || write(&[]).with(|record| record.lane = Some("!lane".into()));
    let sent = store.run(send(), Status::Unknown);
    assert_eq!(store.holder(&send()), Some(sent.id));
}

fn a_settled_write_holds_until_it_is_released(store: &dyn Store) {
    let happened = Finding::Happened(json!({"charge": [1, 0.1, "x\0"]}));
    for (finding, status) in [(happened, Status::Succeeded), (Finding::DidNotHappen, Status::Failed)] {
        let record = store.run(write(&["a:1"]), Status::Unknown);
        store.change(&record, settled(finding.clone()));
        let Standing::Held(row) = wait(store.begin(&write(&["a:1"]), &[])) else { panic!("it is not held") };
        assert_eq!((row.id, row.status, row.holding), (record.id, status, true));
        assert_eq!(row.end, Some(end(Status::Unknown)));
        assert_eq!(row.settlement.unwrap().finding, finding);

        store.change(&record, Event::Released);
        assert_eq!(store.holder(&write(&["a:1"])), None);
    }
}

fn passes_name_single_rows(store: &dyn Store) {
    let first = store.run(write(&["a:1"]).once("!once"), Status::Unknown);
    let retry = write(&["a:1"]).once("!once");
    assert!(matches!(wait(store.begin(&retry, &[first.id])), Standing::Clear { .. }));

    let third = write(&["a:1"]);
    for (pass, holder) in [(first.id, retry.id), (retry.id, first.id)] {
        assert!(matches!(wait(store.begin(&third, &[pass])), Standing::Held(row) if row.id == holder));
    }
    assert!(matches!(wait(store.probe(&third, &[first.id, retry.id])), Standing::Clear { .. }));

    store.change(&retry, ended(Status::Failed));
    assert_eq!(store.holder(&third), Some(first.id), "ending one holder freed the other's hold");
}

fn a_once_name_is_held_while_the_write_may_have_happened(store: &dyn Store) {
    let charge = || write(&["a:1"]).once("!once");
    store.run(charge(), Status::Failed);

    let lost = store.run(charge(), Status::Unknown);
    store.change(&lost, Event::Released);
    assert_eq!(store.holder(&charge()), Some(lost.id));
    store.change(&lost, settled(Finding::DidNotHappen));

    let done = store.run(charge(), Status::Succeeded);
    assert_eq!(store.holder(&charge()), Some(done.id));
    assert_eq!(store.holder(&write(&["a:1"])), None);
}

fn an_event_applies_once(store: &dyn Store) {
    assert_eq!(wait(store.amend(&write(&["a:1"]), ended(Status::Succeeded))), None, "it has no row");

    let record = store.run(write(&["a:1"]), Status::Unknown);
    assert_eq!(wait(store.amend(&record, ended(Status::Succeeded))), None);
    let finding = |n| if n % 2 == 0 { Finding::DidNotHappen } else { Finding::Happened(json!(n)) };
    let answers = race(|n| wait(store.amend(&record, settled(finding(n)))).map(|_| finding(n)));
    let kept = store.row(&record).unwrap().settlement.unwrap().finding;
    assert_eq!(answers.into_iter().flatten().collect::<Vec<_>>(), [kept]);
}

fn a_late_outcome_settles_an_expired_write(store: &dyn Store) {
    let record = store.start(write(&["a:1"]));
    store.change(&record, Event::Expired(at(0)));
    assert_eq!(store.row(&record).unwrap().status, Status::Unknown);

    let wrote = store.change(&record, ended(Status::Succeeded));
    let row = store.row(&record).unwrap();
    assert_eq!((row.status, row.late.as_deref()), (Status::Succeeded, Some(&end(Status::Succeeded))));
    assert_eq!(store.last_write("a:1"), wrote);
}

fn a_late_outcome_never_replaces_a_settlement(store: &dyn Store) {
    let record = store.start(write(&["a:1"]));
    store.change(&record, Event::Expired(at(0)));
    let before = store.change(&record, settled(Finding::DidNotHappen));
    store.change(&record, ended(Status::Succeeded));

    let row = store.row(&record).unwrap();
    assert_eq!((row.status, row.late.as_deref()), (Status::Failed, Some(&end(Status::Succeeded))));
    assert_eq!(row.settlement.unwrap().by, "carol");
    assert!(store.last_write("a:1") > before);
}

fn tenants_hold_apart(store: &dyn Store) {
    let order = |tenant: &str| write(&["order:42"]).once("!key").tenant(tenant);
    let tenants = [awkward_names(), vec![String::new()]].concat();
    let running: Vec<_> = tenants.iter().map(|tenant| store.start(order(tenant))).collect();
    for (tenant, record) in tenants.iter().zip(running) {
        assert_eq!(store.holder(&order(tenant)), Some(record.id));
    }
    for (tenant, name) in [("t", "u:v"), ("tu", ":v"), ("t:u", "v"), ("t\0u", "v"), ("t", "u\0v")] {
        store.start(write(&[name]).tenant(tenant));
    }
}

fn awkward_names_stay_distinct(store: &dyn Store) {
    let names = awkward_names();
    let running: Vec<_> = names.iter().map(|name| store.start(write(&[name]))).collect();
    for (name, record) in names.iter().zip(running) {
        assert_eq!(store.holder(&write(&[name])), Some(record.id));
        assert_eq!(store.last_write(name).0, 0);
        let wrote = store.change(&record, ended(Status::Succeeded));
        assert_eq!((store.last_write(name), store.holder(&write(&[name]))), (wrote, None));
    }
}

fn one_of_many_racers_begins(store: &dyn Store) {
    for round in 0..10 {
        let shared = format!("a:{round}");
        let standings = race(|n| wait(store.begin(&write(&[&format!("b:{round}/{n}"), &shared]), &[])));
        assert_eq!(standings.iter().filter(|standing| matches!(standing, Standing::Clear { .. })).count(), 1);
    }
}

fn opposite_orders_do_not_deadlock(store: &dyn Store) {
    race(|n| {
        for _ in 0..10 {
            let record = write(&if n % 2 == 0 { ["a:1", "a:2"] } else { ["a:2", "a:1"] });
            if let Standing::Clear { .. } = wait(store.begin(&record, &[])) {
                store.change(&record, ended(Status::Succeeded));
            }
        }
    });
    assert_eq!(store.holder(&write(&["a:1", "a:2"])), None);
}

fn a_write_may_name_many_resources(store: &dyn Store) {
    let names: Vec<_> = (0..10_000).map(|n| format!("a:{n}")).collect();
    let record = store.start(write(&names.iter().map(String::as_str).collect::<Vec<_>>()));
    assert_eq!(store.holder(&write(&["a:9999"])), Some(record.id));
    let wrote = store.change(&record, ended(Status::Succeeded));
    let resources: Vec<_> = record.resources().cloned().collect();
    assert!(wait(store.written("", &resources)) == [wrote; 10_000]);
}
