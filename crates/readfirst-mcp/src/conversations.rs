//! The traces of the conversations that have been heard from lately.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use readfirst::{Scope, Trace};
use tokio::time::Instant;

/// A tenant, an actor and a name. The client chooses only the last, so it can reach no one else's.
type Key = Arc<[String; 3]>;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) idle: Duration,
    pub(crate) most: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Conversations {
    /// Each trace, with the number of its last use.
    traces: HashMap<Key, (Trace, u64)>,
    last_uses: BTreeMap<u64, (Key, Instant)>,
    uses: u64,
}

impl Conversations {
    /// The conversation's trace. `begin` makes one if there is none or the scope has changed, and is
    /// given the one that it replaces.
    pub(crate) fn trace(
        &mut self,
        scope: Scope,
        name: String,
        limits: Limits,
        begin: impl FnOnce(Scope, Option<Trace>) -> Trace,
    ) -> Trace {
        let (key, now) = (Arc::new([scope.tenant_name().into(), scope.actor().into(), name]), Instant::now());
        self.end_oldest_while(|last_use, _| now - last_use >= limits.idle);
        let known = self.traces.remove(&key).map(|(trace, number)| {
            self.last_uses.remove(&number);
            trace
        });
        self.end_oldest_while(|_, count| count >= limits.most);
        let trace = match known {
            Some(trace) if *trace.scope() == scope => trace,
            known => begin(scope, known),
        };
        self.uses += 1;
        self.last_uses.insert(self.uses, (key.clone(), now));
        self.traces.insert(key, (trace.clone(), self.uses));
        trace
    }

    fn end_oldest_while(&mut self, ends: impl Fn(Instant, usize) -> bool) {
        while let Some(oldest) = self.last_uses.first_entry()
            && ends(oldest.get().1, self.traces.len())
        {
            self.traces.remove(&oldest.remove().0);
        }
    }
}
