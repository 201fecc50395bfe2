//! How a write ends, and what a retry then does, on every store.
//!
//! `.ci/with-postgres cargo test --test endings -- --include-ignored` adds PostgreSQL.

/// Runs each of these functions once on every store.
macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
        on_every_store!(@on memory, $(#[tokio::test] $test)*);
        on_every_store!(@on sqlite, $(#[tokio::test] $test)*);
        on_every_store!(@on postgres, $(#[tokio::test] #[ignore = "needs PostgreSQL"] $test)*);
    };
    (@on $module:ident, $($(#[$attribute:meta])* $test:ident)*) => {
        mod $module {
            use crate::world::{Place, World};
            $(
                $(#[$attribute])*
                async fn $test() {
                    super::$test(World::new(Place::$module()).await).await;
                }
            )*
        }
    };
}

mod answers;
mod bank;
mod cancellation;
mod errors;
mod holds;
mod nesting;
mod outages;
mod repeats;
mod retries;
#[path = "../../crates/readfirst-postgres/tests/postgres/server.rs"]
mod server;
mod world;
