//! Real processes that are killed, paused and raced, on each durable store.
//!
//! A test starts its workers by running itself again, with a `Setup` in the environment.
#![cfg(unix)]

mod bank;
mod scenarios;
mod setup;
mod worker;

macro_rules! on_store {
    ($(#[$attribute:meta])* $module:ident: $store:ident) => {
        mod $module {
            on_store!($(#[$attribute])* $module, $store, killed_workers_charge_each_order_once);
            on_store!($(#[$attribute])* $module, $store, a_paused_worker_is_not_doubled);
            on_store!($(#[$attribute])* $module, $store, of_two_processes_that_read_one_writes);
        }
    };
    ($(#[$attribute:meta])* $module:ident, $store:ident, $test:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $test() {
            use crate::setup::{Setup, Store};
            if let Some(setup) = Setup::inherited() {
                return crate::worker::serve(setup).await;
            }
            let folder = tempfile::tempdir().unwrap();
            let test = concat!(stringify!($module), "::", stringify!($test));
            crate::scenarios::$test(Setup::new(test, Store::$store, folder.path())).await;
        }
    };
}

on_store!(sqlite: Sqlite);
on_store!(#[ignore = "needs PostgreSQL: run it under .ci/with-postgres"] postgres: Postgres);
