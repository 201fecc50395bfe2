//! The server crashes, stalls, or drops a connection at the worst moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use readfirst::audit::Status;
use readfirst::store::{Standing, Store};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::server::Server;
use crate::support::{
    Database, RUNTIME, begin, call, eventually, refused, rows, run, succeeded, wait, write,
};

/// A server that writes its log only when a commit waits for it.
fn lazy_server() -> Server {
    let server = Server::launch();
    server.crash();
    server.start(
        "-c wal_writer_delay=10s -c wal_writer_flush_after=1GB -c synchronous_commit=off -c autovacuum=off",
    );
    server
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_crash_loses_no_attempt_and_never_turns_the_clock_back() {
    let server = lazy_server();
    let store = Database::on(&server.url).open();
    for round in 0..3 {
        // More endings than the server numbers ahead in its log.
        let attempts: Vec<_> = (0..50).map(|n| begin(&store, write(&format!("{round}:{n}"), None))).collect();
        attempts.iter().for_each(|record| assert!(wait(store.amend(record, succeeded())).unwrap().is_some()));
        let seen = wait(store.clock()).unwrap();
        server.crash();
        server.start("-c wal_writer_delay=10s -c synchronous_commit=off");

        assert_eq!(rows(&store).iter().filter(|row| attempts.contains(&row.record)).count(), 50);
        assert!(wait(store.clock()).unwrap() >= seen);
        run(&store, write("order:1", None));
        let standing = wait(store.begin(&write("order:1", Some(seen)), &[])).unwrap();
        assert_eq!(standing, Standing::Stale(vec!["order:1".into()]));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_a_beginning_waits_for_the_disk() {
    let server = lazy_server();
    let database = Database::on(&server.url);
    let store = database.open();
    let unflushed =
        || database.sql("select pg_current_wal_insert_lsn() - pg_current_wal_flush_lsn()") != ["0"];
    // The server also flushes now and then of its own accord, and logs things of its own.
    let mostly = |check: &dyn Fn(usize) -> bool| (0..10).filter(|&n| check(n)).count() > 5;
    assert!(mostly(&|n| {
        begin(&store, write(&format!("order:{n}"), None));
        !unflushed()
    }));
    assert!(mostly(&|_| {
        run(&store, write("ticket:1", None));
        unflushed()
    }));
    assert!(mostly(&|_| {
        wait(store.flush()).unwrap();
        let flushed = !unflushed();
        wait(store.clock()).unwrap();
        store.log(refused(&write("ticket:2", None)));
        rows(&store);
        flushed && unflushed()
    }));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn endings_and_rows_wait_for_the_server_to_come_back() {
    let server = Server::launch();
    let database = Database::on(&server.url);
    let store = database.open();
    let running = begin(&store, write("order:1", None));
    server.crash();
    store.log(refused(&write("order:2", None)));
    assert!(wait(store.amend(&running, succeeded())).is_err());
    assert!(wait(store.begin(&write("order:3", None), &[])).is_err());
    assert!(wait(store.flush()).is_err());
    server.start("");
    eventually(|| {
        database.sql("select status from readfirst.calls order by started") == ["succeeded", "refused"]
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_full_queue_drops_rows_and_flush_says_how_many() {
    let server = Server::launch();
    let store = Database::on(&server.url).open();
    server.crash();
    let arguments = json!({"text": "x".repeat(1 << 20)});
    (0..70).for_each(|_| store.log(refused(&call("order:1", None, &arguments))));
    server.start("");
    let error = wait(store.flush()).unwrap_err().to_string();
    assert!(error.starts_with("7 rows"), "{error}");
    wait(store.flush()).unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_row_that_the_server_rejects_does_not_take_its_batch_with_it() {
    let database = Database::new();
    let store = database.open();
    database.sql("alter table readfirst.calls add check (resources <> '{order:13}')");
    (0..40).for_each(|n| store.log(refused(&write(&format!("order:{n}"), None))));
    assert_eq!(rows(&store).len(), 39);
    let error = wait(store.flush()).unwrap_err().to_string();
    assert!(error.starts_with("1 rows"), "{error}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_read_waits_for_a_backlog_of_rows_rather_than_add_to_it() {
    let database = Database::new();
    let store = database.open();
    database.sql(
        "create function readfirst.dawdle() returns trigger language plpgsql
             as 'begin perform pg_sleep(0.3); return null; end';
         create trigger dawdle before insert on readfirst.calls execute function readfirst.dawdle()",
    );
    let arguments = json!({"text": "x".repeat(600_000)});
    (0..3).for_each(|_| store.log(refused(&call("order:1", None, &arguments))));
    wait(store.clock()).unwrap();
    assert_eq!(database.sql("select count(*) from readfirst.calls"), ["3"]);
}

/// Passes bytes to and from the shared server, until told to lose an answer or to stall.
#[derive(Default)]
struct Relay {
    lose_an_answer: AtomicBool,
    stall: AtomicBool,
}

impl Relay {
    fn before(database: &Database) -> (Arc<Self>, String) {
        let server = database.url.split_once('@').unwrap().1.split_once('/').unwrap().0.to_owned();
        let listener = wait(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = database.url.replace(&server, &listener.local_addr().unwrap().to_string());
        let relay = Arc::new(Self::default());
        let shared = relay.clone();
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(shared.clone().carry(client, TcpStream::connect(&server).await.unwrap()));
            }
        });
        (relay, url)
    }

    async fn carry(self: Arc<Self>, mut client: TcpStream, mut server: TcpStream) -> std::io::Result<()> {
        let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
            (client.split(), server.split());
        let answers = async {
            let mut bytes = vec![0; 1 << 16];
            while let length @ 1.. = from_server.read(&mut bytes).await? {
                if self.lose_an_answer.swap(false, Ordering::SeqCst) {
                    break;
                }
                if !self.stall.load(Ordering::SeqCst) {
                    to_client.write_all(&bytes[..length]).await?;
                }
            }
            Ok(())
        };
        tokio::select! {
            ended = answers => ended,
            ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_write_whose_answers_are_lost_begins_and_ends_once() {
    let database = Database::new();
    let (relay, url) = Relay::before(&database);
    let store = wait(database.options().connect(&url)).unwrap();
    run(&store, write("order:1", None));
    relay.lose_an_answer.store(true, Ordering::SeqCst);
    let record = begin(&store, write("order:1", None));
    relay.lose_an_answer.store(true, Ordering::SeqCst);
    wait(store.amend(&record, succeeded())).unwrap();
    assert_eq!(wait(store.clock()).unwrap().0, 2);
    assert_eq!(rows(&store).iter().map(|row| row.status).collect::<Vec<_>>(), [Status::Succeeded; 2]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stalled_server_gives_errors_and_a_write_that_never_ran_holds_nothing() {
    let database = Database::new();
    database.open();
    let (relay, url) = Relay::before(&database);
    let store = wait(database.options().timeout(Duration::from_secs(2)).connect(&url)).unwrap();
    run(&store, write("order:1", None));
    relay.stall.store(true, Ordering::SeqCst);
    let (clock, beginning) = (store.clock(), store.begin(&write("order:1", None), &[]));
    for error in [wait(clock).unwrap_err(), wait(beginning).unwrap_err()] {
        assert_eq!(error.to_string(), "PostgreSQL: no answer within 2s");
    }
    relay.stall.store(false, Ordering::SeqCst);
    eventually(|| {
        database.sql("select status from readfirst.calls order by started") == ["succeeded", "failed"]
    });
    run(&store, write("order:1", None));
}
