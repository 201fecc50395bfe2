use std::collections::HashSet;
use std::thread;

use readfirst::audit::{Query, Status};
use readfirst::plan::{PlanQuery, PlanStatus};
use readfirst::store::{Seq, Standing, Store};
use readfirst_postgres::{ConnectError, FORMAT, Postgres};
use serde_json::json;

use crate::support::{Database, call, refused, rows, run, wait, write};

fn with_defaults(database: &Database, settings: &str) -> Database {
    let url = format!("{}?options={}", database.url, settings.replace(' ', "%20").replace('=', "%3D"));
    Database { url, schema: database.schema.clone() }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn hosts_that_start_together_share_one_store_whatever_the_default_isolation() {
    let database = with_defaults(&Database::new(), "-c default_transaction_isolation=serializable");
    let outcomes: Vec<_> = thread::scope(|scope| {
        let host = || {
            let store = database.open();
            (store.identity().id, wait(store.begin(&write("order:1", None), &[])).unwrap())
        };
        let hosts: Vec<_> = (0..12).map(|_| scope.spawn(host)).collect();
        hosts.into_iter().map(|host| host.join().unwrap()).collect()
    });
    assert_eq!(outcomes.iter().map(|(id, _)| id).collect::<HashSet<_>>().len(), 1);
    assert_eq!(outcomes.iter().filter(|(_, standing)| matches!(standing, Standing::Clear { .. })).count(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn connect_existing_creates_nothing_and_can_read_without_writing() {
    let database = Database::new();
    let error = wait(database.options().connect_existing(&database.url)).unwrap_err();
    assert!(matches!(&error, ConnectError::NoStore { schema } if *schema == database.schema), "{error}");
    assert!(
        database.sql(&format!("select 1 from pg_namespace where nspname = '{}'", database.schema)).is_empty()
    );

    run(&database.open(), write("order:1", None));
    let read_only = with_defaults(&database, "-c default_transaction_read_only=on");
    assert_eq!(rows(&wait(read_only.options().connect_existing(&read_only.url)).unwrap()).len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_needs_nothing_but_a_schema_of_its_own() {
    let database = Database::new();
    let name = &database.schema;
    database.sql(&format!("create role {name} login password 'pw'; create schema authorization {name}"));
    let url = format!("postgres://{name}:pw@{}", database.url.split_once('@').unwrap().1);
    run(&wait(database.options().connect(&url)).unwrap(), write("order:1", None));
    assert_eq!(database.sql("select status from readfirst.calls"), ["succeeded"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_format_is_refused_by_name() {
    let database = Database::new();
    database.open();
    database.sql("update readfirst.store set format = 99");
    let error = wait(database.options().connect(&database.url)).unwrap_err().to_string();
    assert!(error.contains("has format 99") && error.contains(&format!("uses format {FORMAT}")), "{error}");
    assert_eq!(database.sql("select format from readfirst.store"), ["99"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_error_or_debug_output_holds_the_password() {
    let database = Database::new();
    let (credentials, place) = database.url.split_once('@').unwrap();
    let password = credentials.rsplit_once(':').unwrap().1;
    assert!(!format!("{:?}", database.open()).contains(password));
    for (url, cause) in [
        (format!("{credentials}x@{place}"), "password authentication failed"),
        (format!("{}_missing", database.url), "does not exist"),
    ] {
        let error = wait(Postgres::connect(&url)).unwrap_err();
        let text = format!("{error} {error:?}");
        assert!(text.contains(cause) && !text.contains(password), "{text}");
    }
}

#[test]
fn bad_options_are_refused_before_connecting() {
    let lease = Postgres::options().lease(std::time::Duration::ZERO);
    for (options, cause) in [(Postgres::options().schema("a\"b"), "schema name"), (lease, "lease")] {
        let error = wait(options.connect("postgres:///nowhere")).unwrap_err();
        assert!(matches!(&error, ConnectError::Settings(text) if text.contains(cause)), "{error}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn people_can_query_rows_with_sql_whatever_else_is_in_the_table() {
    let database = Database::new();
    let store = database.open();
    run(&store, call("account:4471", None, &json!({"cents": 250, "note": "refund"})));
    store.log(refused(&call("account:\0", None, &json!({"note": "a\0b"}))));
    drop(store);
    assert_eq!(
        database.sql(
            "select actor, tool, resources, arguments->>'note', status, result, entry->'record'->>'turn'
             from readfirst.calls where started > now() - interval '1 hour' order by started"
        ),
        ["alice|edit|{account:4471}|refund|succeeded|7|1", "alice|edit|{account:␀0}|a␀0b|refused||1"]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_error_does_not_quote_a_damaged_row() {
    let database = Database::new();
    let store = database.open();
    run(&store, write("order:1", None));
    database.sql(r#"update readfirst.calls set entry = '{"record": "private"}'"#);
    let error = wait(store.rows(&Query::new())).unwrap_err().to_string();
    assert!(error.contains("unreadable") && !error.contains("private"), "{error}");
}

/// The fixture is `pg_dump --inserts` of a store that the first release made. It never changes.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_of_format_1_opens_with_all_that_it_held() {
    let database = Database::new();
    database.sql(&format!("create schema {}", database.schema));
    database.sql(include_str!("format-1.sql"));
    database.sql("update readfirst.calls set lease = now() where lease is not null");
    let store = database.open();

    let statuses: Vec<_> = rows(&store).iter().map(|row| row.status).collect();
    assert_eq!(statuses, [Status::Refused, Status::Unknown, Status::Succeeded]);
    let edits = wait(store.rows(&Query::new().resource("order:1").argument("note", "a\0b"))).unwrap();
    assert_eq!(edits[0].result().unwrap(), "7");
    let standing = |resource, seen| wait(store.probe(&write(resource, Some(Seq(seen))), &[])).unwrap();
    assert!(matches!(standing("order:1", 0), Standing::Stale(_)));
    assert!(matches!(standing("order:2", 1), Standing::Held(row) if row.status == Status::Unknown));
    assert!(run(&store, write("order:1", Some(Seq(1)))) > Seq(1));

    let plan = wait(store.plans(&PlanQuery::new().status(PlanStatus::Proposed))).unwrap().remove(0);
    assert_eq!((&*plan.subject, wait(store.sealed(plan.id)).unwrap().unwrap()), ("tidy up", "sealed".into()));
}
