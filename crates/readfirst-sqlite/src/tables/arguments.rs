//! The index of calls by the values of their arguments.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rusqlite::{Connection, params};
use serde_json::Value;

use crate::error::Result;

/// The only key of a call that has too many values to index. Every search tests those calls.
const UNLISTED: &str = "";

const MOST_KEYS: usize = 64;

/// How much of a path or a value goes into a key.
const KEPT_BYTES: usize = 48;

/// The keys under which every call that has `value` at `path` is found, among others.
pub(super) fn keys_for(path: &str, value: &str) -> [String; 2] {
    [key(path, value), UNLISTED.into()]
}

pub(super) fn index(db: &Connection, calls: RangeInclusive<i64>) -> Result<()> {
    for_each_key(db, calls, "INSERT OR IGNORE INTO call_index VALUES ('argument', ?, ?, ?)")
}

pub(super) fn unindex(db: &Connection, call: i64) -> Result<()> {
    let sql = "DELETE FROM call_index WHERE field = 'argument' AND value = ? AND started = ? AND call = ?";
    for_each_key(db, call..=call, sql)
}

fn for_each_key(db: &Connection, calls: RangeInclusive<i64>, sql: &str) -> Result<()> {
    let mut select =
        db.prepare_cached("SELECT n, started, arguments FROM records WHERE n BETWEEN ? AND ?")?;
    let mut change = db.prepare_cached(sql)?;
    for call in select.query_map(calls.into_inner(), |call| <(i64, i64, String)>::try_from(call))? {
        let ((n, started, arguments), mut keys) = (call?, BTreeSet::new());
        if collect(&serde_json::from_str(&arguments).unwrap_or_default(), None, &mut keys).is_none() {
            keys = [UNLISTED.into()].into();
        }
        keys.iter().try_for_each(|key| change.execute(params![key, started, n]).map(drop))?;
    }
    Ok(())
}

/// Adds the key of each value inside `value`, and gives up if there are too many.
fn collect(value: &Value, path: Option<&str>, keys: &mut BTreeSet<String>) -> Option<()> {
    match (value, path) {
        (Value::Array(items), _) => items.iter().try_for_each(|item| collect(item, path, keys))?,
        (Value::Object(fields), _) => fields.iter().try_for_each(|(name, field)| {
            let inner = path.map(|path| format!("{}.{name}", start(path)));
            collect(field, Some(inner.as_ref().unwrap_or(name)), keys)
        })?,
        (Value::Null, _) | (_, None) => {}
        (Value::String(text), Some(path)) => _ = keys.insert(key(path, text)),
        (other, Some(path)) => _ = keys.insert(key(path, &other.to_string())),
    }
    (keys.len() <= MOST_KEYS).then_some(())
}

/// Every spelling of a number has one key.
fn key(path: &str, value: &str) -> String {
    // Adding zero takes the sign off a negative zero.
    let number = value.parse::<f64>().ok().map(|number| (number + 0.0).to_string());
    format!("{}={}", start(path), start(number.as_deref().unwrap_or(value)))
}

/// Cut after a whole character, so that cutting again, or after adding to it, changes nothing.
fn start(text: &str) -> &str {
    &text[..text.ceil_char_boundary(KEPT_BYTES)]
}
