//! A locked file, a damaged file, a full disk and a power cut.

use std::fs;
use std::time::Duration;

use readfirst::audit::{Query, Status};
use readfirst::store::{Standing, Store};
use readfirst_sqlite::{Options, Sqlite};

use crate::sample::{all_rows, begin, eventually, logged, place, sql, success, write};

fn impatient() -> Options {
    Options::new().busy_timeout(Duration::from_millis(50))
}

#[tokio::test]
async fn a_locked_file_refuses_writes_serves_reads_and_loses_nothing() {
    let (_folder, path) = place();
    let store = Sqlite::open_with(&path, impatient()).unwrap();
    let running = begin(&store, "a:1").await;
    let other = sql(&path);
    other.execute_batch("BEGIN IMMEDIATE").unwrap();

    let read = logged("a:2", 0);
    store.log(read.clone());
    let error = store.begin(&write("a:2"), &[]).await.unwrap_err();
    assert_eq!(error.to_string(), "database is locked");
    assert!(store.amend(&running, success()).await.is_err());
    assert!(store.flush().await.is_err());
    assert!(Sqlite::open_with(&path, impatient()).unwrap_err().to_string().contains("locked"));
    store.clock().await.unwrap();
    store.written("", &["a:1".into()]).await.unwrap();

    drop(other);
    assert!(store.amend(&running, success()).await.unwrap().is_some());
    let rows: Vec<_> = all_rows(&store).await.iter().map(|row| (row.id, row.status)).collect();
    assert_eq!(rows, [(read.id, Status::Succeeded), (running.id, Status::Succeeded)]);
}

#[tokio::test]
async fn a_write_whose_end_is_never_stored_turns_unknown() {
    let (_folder, path) = place();
    let store = Sqlite::open_with(&path, impatient().lease(Duration::from_millis(500))).unwrap();
    let running = begin(&store, "a:1").await;
    let other = sql(&path);
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(store.amend(&running, success()).await.is_err());
    drop(other);
    eventually(async || all_rows(&store).await[0].status == Status::Unknown).await;
}

#[tokio::test]
async fn rows_beyond_the_queues_bound_are_counted_and_reported() {
    let (_folder, path) = place();
    let store = Sqlite::open_with(&path, impatient()).unwrap();
    let (other, row) = (sql(&path), logged("a:1", 1 << 20));
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    (0..70).for_each(|_| store.log(row.clone()));

    drop(other);
    let error = store.flush().await.unwrap_err();
    assert_eq!(error.to_string(), "6 rows of reads and refusals could not be written");
    store.log(logged("a:2", 0));
    store.flush().await.unwrap();
    assert_eq!(all_rows(&store).await.len(), 2);
}

#[tokio::test]
async fn a_damaged_row_refuses_only_the_writes_that_meet_it() {
    let (_folder, path) = place();
    let store = Sqlite::open(&path).unwrap();
    begin(&store, "a:1").await;
    let other = sql(&path);
    // The lock makes the requests below pile up and share a transaction.
    other.execute_batch("BEGIN IMMEDIATE; UPDATE records SET record = '{'").unwrap();
    let [before, blocked, after] = ["a:0", "a:1", "a:2"].map(|name| store.begin(&write(name), &[]));
    other.execute_batch("COMMIT").unwrap();

    assert_eq!(blocked.await.unwrap_err().to_string(), "the store holds a damaged row");
    for (name, answer) in [("a:0", before), ("a:2", after)] {
        assert!(matches!(answer.await.unwrap(), Standing::Clear { .. }));
        assert_eq!(store.rows(&Query::new().resource(name)).await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_damaged_file_never_clears_a_held_resource() {
    let (_folder, path) = place();
    begin(&Sqlite::open(&path).unwrap(), "a:1").await;
    let sound = fs::read(&path).unwrap();
    let overwritten = (0..sound.len()).step_by(2048).map(|start| {
        let mut bytes = sound.clone();
        bytes[start..start + 2048].fill(0xA5);
        bytes
    });
    let mut refusals = 0;
    for bytes in overwritten.chain([sound[..sound.len() / 2].to_vec()]) {
        let (_folder, path) = place();
        fs::write(&path, bytes).unwrap();
        let standing = match Sqlite::open(&path) {
            Ok(store) => store.begin(&write("a:1"), &[]).await.map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        match standing {
            Ok(standing) => assert!(matches!(standing, Standing::Held(_))),
            Err(error) => {
                assert!(error.contains("malformed") || error.contains("not a database"), "{error}");
                refusals += 1;
            }
        }
    }
    assert!(refusals >= 5, "the header, the store, its calls, its holds and the cut: {refusals}");
}

#[tokio::test]
async fn numbers_lost_in_a_power_cut_are_not_given_again() {
    let ((_folder, path), (_other, survivor)) = (place(), place());
    let store = Sqlite::open(&path).unwrap();
    let running = begin(&store, "a:1").await;
    // The files as of the last sync are all that is sure to survive.
    fs::copy(&path, &survivor).unwrap();
    fs::copy(path.with_extension("db-wal"), survivor.with_extension("db-wal")).unwrap();
    store.amend(&running, success()).await.unwrap();
    let read = store.clock().await.unwrap();

    let store = Sqlite::open(&survivor).unwrap();
    assert!(store.clock().await.unwrap() >= read);
    assert!(matches!(store.probe(&write("a:1"), &[]).await.unwrap(), Standing::Held(_)));
    let next = begin(&store, "a:2").await;
    assert!(store.amend(&next, success()).await.unwrap().unwrap() > read);
}

/// A limit on the size of files stands in for the end of the disk. It binds a whole process, so
/// the test runs again in one of its own.
#[cfg(unix)]
#[tokio::test]
async fn a_full_disk_refuses_writes_until_there_is_room() {
    use rustix::process::{Resource::Fsize, Rlimit, getrlimit, setrlimit};
    if std::env::var_os("READFIRST_TEST_ALONE").is_none() {
        let mut alone = std::process::Command::new("sh");
        alone.args(["-c", r#"trap '' XFSZ; exec "$0" a_full_disk"#]).arg(std::env::current_exe().unwrap());
        let output = alone.env("READFIRST_TEST_ALONE", "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let (_folder, path) = place();
    let store = Sqlite::open(&path).unwrap();
    let room = getrlimit(Fsize);
    setrlimit(Fsize, Rlimit { current: Some(500_000), ..room }).unwrap();

    let mut begun = Vec::new();
    let refused = loop {
        let record = write(&format!("a:{}", begun.len()));
        match store.begin(&record, &[]).await {
            Ok(_) => begun.push(record),
            Err(error) if error.to_string().contains("disk") => break record,
            Err(error) => panic!("{error}"),
        }
    };
    store.log(logged("b:1", 0));
    assert!(store.flush().await.is_err());
    assert!(store.amend(&begun[0], success()).await.is_err());
    store.clock().await.unwrap();

    setrlimit(Fsize, room).unwrap();
    for record in &begun {
        assert!(store.amend(record, success()).await.unwrap().is_some());
    }
    assert!(matches!(store.probe(&refused, &[]).await.unwrap(), Standing::Clear { .. }));
    assert_eq!(all_rows(&store).await.len(), begun.len() + 1);
    let check: String = sql(&path).query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(check, "ok");
}
