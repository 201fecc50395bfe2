//! Puts a `SELECT` together from the filters that are set.

use readfirst::Id;
use readfirst::audit::Timestamp;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::micros;
use crate::error::Result;

pub(super) struct Select {
    sql: String,
    values: Vec<Value>,
}

impl Select {
    pub(super) fn new(columns: &str, from: &str) -> Self {
        Self { sql: format!("SELECT {columns} FROM {from} WHERE true"), values: Vec::new() }
    }

    pub(super) fn and(&mut self, condition: &str) -> &mut Self {
        self.sql.extend([" AND ", condition]);
        self
    }

    pub(super) fn text(&mut self, condition: &str, text: Option<impl ToString>) -> &mut Self {
        self.bound(condition, text.map(|text| text.to_string().into()))
    }

    pub(super) fn time(&mut self, condition: &str, time: Option<Timestamp>) -> &mut Self {
        self.bound(condition, time.map(|time| micros(time).into()))
    }

    /// Only what sorts before `last` by the column `time` and then by id.
    pub(super) fn after(&mut self, time: &str, last: Option<(Timestamp, Id)>) -> &mut Self {
        let Some((at, id)) = last else { return self };
        self.values.extend([micros(at).into(), micros(at).into(), id.to_string().into()]);
        self.and(&format!("{time} <= ? AND ({time} < ? OR id < ?)"))
    }

    fn bound(&mut self, condition: &str, value: Option<Value>) -> &mut Self {
        let Some(value) = value else { return self };
        self.values.push(value);
        self.and(condition)
    }

    /// The latest `limit` rows that `keep` gives something for, by the column `time`.
    pub(super) fn newest<T>(
        &self,
        db: &Connection,
        time: &str,
        limit: usize,
        keep: impl Fn(&rusqlite::Row<'_>) -> Result<Option<T>>,
    ) -> Result<Vec<T>> {
        let mut select = db.prepare_cached(&format!("{} ORDER BY {time} DESC, id DESC", self.sql))?;
        let rows = select.query_and_then(params_from_iter(&self.values), keep)?;
        rows.filter_map(Result::transpose).take(limit).collect()
    }
}
