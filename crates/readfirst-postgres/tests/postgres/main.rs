//! The store against a real server: `.ci/with-postgres cargo test -p readfirst-postgres -- --include-ignored`.

mod outages;
mod schema;
mod server;
mod support;
mod tls;

use readfirst::store::conformance;

use self::support::{Database, wait};

#[test]
#[ignore = "needs PostgreSQL"]
fn it_conforms() {
    conformance::check(|| Database::new().open());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_conforms_as_a_durable_store() {
    conformance::check_durable(|| {
        let database = Database::new();
        move |lease| wait(database.options().lease(lease).connect(&database.url)).unwrap()
    });
}
