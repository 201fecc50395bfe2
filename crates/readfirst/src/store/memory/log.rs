//! One shard of the rows.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use crate::data::Map;
use crate::data::id::Id;
use crate::data::record::Record;
use crate::data::row::Row;
use crate::data::time::Timestamp;
use crate::store::StoreError;

pub(super) struct Log {
    capacity: usize,
    /// Rows that may still change or that hold something.
    open: Map<Id, Row>,
    open_bytes: usize,
    closed: VecDeque<Row>,
    closed_bytes: usize,
}

#[inline]
fn weight(row: &Row) -> usize {
    let end = row.end.as_ref().map_or(0, |end| end.text.len() + 64 * end.shown.len());
    size_of::<Row>() + size_of::<Record>() + row.arguments.len() + 64 * row.targets.len() + end
}

impl Log {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, open: Map::default(), open_bytes: 0, closed: VecDeque::new(), closed_bytes: 0 }
    }

    pub(super) fn get(&self, id: Id) -> Option<&Row> {
        self.open.get(&id)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &Row> {
        self.closed.iter().chain(self.open.values())
    }

    pub(super) fn open(&mut self, record: &Arc<Record>) -> Result<(), StoreError> {
        if self.open_bytes / 4 > self.capacity {
            std::hint::cold_path();
            return Err(StoreError::new("the memory store is full of rows that it may not drop"));
        }
        let row = Row::attempting(record.clone());
        self.open_bytes += weight(&row);
        self.open.insert(record.id, row);
        Ok(())
    }

    pub(super) fn amend<T>(&mut self, id: Id, change: impl FnOnce(&mut Row) -> Option<T>) -> Option<T> {
        let Entry::Occupied(mut entry) = self.open.entry(id) else { return None };
        self.open_bytes -= weight(entry.get());
        let changed = change(entry.get_mut());
        if entry.get().is_unsettled() || entry.get().holds().next().is_some() {
            self.open_bytes += weight(entry.get());
        } else {
            let row = entry.remove();
            self.close(row);
        }
        changed
    }

    pub(super) fn add(&mut self, row: Row) {
        if !self.open.contains_key(&row.id) {
            self.close(row);
        }
    }

    #[inline]
    fn close(&mut self, row: Row) {
        self.closed_bytes += weight(&row);
        while self.closed_bytes > self.capacity
            && let Some(oldest) = self.closed.pop_front()
        {
            self.closed_bytes -= weight(&oldest);
        }
        self.closed.push_back(row);
    }

    pub(super) fn holding_before(&self, before: Timestamp) -> Vec<Arc<Record>> {
        let old = self.open.values().filter(|row| row.started < before && !row.is_unsettled());
        old.map(|row| row.record.clone()).collect()
    }

    pub(super) fn remove(&mut self, id: Id) -> bool {
        self.open.remove(&id).inspect(|row| self.open_bytes -= weight(row)).is_some()
    }

    pub(super) fn prune(&mut self, before: Timestamp) -> u64 {
        let count = self.closed.len();
        self.closed.retain(|row| row.started >= before);
        self.closed_bytes = self.closed.iter().map(weight).sum();
        (count - self.closed.len()) as u64
    }
}
