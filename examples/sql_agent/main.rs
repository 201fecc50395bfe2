//! An agent that writes its own SQL. A table can be changed only after the model has queried it.
//!
//! A parser names the tables before a statement runs (`statement.rs`). SQLite's authorizer then
//! holds the statement to those tables, which covers what its text does not show: views, triggers
//! and foreign keys (`database.rs`).
//!
//! The unit is the table. Any query that selects a column of it counts, whichever rows it returns.

mod database;
mod statement;
#[cfg(test)]
mod tests;

use anyhow::Result;
use readfirst::{Gate, GateBuilder, Memory, Needs, Resource, Scope, ToolCall, tool, tools};
use serde_json::json;

use crate::database::{Database, Rows};
use crate::statement::{Tables, table};

/// Run one SELECT. Select columns from a table before you change it: counting its rows is not enough.
#[tool(
    kind = "read",
    resource = |sql| Tables::of_query(sql).map(|tables| tables.sources),
    sees = |output, seen| {
        seen.own().nothing();
        for table in &output.drawn_from {
            seen.record(table).part();
        }
    },
)]
fn query(#[state] db: &Database, sql: &str) -> Result<Rows> {
    db.query(sql, Tables::of_query(sql)?.sources)
}

/// Run one INSERT, UPDATE, DELETE, CREATE TABLE, CREATE INDEX, ALTER TABLE, DROP TABLE or DROP VIEW.
#[tool(
    kind = "destructive",
    requires = "execute_sql",
    resource = |sql, also_changes| changed_by(sql, also_changes),
    reads = |sql| Tables::of_write(sql).map(|tables| partly_seen(tables.sources)),
)]
fn execute(
    #[state] db: &Database,
    sql: &str,
    /// Other tables that its triggers or foreign keys change.
    #[serde(default)]
    also_changes: Vec<String>,
) -> Result<String> {
    let rows =
        db.execute(sql, changed_by(sql, &also_changes)?.into_iter().map(|(table, _)| table).collect())?;
    Ok(format!("Done. Rows changed: {rows}."))
}

fn changed_by(sql: &str, also_changes: &[String]) -> Result<Vec<(Resource, Needs)>> {
    let mut changed = Tables::of_write(sql)?.changed;
    changed.extend(partly_seen(also_changes.iter().map(|name| table(name))));
    Ok(changed)
}

fn partly_seen(tables: impl IntoIterator<Item = Resource>) -> Vec<(Resource, Needs)> {
    tables.into_iter().map(|table| table.needs(Needs::Part)).collect()
}

fn gate(db: Database) -> GateBuilder {
    Gate::builder(Memory::new()).tools(tools![query, execute]).state(db)
}

const SHOP: &str = "
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, customer REFERENCES customers ON DELETE CASCADE);
    INSERT INTO customers VALUES (1, 'Harbour Books'), (2, 'Test Account');
    INSERT INTO orders VALUES (10, 1), (11, 2);";

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let gate = gate(Database::create(folder.path().join("shop.db"), SHOP)?).build()?;
    let trace = gate.trace(Scope::new("alice").grant("execute_sql"));

    let remove = "DELETE FROM customers WHERE id = 2";
    let script = [
        ("query", json!({"sql": "SELECT 1"})),
        ("execute", json!({"sql": "DROP TABLE customers"})),
        ("query", json!({"sql": "COMMIT; DROP TABLE customers"})),
        ("query", json!({"sql": "WITH gone AS (SELECT 1) DELETE FROM customers"})),
        ("query", json!({"sql": "SELECT * FROM main.Customers"})),
        ("execute", json!({"sql": remove})),
        ("query", json!({"sql": "SELECT * FROM orders WHERE customer = 2"})),
        ("execute", json!({"sql": remove, "also_changes": ["orders"]})),
    ];
    for (tool, arguments) in script {
        let call = ToolCall::from_value(tool, &arguments);
        println!("-> {call}");
        println!("<- {}\n", trace.dispatch([call]).await[0].text());
    }
    Ok(())
}
