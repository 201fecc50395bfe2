//! Logging, queries and pruning.

use std::cmp::Reverse;
use std::sync::Arc;

use serde_json::json;

use super::sample::{Vary, at, awkward_names, end, ended, settled, wait, write};
use super::{Check, named};
use crate::audit::{Extent, Finding, PlanOrigin, Query, Record, Row, Shown, Status, Timestamp};
use crate::store::{Event, Seq, Standing, Store};
use crate::{Id, Kind, Version};

pub(super) const CHECKS: &[Check] = named![
    every_field_comes_back_as_given,
    a_logged_row_holds_nothing_and_replaces_nothing,
    work_is_done_without_being_awaited,
    every_filter_agrees_with_matches,
    pages_cover_each_row_once,
    a_rare_argument_is_found_behind_many_rows,
    an_argument_is_found_whatever_surrounds_it,
    prune_keeps_unsettled_and_recent_rows,
    prune_keeps_reads_stale,
];

fn full(text: &str) -> Arc<Record> {
    let plan = PlanOrigin { id: Id::mint(), proposer: text.into(), approver: text.into() };
    let record = write(&[text]).seen(Seq(0)).tenant(text).once(&format!("!{text}")).by(|origin| {
        (origin.actor, origin.parent) = (text.into(), Some(Id::mint()));
        (origin.ungrounded, origin.plan) = (true, Some(plan));
    });
    record.with(|record| {
        (record.tool, record.kind, record.reversible) = (text.into(), Kind::Destructive, true);
        (record.turn, record.within, record.step) = (1 << 60, Some(Id::mint()), Some(3));
        // Neither sorted nor in shortest form: arguments come back byte for byte.
        record.arguments = format!(r#"{{"z": {}, "a":1.50,"n":18446744073709551615}}"#, json!(text));
        (record.key, record.digest) = (Id::mint(), Some(u128::MAX.into()));
        (record.lane, record.warning) = (Some("!lane".into()), Some("not_read".into()));
        record.targets[0].ground.as_mut().unwrap().version = Some(Version::new(text));
    })
}

fn every_field_comes_back_as_given(store: &dyn Store) {
    for text in awkward_names() {
        let mut end = end(Status::Succeeded);
        (end.text, end.code, end.plan) = (text.clone(), Some("code".into()), Some(Id::mint()));
        end.shown.push(Shown { resource: text.as_str().into(), extent: Extent::Part });

        let begun = store.start(full(&text));
        store.change(&begun, Event::Ended(end.clone()));
        let logged = Row::ended(full(&text), end.clone());
        store.log(logged.clone());

        let query = Query::new().tenant(&text).actor(&text).tool(&text).resource(&*text).argument("z", &text);
        assert_eq!(wait(store.rows(&query)), newest_first(vec![logged, Row::ended(begun, end)]));
    }
    for arguments in ["null", ""] {
        let unread =
            store.note(write(&[]).with(|record| record.arguments = arguments.into()), Status::Refused);
        assert_eq!(store.row(&unread), Some(unread));
    }
}

fn a_logged_row_holds_nothing_and_replaces_nothing(store: &dyn Store) {
    store.note(write(&["a:1"]).once("!once"), Status::Refused);
    wait(store.flush());
    let running = store.start(write(&["a:1"]).once("!once"));
    store.note(running.clone(), Status::Refused);
    assert_eq!(store.row(&running), Some(Row::attempting(running)));
}

fn work_is_done_without_being_awaited(store: &dyn Store) {
    let (begun, ending) = (write(&["a:1"]), store.start(write(&["a:2"])));
    drop(store.begin(&begun, &[]));
    drop(store.amend(&ending, ended(Status::Succeeded)));
    wait(store.flush());
    assert_eq!(store.row(&begun).unwrap().status, Status::Attempting);
    assert_eq!(store.row(&ending).unwrap().status, Status::Succeeded);
}

fn newest_first(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| Reverse((row.started, row.id)));
    rows
}

/// Rows that differ in every way that a query can ask about. Many share a start time.
fn assortment(store: &dyn Store, trace: Id, plan: Id) -> Vec<Row> {
    let add = |n: usize| {
        let record = write(&[&format!("a:{}", n % 4), &format!("b:{n}")]).started(n as u64 * 7 % 20);
        let record = record.tenant(["", "", "acme"][n % 3]).by(|origin| {
            origin.actor = ["alice", "bob"][n % 2].into();
            origin.trace = if n % 5 < 2 { trace } else { origin.trace };
            origin.plan =
                (n % 7 < 2).then(|| PlanOrigin { id: plan, proposer: "p".into(), approver: "q".into() });
        });
        let record = record.with(|record| {
            record.tool = ["get", "edit", "drop"][n / 3 % 3].into();
            record.kind = [Kind::Read, Kind::Write, Kind::Destructive][n / 3 % 3];
            record.targets[0].changes = false;
            let to = [json!(42), json!("42"), json!(42.0), json!([7, 42]), json!(420)];
            record.arguments = json!({"to": to[n % 5], "items": [{"sku": "x"}, {"sku": n % 6}]}).to_string();
        });
        match n % 11 {
            0 | 1 => store.row(&store.run(record, Status::Succeeded)).unwrap(),
            2 => store.row(&store.run(record, Status::Unknown)).unwrap(),
            _ => store.note(
                record,
                [Status::Succeeded, Status::Refused, Status::Shadowed, Status::Held][n / 2 % 4],
            ),
        }
    };
    newest_first((0..90).map(add).collect())
}

fn every_filter_agrees_with_matches(store: &dyn Store) {
    let (trace, plan) = (Id::mint(), Id::mint());
    let rows = assortment(store, trace, plan);
    let filters: [&dyn Fn(Query) -> Query; 19] = [
        &|query| query,
        &|query| query.all_tenants(),
        &|query| query.tenant("acme"),
        &|query| query.id(rows[40].id),
        &|query| query.actor("bob"),
        &|query| query.trace(trace),
        &|query| query.plan(plan),
        &|query| query.tool("edit"),
        &|query| query.status(Status::Succeeded),
        &|query| query.status(Status::Unknown),
        &|query| query.writes(),
        &|query| query.resource("a:1"),
        &|query| query.argument("to", 42),
        &|query| query.argument("items.sku", 3),
        &|query| query.since(at(5)),
        &|query| query.until(at(15)),
        &|query| query.after(&rows[30]),
        &|query| query.limit(3),
        &|query| query.limit(usize::MAX).until(Timestamp::from_micros(u64::MAX)),
    ];
    for (index, first) in filters.iter().enumerate() {
        for query in filters[index..].iter().map(|second| second(first(Query::new()))) {
            let expected = rows.iter().filter(|row| query.matches(row)).take(query.limit);
            let found = wait(store.rows(&query));
            assert!(found.iter().eq(expected), "{query:?} found {found:?}");
        }
    }
    assert_eq!(wait(store.rows(&Query::new().limit(0))), []);
}

fn pages_cover_each_row_once(store: &dyn Store) {
    let rows = assortment(store, Id::mint(), Id::mint());
    for query in [Query::new().all_tenants(), Query::new().resource("a:1"), Query::new().argument("to", 42)] {
        let (query, mut found) = (query.limit(4), Vec::<Row>::new());
        let mut page = wait(store.rows(&query));
        while let Some(last) = page.last().filter(|_| found.len() <= rows.len()) {
            let next = wait(store.rows(&query.clone().after(last)));
            found.append(&mut page);
            page = next;
        }
        assert!(found.iter().eq(rows.iter().filter(|row| query.matches(row))), "{query:?}");
    }
}

fn a_rare_argument_is_found_behind_many_rows(store: &dyn Store) {
    let call = |n: u64| write(&[]).started(n).with(|record| record.arguments = json!({"n": n}).to_string());
    let rows: Vec<_> = (0..2500).map(|n| store.note(call(n), Status::Refused)).collect();
    assert_eq!(wait(store.rows(&Query::new().argument("n", 0).limit(1))), rows[..1]);
    assert_eq!(wait(store.rows(&Query::new().limit(usize::MAX))).len(), rows.len());
}

fn an_argument_is_found_whatever_surrounds_it(store: &dyn Store) {
    let note = |started: u64, arguments: serde_json::Value| {
        let record = write(&[]).started(started).with(|record| record.arguments = arguments.to_string());
        store.note(record, Status::Refused)
    };
    let (many, long) = (Vec::from_iter(0..1000), format!("x{}", "é".repeat(100)));
    let rows = [
        note(4, json!({"a": [[{"b": [[0]]}]]})),
        note(3, json!({"a": {"b": many}})),
        note(2, json!({"a": {"b": -0.0}, &long: {&long: long}})),
        note(1, json!({"a": [{"b": "0"}], "c": many})),
    ];
    note(5, json!({"b": 0, "a": {"c": {"b": 0}}, "a.b": 0, "c": [many]}));
    for limit in 1..=4 {
        assert_eq!(wait(store.rows(&Query::new().argument("a.b", 0).limit(limit))), rows[..limit]);
    }
    assert_eq!(wait(store.rows(&Query::new().argument(format!("{long}.{long}"), &long))), rows[2..3]);
    for text in awkward_names() {
        let row = note(0, json!({&text: text, "flag": true}));
        let expected = Some(row).filter(|_| !text.contains('.'));
        assert_eq!(wait(store.rows(&Query::new().argument(&text, &text))), expected.as_slice());
    }
    assert_eq!(wait(store.rows(&Query::new().argument("flag", true))).len(), awkward_names().len());
}

fn prune_keeps_unsettled_and_recent_rows(store: &dyn Store) {
    let running = store.start(write(&["a:1"]).started(1));
    let unknown = store.run(write(&["a:2"]).started(2), Status::Unknown);
    let recent = store.run(write(&["a:3"]).once("!recent").started(10), Status::Succeeded);
    store.run(write(&["a:4"]).once("!old").started(3), Status::Succeeded);
    store.change(&store.run(write(&["a:5"]).started(4), Status::Unknown), settled(Finding::DidNotHappen));
    store.note(write(&["a:6"]).tenant("acme").started(9), Status::Refused);

    assert_eq!(wait(store.prune(at(10))), 3);
    let left: Vec<_> = wait(store.rows(&Query::new().all_tenants())).iter().map(|row| row.id).collect();
    assert_eq!(left, [recent.id, unknown.id, running.id]);
    assert_eq!(wait(store.rows(&Query::new().resource("a:4"))), []);
    assert_eq!(store.holder(&write(&["a:1"])), Some(running.id));
    assert_eq!(store.holder(&write(&["a:2"])), Some(unknown.id));
    assert_eq!(store.holder(&write(&[]).once("!recent")), Some(recent.id));
    store.start(write(&["a:4", "a:5"]).once("!old"));
}

fn prune_keeps_reads_stale(store: &dyn Store) {
    let read = wait(store.clock());
    store.run(write(&["a:1"]).started(0), Status::Succeeded);
    let before = wait(store.clock());
    assert_eq!(wait(store.prune(Timestamp::from_micros(u64::MAX))), 1);
    assert!(wait(store.clock()) >= before);
    assert!(matches!(wait(store.begin(&write(&["a:1"]).seen(read), &[])), Standing::Stale(_)));
}
