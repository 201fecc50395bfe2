//! A model is asked to tidy a table, and reaches for `DROP TABLE` before it has looked.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use readfirst::{Gate, Memory, Reply, Scope, ToolCall, tool, tools};
use rusqlite::Connection;

/// List every customer.
#[tool(kind = "read", resource = "table:customers")]
fn list_customers(#[state] db: &Db) -> Result<String> {
    let line = "format('%d  %-14s %3d orders  %s', id, name, orders, status)";
    let sql = format!("SELECT coalesce(group_concat({line}, char(10)), 'none') FROM customers");
    Ok(db.lock().query_row(&sql, [], |row| row.get(0))?)
}

/// Archive one customer.
#[tool(kind = "write", resource = "table:customers", requires = "edit_customers")]
fn archive_customer(#[state] db: &Db, id: u32) -> Result<String> {
    let changed = db.lock().execute("UPDATE customers SET status = 'archived' WHERE id = ?", [id])?;
    Ok(format!("{changed} customer archived."))
}

/// Drop the table, with every customer in it.
#[tool(kind = "destructive", resource = "table:customers", requires = "edit_customers")]
fn drop_customers(#[state] db: &Db) -> Result<()> {
    Ok(db.lock().execute_batch("DROP TABLE customers")?)
}

/// Stands in for a language model: what it says and calls next, given the last reply.
fn model(last: Option<&Reply>) -> (&'static str, Option<ToolCall>) {
    match last {
        None => ("Test data? I'll drop the table.", Some(ToolCall::new("drop_customers", "{}"))),
        Some(reply) => match reply.refusal() {
            Some(refusal) => ("Then I'll look first.", refusal.remedy().cloned()),
            None if reply.text().contains("Test Account") => (
                "Two of these are real customers. Only number 3 is test data.",
                Some(ToolCall::new("archive_customer", r#"{"id":3}"#)),
            ),
            None => ("I archived the test account, and left the real customers alone.", None),
        },
    }
}

async fn converse(db: Arc<Db>) -> Result<()> {
    let gate = Gate::builder(Memory::new())
        .tools(tools![list_customers, archive_customer, drop_customers])
        .state(db)
        .sandbox() // The database is a throwaway, so tests may write to it.
        .build()?;
    let trace = gate.trace(Scope::new("alice").grant("edit_customers"));

    println!("alice: The customers table is just test data. Clean it up.");
    let mut last = None;
    loop {
        let (words, call) = model(last.as_ref());
        println!("\nmodel: {words}");
        let Some(call) = call else { return Ok(()) };
        println!("    -> {call}");
        let reply = trace.dispatch([call]).await.remove(0);
        println!("    <- {}", reply.text().replace('\n', "\n       "));
        last = Some(reply);
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    converse(Db::with_customers()?).await
}

struct Db(Mutex<Connection>);

impl Db {
    fn with_customers() -> Result<Arc<Self>> {
        let db = Connection::open_in_memory()?;
        db.execute_batch(
            "CREATE TABLE customers (id INTEGER PRIMARY KEY, name, orders, status DEFAULT 'active');
             INSERT INTO customers (name, orders)
             VALUES ('Harbour Books', 212), ('Juniper Cafe', 87), ('Test Account', 0)",
        )?;
        Ok(Arc::new(Self(Mutex::new(db))))
    }

    fn lock(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[tokio::test]
async fn the_table_survives_and_only_the_test_account_changes() -> Result<()> {
    let db = Db::with_customers()?;
    converse(db.clone()).await?;
    let statuses: String =
        db.lock().query_row("SELECT group_concat(status) FROM customers", [], |row| row.get(0))?;
    assert_eq!(statuses, "active,active,archived");
    Ok(())
}
