//! The traces of the conversations that have been heard from lately.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use readfirst::{Scope, Trace};
use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) idle: Duration,
    pub(crate) most: usize,
}

/// When a request came, and its number, which orders those of one instant.
type Use = (Instant, u64);

#[derive(Debug, Default)]
pub(crate) struct Conversations {
    /// Each trace, with its last use.
    traces: HashMap<Arc<[u8]>, (Trace, Use)>,
    /// Each key under one of its uses. It moves to its last only on reaching the front.
    queue: BTreeMap<Use, Arc<[u8]>>,
    uses: u64,
}

impl Conversations {
    /// The conversation's trace. `begin` makes one if there is none or the scope has changed, and is
    /// given the one that it replaces.
    pub(crate) fn trace(
        &mut self,
        scope: Scope,
        name: &str,
        limits: Limits,
        begin: impl FnOnce(Scope, Option<&Trace>) -> Trace,
    ) -> Trace {
        // The client chooses only the name, and no text holds 0xFF, so it can reach no one else's key.
        let key = [scope.tenant_name(), scope.actor(), name].map(str::as_bytes).join(&0xFF);
        self.uses += 1;
        let now = (Instant::now(), self.uses);
        self.end_oldest_while(|last_use, _| now.0 - last_use >= limits.idle);
        if let Some((trace, last_use)) = self.traces.get_mut(&*key) {
            if *trace.scope() != scope {
                *trace = begin(scope, Some(trace));
            }
            *last_use = now;
            return trace.clone();
        }
        self.end_oldest_while(|_, count| count >= limits.most);
        let (key, trace) = (Arc::<[u8]>::from(key), begin(scope, None));
        self.queue.insert(now, key.clone());
        self.traces.insert(key, (trace.clone(), now));
        trace
    }

    fn end_oldest_while(&mut self, ends: impl Fn(Instant, usize) -> bool) {
        while let Some(front) = self.queue.first_entry()
            && ends(front.key().0, self.traces.len())
        {
            let (queued, key) = front.remove_entry();
            match self.traces.get(&key) {
                Some(&(_, last_use)) if last_use != queued => _ = self.queue.insert(last_use, key),
                _ => _ = self.traces.remove(&key),
            }
        }
    }
}
