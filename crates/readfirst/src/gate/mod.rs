//! Floor 4: the gate, its traces, and the one path that every call takes.

pub(crate) mod builder;
pub(crate) mod call;
pub(crate) mod context;
pub(crate) mod current;
mod dynamic;
mod halt;
mod locks;
pub(crate) mod objection;
pub(crate) mod path;
pub(crate) mod plans;
mod recording;
pub(crate) mod registry;
pub(crate) mod runtime;
mod sandbox;
mod sending;
pub(crate) mod settle;
mod showing;
pub(crate) mod snapshot;
pub(crate) mod state;
pub(crate) mod stats;
pub(crate) mod tool;
pub(crate) mod trace;
pub(crate) mod turn;
pub(crate) mod types;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::time::SystemTime;

use siphasher::sip128::{Hasher128, SipHasher};
use tokio::sync::watch;

use self::builder::{GateBuilder, Settings};
use self::locks::Locks;
use self::registry::Registry;
use self::state::States;
use self::stats::{Counters, Stats};
use self::trace::{Seed, Trace};
use self::types::Types;
use crate::data::declaration::ToolSpec;
use crate::data::id::Id;
use crate::data::query::Query;
use crate::data::row::Row;
use crate::data::scope::Scope;
use crate::data::time::Timestamp;
use crate::store::{Identity, Store, StoreError};

/// A set of tools, their state and a store. Build one for the program and clone it freely.
///
/// ```
/// use readfirst::{Gate, Memory, Scope, tool, tools};
///
/// /// Tell the time.
/// #[tool(kind = "read")]
/// async fn clock() -> Result<String, String> {
///     Ok("noon".into())
/// }
///
/// let gate = Gate::builder(Memory::new()).tools(tools![clock]).build()?;
/// let trace = gate.trace(Scope::new("alice"));
/// assert_eq!(trace.tools()[0].description, "Tell the time.");
/// # Ok::<(), readfirst::BuildError>(())
/// ```
#[derive(Clone)]
pub struct Gate(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) registry: Arc<Registry>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) identity: Identity,
    pub(crate) settings: Settings,
    pub(crate) types: Types,
    pub(crate) states: States,
    locks: Arc<Locks>,
    counters: Counters,
    /// Each task that outlives its caller holds a receiver.
    background: watch::Sender<()>,
    /// Each ending that the store has yet to take holds a receiver.
    unrecorded: watch::Sender<()>,
}

impl Gate {
    /// Starts a gate on `store`. There is no default store, so that nobody loses an audit by accident.
    pub fn builder(store: impl Store) -> GateBuilder {
        GateBuilder::new(Arc::new(store))
    }

    pub(crate) fn assemble(
        registry: Arc<Registry>,
        store: Arc<dyn Store>,
        settings: Settings,
        types: Types,
        states: States,
    ) -> Self {
        let mut identity = store.identity();
        identity.secret = settings.digest_key.unwrap_or(identity.secret);
        let counters = Counters::new(registry.tools.len());
        let (locks, background) = (Arc::new(Locks::new()), watch::Sender::new(()));
        Self(Arc::new(Shared {
            registry,
            store,
            identity,
            settings,
            types,
            states,
            locks,
            counters,
            background,
            unrecorded: watch::Sender::new(()),
        }))
    }

    /// A trace for one model context, acting for `scope`. Its ledger starts empty.
    #[must_use]
    pub fn trace(&self, scope: Scope) -> Trace {
        Trace::new(self, scope, Seed::default())
    }

    /// A trace for program code with no model behind it, such as a cron job.
    ///
    /// # This goes around the ledger
    ///
    /// Its writes need no read, precondition or citation. The scope, checks, confirmations, holds
    /// and the audit all apply, and its rows are marked `ungrounded`. Never hand it to a model.
    #[must_use]
    pub fn ungrounded(&self, scope: Scope) -> Trace {
        Trace::new(self, scope, Seed { ungrounded: true, ..Seed::default() })
    }

    /// Every registered tool, whoever may call it. Show a model [`Trace::tools`] instead.
    pub fn tools(&self) -> impl Iterator<Item = &ToolSpec> {
        self.0.registry.tools.iter().map(|tool| &tool.spec)
    }

    /// Calls and refusals since the gate was built, by tool and code.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.0.counters.read(&self.0.registry)
    }

    /// One page of the audit log.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn audit(&self, query: Query) -> Result<Vec<Row>, StoreError> {
        self.0.store.rows(&query).await
    }

    /// Removes settled rows and ended plans from before `before`, and returns the number of rows.
    /// An unsettled row is never removed. A pruned row no longer prevents its own duplicate.
    ///
    /// # Errors
    /// If the store cannot be written.
    pub async fn prune(&self, before: impl Into<Timestamp>) -> Result<u64, StoreError> {
        self.0.store.prune(before.into()).await
    }

    /// Waits for writes whose callers have gone away, and then for every row to reach the disk.
    /// Await it before the program exits. The gate can still be used afterwards.
    ///
    /// # Errors
    /// If the store cannot be written.
    pub async fn shutdown(&self) -> Result<(), StoreError> {
        self.0.background.closed().await;
        self.await_endings().await?;
        self.0.store.flush().await
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.0.settings.clock.as_ref().map_or_else(SystemTime::now, |clock| clock()).into()
    }

    /// A digest that only a holder of the store's secret can recompute.
    pub(crate) fn digest(&self, parts: &[&str]) -> Id {
        let mut hasher = SipHasher::new_with_key(&self.0.identity.secret);
        for part in parts {
            // Written out, since digests are stored and `str`'s own `Hash` may change.
            (part.len() as u64).to_le_bytes().iter().for_each(|byte| byte.hash(&mut hasher));
            std::hash::Hasher::write(&mut hasher, part.as_bytes());
        }
        hasher.finish128().as_u128().into()
    }

    fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.tools().map(|tool| &tool.name).collect();
        f.debug_struct("Gate").field("tools", &names).finish_non_exhaustive()
    }
}
