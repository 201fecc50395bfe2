//! Runs statements, and has SQLite hold each to the tables that the gate was told about.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use readfirst::Resource;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use serde::Serialize;
use serde_json::Value;

use crate::statement::table;

const MAX_ROWS: usize = 100;
const MAX_TIME: Duration = Duration::from_secs(10);

pub struct Database(PathBuf);

#[derive(Serialize)]
pub struct Rows {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
    has_more: bool,
    /// The tables that the query both names and takes a column from.
    #[serde(skip)]
    pub drawn_from: BTreeSet<Resource>,
}

impl Database {
    pub fn create(path: PathBuf, schema: &str) -> Result<Self> {
        Connection::open(&path)?.execute_batch(schema)?;
        Ok(Self(path))
    }

    pub fn query(&self, sql: &str, named: BTreeSet<Resource>) -> Result<Rows> {
        let mut connection = self.connect(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let (note, drawn_from) = mpsc::channel();
        // Read-only is not enough: such a connection can still ATTACH, and VACUUM INTO a new file.
        connection.authorizer(Some(move |context: AuthContext<'_>| {
            if let AuthAction::Read { table_name, column_name } = context.action
                && !column_name.is_empty()
            {
                note.send(table(table_name)).ok();
            }
            allow_if(only_reads(&context.action))
        }))?;

        let mut statement = connection.prepare(sql)?;
        let columns: Vec<_> = statement.column_names().map(String::from).collect();
        let cells =
            |row: &rusqlite::Row<'_>| (0..columns.len()).map(|at| row.get_ref(at).map(cell)).collect();
        let mut rows = statement.query_map([], cells)?.take(MAX_ROWS + 1).collect::<Result<Vec<_>, _>>()?;
        let has_more = rows.len() > MAX_ROWS;
        rows.truncate(MAX_ROWS);
        let drawn_from = drawn_from.try_iter().filter(|table| named.contains(table)).collect();
        Ok(Rows { columns, rows, has_more, drawn_from })
    }

    /// Runs `sql` whole or not at all, if it changes no table but those `named`.
    pub fn execute(&self, sql: &str, named: BTreeSet<Resource>) -> Result<u64> {
        let mut connection = self.connect(OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.execute_batch("PRAGMA foreign_keys = ON; BEGIN IMMEDIATE")?;
        let (note, unnamed) = mpsc::channel();
        connection.authorizer(Some(move |context: AuthContext<'_>| match changes(&context.action) {
            // SQLite keeps its own books in these as it runs a statement.
            Some(name) if name.starts_with("sqlite_") || named.contains(&table(name)) => Authorization::Allow,
            Some(name) => {
                note.send(name.to_owned()).ok();
                Authorization::Deny
            }
            None => allow_if(only_reads(&context.action) || is_upkeep(&context.action)),
        }))?;

        // Stepping through the rows, unlike `execute`, accepts a RETURNING clause.
        let ran = connection
            .prepare(sql)
            .and_then(|mut statement| statement.query_map([], |_| Ok(()))?.collect::<Result<(), _>>());
        if let Ok(name) = unnamed.try_recv() {
            bail!(
                "nothing was done, as this also changes {name}. Query that table and list it in `also_changes`."
            );
        }
        ran?;
        connection.authorizer(None::<fn(AuthContext<'_>) -> Authorization>)?;
        connection.execute_batch("COMMIT")?;
        Ok(connection.changes())
    }

    /// A connection a statement, so that nothing a statement sets can outlive it.
    fn connect(&self, access: OpenFlags) -> Result<Connection> {
        let mut connection = Connection::open_with_flags(&self.0, access)?;
        let started = Instant::now();
        connection.progress_handler(10_000, Some(move || started.elapsed() > MAX_TIME))?;
        Ok(connection)
    }
}

fn only_reads(action: &AuthAction<'_>) -> bool {
    use AuthAction::{Function, Read, Recursive, Select};
    matches!(action, Select | Read { .. } | Function { .. } | Recursive)
}

/// What SQLite does by itself to make an index or add a constrained column.
fn is_upkeep(action: &AuthAction<'_>) -> bool {
    matches!(action, AuthAction::Reindex { .. } | AuthAction::Pragma { pragma_name: "quick_check", .. })
}

fn changes<'a>(action: &AuthAction<'a>) -> Option<&'a str> {
    match *action {
        AuthAction::Insert { table_name }
        | AuthAction::Update { table_name, .. }
        | AuthAction::Delete { table_name }
        | AuthAction::CreateTable { table_name }
        | AuthAction::CreateIndex { table_name, .. }
        | AuthAction::AlterTable { table_name, .. }
        | AuthAction::DropTable { table_name }
        | AuthAction::DropTrigger { table_name, .. }
        | AuthAction::DropView { view_name: table_name } => Some(table_name),
        _ => None,
    }
}

fn allow_if(allowed: bool) -> Authorization {
    if allowed { Authorization::Allow } else { Authorization::Deny }
}

fn cell(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => format!("({} bytes)", bytes.len()).into(),
    }
}
