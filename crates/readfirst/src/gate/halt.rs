//! `halt_after`: ends a trace that is going round in circles.

use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};

use smol_str::SmolStr;

use crate::data::Map;
use crate::data::error::GateError;
use crate::sync::lock;

const REMEMBERED: usize = 1024;

#[derive(Default)]
pub(crate) struct Strikes {
    /// By a hash of the refusal's text.
    counts: Mutex<Map<u64, Count>>,
    halted: OnceLock<&'static str>,
}

struct Count {
    tool: SmolStr,
    turns: u32,
    last_turn: u64,
}

impl Strikes {
    pub(super) fn is_out(&self) -> bool {
        self.halted.get().is_some()
    }

    pub(super) fn check(&self) -> Result<(), GateError> {
        self.halted.get().map_or(Ok(()), |code| Err(GateError::Halted { code }))
    }

    pub(super) fn refused(&self, tool: &SmolStr, error: &GateError, turn: u64, limit: u32) {
        let mut counts = lock(&self.counts);
        if counts.len() >= REMEMBERED {
            counts.retain(|_, count| {
                count.last_turn + (REMEMBERED as u64 / 2) > turn && count.last_turn != turn
            });
        }
        let key = counts.hasher().hash_one((tool, error.to_string()));
        let count = counts.entry(key).or_insert_with(|| Count { tool: tool.clone(), turns: 0, last_turn: 0 });
        count.turns += u32::from(std::mem::replace(&mut count.last_turn, turn) != turn);
        if count.turns >= limit {
            self.halted.get_or_init(|| error.code());
        }
    }

    /// A refusal that the model got past was no circle.
    pub(super) fn succeeded(&self, tool: &str) {
        lock(&self.counts).retain(|_, count| count.tool != tool);
    }
}
