//! What the conformance suite cannot know to try: the edges of this store's index and encoding.

use std::sync::Arc;

use readfirst::audit::{End, Finding, Query, Status, Timestamp};
use readfirst::store::{Event, Store};
use readfirst_sqlite::Sqlite;

use crate::sample::{all_rows, begin, logged, place, sql, success};

#[tokio::test]
async fn a_result_nested_to_the_parsers_limit_is_read_back() {
    let (_folder, path) = place();
    let store = Sqlite::open(path).unwrap();
    let (record, deep) = (begin(&store, "a:1").await, "[".repeat(127) + &"]".repeat(127));
    let late = End::new(Status::Succeeded, Timestamp::now(), deep.clone());
    for event in [Event::Expired(Timestamp::now()), Event::Ended(late)] {
        store.amend(&record, event).await.unwrap();
    }
    assert_eq!(all_rows(&store).await[0].result(), Some(deep));
}

#[tokio::test]
async fn an_argument_is_found_however_it_is_spelled() {
    let (_folder, path) = place();
    let store = Sqlite::open(path).unwrap();
    for spelling in ["170", "1.7e2", "17E1", r#""\u003170""#, r#""\u0061b""#, "0.50", "5e-1", "1700"] {
        let mut row = logged("a:1", 0);
        Arc::make_mut(&mut row.record).arguments = format!(r#"{{"x":{spelling}}}"#);
        store.log(row);
    }
    for (value, rows) in [("170", 4), ("ab", 1), ("0.5", 2)] {
        assert_eq!(store.rows(&Query::new().argument("x", value)).await.unwrap().len(), rows, "{value}");
    }
}

#[tokio::test]
async fn pruned_rows_leave_the_index_and_their_numbers_are_indexed_anew() {
    let (_folder, path) = place();
    let store = Sqlite::open(&path).unwrap();
    (0..5000).for_each(|n| store.log(logged(&format!("a:\0{n}"), 0)));
    assert_eq!(store.rows(&Query::new().resource("a:\u{0}4999")).await.unwrap().len(), 1);
    store.log(logged("a:not yet indexed", 0));
    assert_eq!(store.prune(Timestamp::from_micros(u64::MAX)).await.unwrap(), 5001);
    let left: i64 = sql(&path).query_row("SELECT count(*) FROM call_index", [], |row| row.get(0)).unwrap();
    assert_eq!(left, 0);

    begin(&store, "a:1").await;
    assert_eq!(store.rows(&Query::new().resource("a:1")).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_late_end_does_not_land_on_the_call_that_took_its_number() {
    let (_folder, path) = place();
    let [paused, other] = [(); 2].map(|()| Sqlite::open(&path).unwrap());
    let (first, now) = (begin(&paused, "a:1").await, Timestamp::now());
    let settlement = serde_json::json!({"finding": Finding::DidNotHappen, "by": "bob", "at": now});
    for event in [Event::Expired(now), Event::Settled(serde_json::from_value(settlement).unwrap())] {
        other.amend(&first, event).await.unwrap();
    }
    assert_eq!(other.prune(Timestamp::from_micros(u64::MAX)).await.unwrap(), 1);
    begin(&other, "a:2").await;
    assert_eq!(paused.amend(&first, success()).await.unwrap(), None);
    assert_eq!(all_rows(&other).await[0].status, Status::Attempting);
}
