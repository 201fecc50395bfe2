use readfirst::{GateError, Reply, Trace};
use rusqlite::Connection;
use tempfile::TempDir;

use super::*;

const EXTRAS: &str = "
    CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text UNIQUE);
    CREATE TABLE history (text);
    INSERT INTO notes (text) VALUES ('a'), ('b');
    CREATE TRIGGER keep AFTER DELETE ON notes BEGIN INSERT INTO history VALUES (old.text); END;
    CREATE VIEW names AS SELECT id, name FROM customers;
    CREATE TRIGGER rename INSTEAD OF UPDATE ON names
    BEGIN UPDATE customers SET name = new.name WHERE id = old.id; END;";

const RENAME: &str = "UPDATE customers SET name = 'x'";
const RENAMED: &str = "customers WHERE name = 'x'";

struct Shop {
    folder: TempDir,
    trace: Trace,
}

impl Shop {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let db = Database::create(folder.path().join("shop.db"), &format!("{SHOP}{EXTRAS}")).unwrap();
        let trace = gate(db).sandbox().build().unwrap().trace(Scope::new("alice").grant("execute_sql"));
        Self { folder, trace }
    }

    async fn call(&self, tool: &str, arguments: serde_json::Value) -> Reply {
        self.trace.dispatch([ToolCall::from_value(tool, &arguments)]).await.remove(0)
    }

    async fn succeed(&self, tool: &str, sql: &str) {
        let reply = self.call(tool, json!({"sql": sql})).await;
        assert!(!reply.is_error(), "{sql}: {}", reply.text());
    }

    async fn refusal(&self, tool: &str, sql: &str) -> Option<&'static str> {
        self.call(tool, json!({"sql": sql})).await.refusal().map(GateError::code)
    }

    fn count(&self, rows: &str) -> u32 {
        let connection = Connection::open(self.folder.path().join("shop.db")).unwrap();
        connection.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
    }

    fn bytes(&self) -> Vec<Vec<u8>> {
        let files = std::fs::read_dir(self.folder.path()).unwrap();
        files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect()
    }
}

#[tokio::test]
async fn a_query_that_shows_nothing_of_a_table_does_not_unlock_it() {
    let shop = Shop::new();
    for sql in [
        "SELECT 1",
        "SELECT 'customers' -- FROM customers",
        "SELECT 1 FROM customers",
        "SELECT count(*) FROM customers",
        "SELECT * FROM orders AS customers",
        "SELECT * FROM names",
        "SELECT * FROM sqlite_master WHERE name = 'customers'",
        "WITH Customers AS (SELECT 1 AS id) SELECT id FROM customers",
        "WITH unused AS (SELECT * FROM customers) SELECT 1",
    ] {
        shop.succeed("query", sql).await;
        assert_eq!(shop.refusal("execute", RENAME).await, Some("not_read"), "{sql}");
    }
    assert_eq!(shop.count(RENAMED), 0);
}

#[tokio::test]
async fn every_spelling_of_a_table_unlocks_it() {
    for sql in [
        "select * from CUSTOMERS;",
        r#"SELECT name FROM "Main"."Customers""#,
        "SELECT name FROM [customers]",
        "SELECT c.name FROM orders JOIN `customers` c ON c.id = customer",
        "WITH named AS (SELECT name FROM customers) SELECT * FROM named",
        "WITH customers AS (SELECT 1) SELECT * FROM main.customers",
        "SELECT * FROM (WITH customers AS (SELECT 1) SELECT * FROM customers), customers",
    ] {
        let shop = Shop::new();
        shop.succeed("query", sql).await;
        shop.succeed("execute", RENAME).await;
        assert_eq!(shop.count(RENAMED), 2, "{sql}");
    }
}

#[tokio::test]
async fn every_kind_of_write_needs_its_read_and_then_runs() {
    for (sql, rows, expected) in [
        ("INSERT INTO main.Notes (text) VALUES ('c')", "notes", 3),
        ("REPLACE INTO notes VALUES (1, 'c')", "notes WHERE text = 'c'", 1),
        ("WITH notes AS (SELECT 1) UPDATE notes SET text = 'c' WHERE id = 1", "notes WHERE text = 'c'", 1),
        ("INSERT INTO notes (text) VALUES ('c') RETURNING id", "notes", 3),
        ("CREATE TABLE copy AS SELECT * FROM notes", "copy", 2),
        ("CREATE INDEX by_text ON notes (text)", "sqlite_master WHERE name = 'by_text'", 1),
        ("ALTER TABLE notes ADD COLUMN rank DEFAULT 1 CHECK (rank > 0)", "notes WHERE rank = 1", 2),
        ("ALTER TABLE notes RENAME TO memos", "memos", 2),
        ("DROP TABLE \"NOTES\"", "sqlite_master WHERE name = 'notes'", 0),
    ] {
        let shop = Shop::new();
        let before = shop.bytes();
        assert_eq!(shop.refusal("execute", sql).await, Some("not_read"), "{sql}");
        assert!(shop.bytes() == before, "{sql}");
        shop.succeed("query", "SELECT * FROM notes").await;
        shop.succeed("execute", sql).await;
        assert_eq!(shop.count(rows), expected, "{sql}");
    }
}

#[tokio::test]
async fn what_reaches_past_one_statement_on_tables_changes_nothing() {
    let shop = Shop::new();
    shop.succeed("query", "SELECT * FROM customers, orders").await;
    let (before, other) = (shop.bytes(), shop.folder.path().join("other.db"));
    let unparsed = Database::create(shop.folder.path().join("shop.db"), "").unwrap();
    for sql in [
        "COMMIT; DROP TABLE orders",
        "SELECT 1; DELETE FROM orders",
        "WITH gone AS (SELECT 1) DELETE FROM orders",
        "PRAGMA user_version = 7",
        "CREATE TEMP TABLE orders (id)",
        &format!("ATTACH '{}' AS other", other.display()),
        &format!("VACUUM INTO '{}'", other.display()),
    ] {
        assert_eq!(shop.refusal("query", sql).await, Some("invalid_resource"), "{sql}");
        assert!(unparsed.query(sql, [].into()).is_err(), "{sql}");
        assert!(unparsed.execute(sql, [].into()).is_err(), "{sql}");
        if !sql.starts_with("WITH") {
            assert!(shop.call("execute", json!({"sql": sql})).await.is_error(), "{sql}");
        }
        assert!(shop.bytes() == before, "{sql}");
    }
}

#[tokio::test]
async fn a_table_changed_by_a_trigger_view_or_foreign_key_must_be_named_and_read() {
    for (table, sql, other, rows, expected) in [
        ("notes", "DELETE FROM notes", "history", "history", 2),
        ("names", "UPDATE names SET name = 'x'", "customers", RENAMED, 2),
        ("customers", "DELETE FROM customers WHERE id = 2", "orders", "orders", 1),
    ] {
        let shop = Shop::new();
        let (before, both) = (shop.bytes(), json!({"sql": sql, "also_changes": [other]}));
        shop.succeed("query", &format!("SELECT * FROM {table}")).await;
        let reply = shop.call("execute", json!({"sql": sql})).await;
        assert!(reply.text().contains(&format!("also changes {other}")), "{}", reply.text());
        assert_eq!(shop.call("execute", both.clone()).await.refusal().map(GateError::code), Some("not_read"));
        assert!(shop.bytes() == before, "{sql}");

        shop.succeed("query", &format!("SELECT * FROM {other}")).await;
        assert!(!shop.call("execute", both).await.is_error());
        assert_eq!(shop.count(rows), expected, "{sql}");
    }
}

#[tokio::test]
async fn a_statement_that_fails_midway_leaves_nothing_behind() {
    let shop = Shop::new();
    shop.succeed("query", "SELECT * FROM notes").await;
    let reply =
        shop.call("execute", json!({"sql": "INSERT OR FAIL INTO notes (text) VALUES ('c'), ('a')"})).await;
    assert!(reply.text().contains("UNIQUE"), "{}", reply.text());
    assert_eq!(shop.count("notes"), 2);
}

#[tokio::test]
async fn endless_and_oversized_queries_are_cut_short() {
    let shop = Shop::new();
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n";
    assert!(shop.call("query", json!({"sql": endless})).await.text().ends_with(r#"[100]],"has_more":true}"#));
    let sum = |terms| format!("SELECT 1{}", "+1".repeat(terms));
    assert!(shop.call("query", json!({"sql": sum(9_900)})).await.text().contains("too large"));
    assert_eq!(shop.refusal("query", &sum(20_000)).await, Some("invalid_resource"));
}
