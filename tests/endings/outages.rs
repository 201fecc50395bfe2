//! The store itself fails: a SQLite file that somebody has locked, a PostgreSQL server that crashes.

use std::time::Duration;

use readfirst::audit::{Query, Status};

use crate::bank::Next;
use crate::server::Server;
use crate::world::{Place, World, eventually, gets};

/// `fail` takes the store down, and returns what brings it back.
async fn no_write_is_lost_or_repeated<Recover: FnOnce()>(world: World, fail: impl Fn() -> Recover) {
    let model = world.model("alice").await;
    world.gate.shutdown().await.unwrap();

    let recover = fail();
    gets!(model.pay("adjust", 1, 9), "audit_unavailable");
    assert!(world.bank.keys().is_empty());
    recover();

    world.bank.will(Next::Pause);
    let (call, recover) = tokio::join!(async { gets!(model.pay("adjust", 1, 500), "receipt 1") }, async {
        world.bank.entered.notified().await;
        let recover = fail();
        world.bank.proceed.notify_one();
        recover
    });
    assert!(model.pay("adjust", 1, 500).await.is_error());
    let shutdown = tokio::time::timeout(Duration::from_secs(60), world.gate.shutdown());
    assert!(shutdown.await.expect("shutdown must not hang").is_err());
    recover();

    let succeeded = Query::new().id(call).status(Status::Succeeded);
    eventually(async || world.gate.audit(succeeded.clone()).await.is_ok_and(|rows| rows.len() == 1)).await;
    world.gate.shutdown().await.unwrap();
    assert_eq!(world.unsettled().await, []);
    gets!(model.pay("adjust", 1, 500), "stale_read");
    model.read(1).await;
    gets!(model.pay("adjust", 1, 70), "receipt 2");
    assert_eq!(world.bank.effects(), [500, 70]);
}

#[tokio::test]
async fn sqlite_is_locked_before_and_during_a_write() {
    let world = World::new(Place::sqlite()).await;
    let Place::Sqlite(folder) = &*world.place else { unreachable!() };
    let other = rusqlite::Connection::open(folder.path().join("audit.db")).unwrap();
    no_write_is_lost_or_repeated(world, || {
        other.execute_batch("begin immediate").unwrap();
        || other.execute_batch("rollback").unwrap()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_restarts_before_and_during_a_write() {
    let server = Server::launch();
    let world = World::new(Place::Postgres { url: server.url.clone(), schema: "audit".into() }).await;
    no_write_is_lost_or_repeated(world, || {
        server.crash();
        || server.start("")
    })
    .await;
}
