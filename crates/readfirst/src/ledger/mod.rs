//! Floor 2: what one model context has been shown.
//!
//! A trace numbers its turns and calls from one counter. What is shown is stamped with the latest
//! number, and counts for turns numbered above that: those that the model wrote after seeing it.

pub(crate) mod history;
#[cfg(test)]
mod tests;
pub(crate) mod view;

use std::collections::VecDeque;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use self::history::History;
use self::view::{Part, View};
use crate::data::Map;
use crate::data::id::Id;
use crate::data::resource::{Resource, Version};
use crate::data::time::{Seq, Timestamp};

/// How many cancelled dispatches are told apart, for the calls of theirs that are still running.
/// Older ones run together, and take in the calls between them.
const ABANDONED: usize = 1024;

const FRUITLESS: usize = 64;

#[derive(Debug)]
pub(crate) struct Ledger {
    entries: Map<Resource, Entry>,
    capacity: usize,
    /// The stamp of the first success of each tool that is a precondition.
    succeeded: Map<SmolStr, u64>,
    abandoned: VecDeque<RangeInclusive<Id>>,
    /// The latest reads that named a resource and showed none of it, by their tool's place in the registry.
    fruitless: VecDeque<(Resource, usize)>,
    pub(crate) history: History,
}

#[derive(Debug, Clone)]
struct Entry {
    latest: View,
    /// What counts while `latest` does not yet.
    earlier: Option<Box<View>>,
}

/// What the ledger has on one resource, for one turn.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Knowledge<'a> {
    /// What the model had seen when it wrote the turn.
    pub(crate) view: Option<&'a View>,
    /// Whether there is a newer view that it had not.
    pub(crate) pending: bool,
}

/// A ledger, or a part of one, as snapshots and plans store it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub(crate) views: Vec<(Resource, View)>,
    pub(crate) succeeded: Vec<SmolStr>,
    pub(crate) history: History,
}

impl Entry {
    fn views(&mut self) -> impl Iterator<Item = &mut View> {
        std::iter::once(&mut self.latest).chain(self.earlier.as_deref_mut())
    }
}

impl Ledger {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            entries: Map::default(),
            capacity,
            succeeded: Map::default(),
            abandoned: VecDeque::new(),
            fruitless: VecDeque::new(),
            history: History::default(),
        }
    }

    pub(crate) fn restore(saved: Saved, capacity: usize) -> Self {
        let mut ledger = Self { history: saved.history.restored(), ..Self::new(capacity) };
        ledger.entries.reserve(saved.views.len().min(capacity));
        ledger.succeeded.extend(saved.succeeded.into_iter().map(|tool| (tool, 0)));
        for (resource, view) in saved.views {
            ledger.show(resource, View { stamp: 0, ..view }, false);
        }
        ledger
    }

    pub(crate) fn save(&self, scrub: impl Fn(String) -> String) -> Saved {
        Saved {
            views: self
                .entries
                .iter()
                .map(|(resource, entry)| (resource.clone(), entry.latest.clone()))
                .collect(),
            succeeded: self.succeeded.keys().cloned().collect(),
            history: self.history.saved(|_| true, scrub),
        }
    }

    pub(crate) fn knowledge(&self, resource: &Resource, turn: u64) -> Knowledge<'_> {
        match self.entries.get(resource) {
            None => Knowledge::default(),
            Some(entry) if entry.latest.stamp < turn => {
                Knowledge { view: Some(&entry.latest), pending: false }
            }
            Some(entry) => Knowledge {
                view: entry.earlier.as_deref().filter(|view| view.stamp < turn),
                pending: !entry.latest.is_forgotten(),
            },
        }
    }

    pub(crate) fn latest(&self, resource: &Resource) -> Option<&View> {
        self.entries.get(resource).map(|entry| &entry.latest)
    }

    /// Takes a new view. If it `adds`, the store has no write to the resource since the last one.
    pub(crate) fn show(&mut self, resource: Resource, view: View, adds: bool) {
        self.show_in(0, resource, view, adds);
    }

    /// [`show`](Self::show), by a call of `turn`: the view that counts for that turn is kept.
    pub(crate) fn show_in(&mut self, turn: u64, resource: Resource, mut view: View, adds: bool) {
        if self.entries.len() >= self.capacity && !self.entries.contains_key(&resource) {
            self.evict();
        }
        match self.entries.entry(resource) {
            Vacant(slot) => drop(slot.insert(Entry { latest: view, earlier: None })),
            Occupied(slot) => {
                let entry = slot.into_mut();
                if adds {
                    view.add(&entry.latest);
                }
                let replaced = std::mem::replace(&mut entry.latest, view);
                match &mut entry.earlier {
                    Some(_) if replaced.stamp >= turn => {}
                    Some(earlier) => **earlier = replaced,
                    None => entry.earlier = Some(Box::new(replaced)),
                }
                if let (Some(now), Some(earlier)) = (&entry.latest.version, &mut entry.earlier) {
                    earlier.superseded |= earlier.version.as_ref().is_some_and(|then| then != now);
                }
            }
        }
    }

    /// Follows a write of `turn` that found the resource as the model had seen it.
    pub(crate) fn move_forward(
        &mut self,
        resource: &Resource,
        turn: u64,
        write: Id,
        at: Seq,
        version: Option<&Version>,
    ) {
        let Some(entry) = self.entries.get_mut(resource) else { return };
        if entry.latest.stamp < turn {
            entry.earlier = None;
        }
        if entry.earlier.as_ref().is_none_or(|judged| judged.version == entry.latest.version) {
            entry.latest.move_forward(write, at, version);
        }
        if let Some(judged) = &mut entry.earlier {
            judged.move_forward(write, at, version);
        }
    }

    /// Dates `at` whatever `write` has just moved forward.
    pub(crate) fn follow(&mut self, resource: &Resource, write: Id, at: Seq) {
        for view in self.entries.get_mut(resource).into_iter().flat_map(Entry::views) {
            if view.moved_by == Some(write) {
                view.at = Some(at);
            }
        }
    }

    /// Keeps only what was read since `since`, and dates it `at`.
    pub(crate) fn redate(&mut self, resource: &Resource, since: Timestamp, at: Seq) {
        for view in self.entries.get_mut(resource).into_iter().flat_map(Entry::views) {
            view.drop_parts(|part| part.read_at < since);
            view.at = Some(at);
        }
    }

    pub(crate) fn note_success(&mut self, tool: &SmolStr, stamp: u64) {
        self.succeeded.entry(tool.clone()).or_insert(stamp);
    }

    pub(crate) fn has_succeeded(&self, tool: &str, turn: u64) -> bool {
        self.succeeded.get(tool).is_some_and(|stamp| *stamp < turn)
    }

    pub(crate) fn note_fruitless(&mut self, resource: &Resource, tool: usize) {
        self.fruitless.truncate(FRUITLESS - 1);
        self.fruitless.push_front((resource.clone(), tool));
    }

    pub(crate) fn was_fruitless(&self, resource: &Resource, tool: usize) -> bool {
        self.fruitless.iter().any(|(name, by)| name == resource && *by == tool)
    }

    pub(crate) fn forget(&mut self, resource: &Resource) {
        if let Some(entry) = self.entries.get_mut(resource) {
            entry.latest.parts.clear();
            entry.earlier = None;
        }
        self.history.forget(|call| call.value(resource).is_some());
    }

    pub(crate) fn forget_calls(&mut self, dropped: impl Fn(Id) -> bool) {
        for entry in self.entries.values_mut() {
            entry.views().for_each(|view| view.drop_parts(|part: &Part| dropped(part.call)));
            if let Some(earlier) = entry.earlier.take_if(|_| entry.latest.is_forgotten()) {
                entry.latest = *earlier;
            }
        }
        self.history.forget(|call| dropped(call.id));
    }

    /// Takes back what `calls` showed or will show, since their replies never reach the model.
    pub(crate) fn abandon(&mut self, calls: RangeInclusive<Id>, first: u64) {
        self.forget_calls(|call| calls.contains(&call));
        for view in self.entries.values_mut().flat_map(Entry::views) {
            if view.moved_by.is_some_and(|write| calls.contains(&write)) {
                (view.at, view.version) = (None, None);
            }
        }
        self.succeeded.retain(|_, stamp| *stamp < first);
        self.abandoned.push_front(calls);
        if self.abandoned.len() > ABANDONED
            && let (Some(oldest), Some(next)) = (self.abandoned.pop_back(), self.abandoned.back_mut())
        {
            *next = *oldest.start().min(next.start())..=*oldest.end().max(next.end());
        }
    }

    #[inline]
    pub(crate) fn is_abandoned(&self, call: Id) -> bool {
        !self.abandoned.is_empty() && self.abandoned.iter().any(|calls| calls.contains(&call))
    }

    /// Drops the older quarter. Those resources must then be read again.
    #[cold]
    fn evict(&mut self) {
        let mut ages: Vec<_> =
            self.entries.iter().map(|(resource, entry)| (entry.latest.stamp, resource.clone())).collect();
        ages.sort_unstable_by_key(|(stamp, _)| *stamp);
        for (_, resource) in &ages[..ages.len().div_ceil(4)] {
            self.entries.remove(resource);
        }
    }
}
