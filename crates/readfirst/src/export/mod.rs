//! A trace's record as JSON Lines, and the check that every write in it had its read.
//!
//! ```
//! # async fn test(trace: readfirst::Trace) -> Result<(), readfirst::BoxError> {
//! let export = trace.export().await?;
//! assert!(readfirst::export::verify(export.as_bytes())?.is_clean());
//!
//! // Or, in one line of a test:
//! trace.assert_verified().await;
//! # Ok(()) }
//! ```

mod evidence;
mod verdict;
mod verify;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::verdict::{Fault, Lack, Tally, Verdict};
pub use self::verify::{verify, verify_each};
use crate::data::Map;
use crate::data::id::Id;
use crate::data::query::Query;
use crate::data::row::Row;
pub use crate::documents::InputError;
use crate::gate::Gate;
use crate::gate::trace::Trace;
use crate::store::StoreError;

const VERSION: u64 = 1;

/// The first line of an export. Its count is what gives a truncated file away.
#[derive(Serialize, Deserialize)]
struct Header {
    readfirst_export: u64,
    trace: Id,
    rows: usize,
}

impl Gate {
    /// The record of `trace` as JSON Lines: a header, then its rows in the order of their calls.
    /// Exports can be joined into one file.
    ///
    /// A plan's steps, and a retry, rest on another trace's reads. Those rows come first.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn export(&self, trace: Id) -> Result<String, StoreError> {
        let everything = || Query::new().all_tenants().limit(usize::MAX);
        let mut own = self.audit(everything().trace(trace)).await?;
        in_call_order(&mut own);
        let grounds = own.iter().flat_map(|row| &row.targets).filter_map(|target| target.ground.as_ref());
        let mut elsewhere: BTreeSet<_> = grounds.flat_map(|ground| &ground.calls).collect();
        own.iter().for_each(|row| _ = elsewhere.remove(&row.id));
        let mut rows = Vec::new();
        for call in elsewhere {
            rows.extend(self.audit(everything().id(*call)).await?);
        }
        rows.append(&mut own);

        let header = Header { readfirst_export: VERSION, trace, rows: rows.len() };
        let lines =
            [serde_json::to_string(&header)].into_iter().chain(rows.iter().map(serde_json::to_string));
        lines.map(|line| Ok(line.map_err(StoreError::new)? + "\n")).collect()
    }
}

/// A resumed trace numbers on from its snapshot in a new series, so no clock is needed to order them.
fn in_call_order(rows: &mut [Row]) {
    let mut starts = Map::default();
    for (series, number) in rows.iter().map(|row| row.id.split()) {
        starts.entry(series).and_modify(|start: &mut u64| *start = number.min(*start)).or_insert(number);
    }
    rows.sort_by_cached_key(|row| (starts.get(&row.id.split().0).copied(), row.id));
}

impl Trace {
    /// [`Gate::export`], for this trace. Its children and its plans' steps are traces of their own.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn export(&self) -> Result<String, StoreError> {
        self.gate().export(self.id()).await
    }

    /// For tests: by [`verify`], every write that this trace ran had its read.
    ///
    /// # Panics
    /// With the verdict, if that is not so.
    pub async fn assert_verified(&self) {
        match self.export().await.map(|export| verify(export.as_bytes())) {
            Ok(Ok(verdict)) => assert!(verdict.is_clean(), "{verdict}"),
            Ok(Err(error)) => panic!("the export cannot be read: {error}"),
            Err(error) => panic!("the trace cannot be exported: {error}"),
        }
    }
}
