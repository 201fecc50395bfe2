use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;

use super::registry::Registry;
use crate::data::id::Id;
use crate::sync::lock;

/// What a gate has been asked and what it refused. See [`Gate::stats`](crate::Gate::stats).
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Each tool that has been called. Names that no tool has are counted together, as `(unknown)`.
    pub tools: BTreeMap<String, ToolStats>,
}

/// The counts for one tool, or for all of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolStats {
    /// Every call, however it ended.
    pub calls: u64,
    /// Refusals by code. Shadowed and held calls are not refusals.
    pub refusals: BTreeMap<&'static str, u64>,
    /// What warn mode would have refused, by code.
    pub warnings: BTreeMap<&'static str, u64>,
}

impl Stats {
    /// The counts of every tool, added up.
    #[must_use]
    pub fn total(&self) -> ToolStats {
        let mut total = ToolStats::default();
        for tool in self.tools.values() {
            total.calls += tool.calls;
            for (sum, counts) in
                [(&mut total.refusals, &tool.refusals), (&mut total.warnings, &tool.warnings)]
            {
                counts.iter().for_each(|(code, count)| *sum.entry(code).or_default() += count);
            }
        }
        total
    }
}

impl ToolStats {
    /// How many calls were refused.
    #[must_use]
    pub fn refused(&self) -> u64 {
        self.refusals.values().sum()
    }

    /// The share of calls that were refused, from 0 to 1.
    #[must_use]
    pub fn refusal_rate(&self) -> f64 {
        self.refused() as f64 / self.calls.max(1) as f64
    }
}

const SHARDS: usize = 8;

/// Counters enough to fill the cache lines between two shards.
const GAP: usize = 16;

pub(super) struct Counters {
    /// For each shard: one counter a tool, then one for unknown names.
    calls: Box<[AtomicU64]>,
    tools: usize,
    codes: Mutex<BTreeMap<usize, ToolStats>>,
}

impl Counters {
    pub(super) fn new(tools: usize) -> Self {
        Self {
            calls: (0..SHARDS * (tools + GAP)).map(|_| AtomicU64::new(0)).collect(),
            tools,
            codes: Mutex::default(),
        }
    }

    fn counter(&self, shard: usize, tool: usize) -> &AtomicU64 {
        &self.calls[shard * (self.tools + GAP) + tool]
    }

    pub(super) fn called(&self, tool: Option<usize>, call: Id) {
        self.counter(call.shard(SHARDS), tool.unwrap_or(self.tools)).fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn refused(&self, tool: Option<usize>, code: &'static str) {
        *lock(&self.codes)
            .entry(tool.unwrap_or(self.tools))
            .or_default()
            .refusals
            .entry(code)
            .or_default() += 1;
    }

    pub(super) fn warned(&self, tool: usize, code: &'static str) {
        *lock(&self.codes).entry(tool).or_default().warnings.entry(code).or_default() += 1;
    }

    pub(super) fn read(&self, registry: &Registry) -> Stats {
        let mut codes = lock(&self.codes).clone();
        let names = registry.tools.iter().map(|tool| tool.spec.name.as_str()).chain(["(unknown)"]);
        let tools = names.enumerate().filter_map(|(tool, name)| {
            let calls = (0..SHARDS).map(|shard| self.counter(shard, tool).load(Ordering::Relaxed)).sum();
            (calls > 0)
                .then(|| (name.to_owned(), ToolStats { calls, ..codes.remove(&tool).unwrap_or_default() }))
        });
        Stats { tools: tools.collect() }
    }
}
