use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use super::current::{CURRENT, Current};
use super::objection::Objection;
use super::state;
use super::trace::Trace;
use crate::data::Map;
use crate::data::id::Id;
use crate::data::record::Record;
use crate::data::resource::{Resource, Version};
use crate::data::row::Row;
use crate::data::scope::Scope;
use crate::ledger::Ledger;
use crate::ledger::history::EarlierCall;
use crate::sync::lock;

/// The call in progress, as its body and hooks see it.
///
/// ```
/// use readfirst::{Call, tool};
///
/// /// Charge an account.
/// #[tool(kind = "write", resource = "account:{id}", requires = "charge")]
/// async fn charge(id: &str, cents: u64) -> anyhow::Result<String> {
///     let call = Call::current().ok_or_else(|| anyhow::anyhow!("not inside a tool"))?;
///     Ok(format!("{cents} from {id} for {}, under key {}", call.scope().actor(), call.key()))
/// }
/// ```
#[derive(Clone)]
pub struct Call(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) trace: Trace,
    pub(crate) record: Arc<Record>,
    /// Its turn in the ledger that it was made against.
    pub(crate) turn: u64,
    /// Whether it is a write whose body is running, and so has locks to lend.
    pub(super) lends: AtomicBool,
    /// Whether calls nested in it may write.
    pub(super) may_write: bool,
    /// Nested writes that took effect or may have.
    pub(super) effects: AtomicU32,
    extras: OnceLock<Box<Extras>>,
}

struct Extras {
    /// What nested calls have read, which counts only inside this body.
    ledger: Mutex<Ledger>,
    /// The earlier calls that a check looked at, for a plan to freeze.
    consulted: Mutex<Vec<Id>>,
    /// The versions that the body is known to have left. Asked for afterwards, they might be
    /// someone else's.
    left: Mutex<BTreeMap<Resource, Version>>,
    /// The names in its own arguments, beside their canonical forms.
    aliases: OnceLock<Map<Resource, Resource>>,
    /// The attempts that it is a retry of, whose holds its nested writes may pass as it did.
    joined: OnceLock<Vec<Id>>,
}

impl Call {
    pub(crate) fn new(trace: Trace, record: Arc<Record>, turn: u64, may_write: bool) -> Self {
        let (lends, effects, extras) = (AtomicBool::new(may_write), AtomicU32::new(0), OnceLock::new());
        Self(Arc::new(Inner { trace, record, turn, lends, may_write, effects, extras }))
    }

    /// The call whose body is running here, if one is.
    #[must_use]
    pub fn current() -> Option<Self> {
        let call = |current: &Current| match current {
            Current::Call(call) => Some(call.clone()),
            Current::Trace(trace) => trace.within.clone(),
            Current::Hidden => None,
        };
        CURRENT.try_with(call).ok().flatten()
    }

    /// The id of its audit row.
    #[must_use]
    pub fn id(&self) -> Id {
        self.0.record.id
    }

    /// The tool's name.
    #[must_use]
    pub fn tool(&self) -> &str {
        &self.0.record.tool
    }

    /// Who it is made for.
    #[must_use]
    pub fn scope(&self) -> &Scope {
        self.0.trace.scope()
    }

    /// The resources that it names, in canonical form and sorted.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.0.record.resources()
    }

    /// The idempotency key to send to the backend. A retry of an unknown write has the same one.
    #[must_use]
    pub fn key(&self) -> String {
        self.0.record.key.to_string()
    }

    /// The version that the model saw of the one resource that this write changes, for a
    /// compare-and-set. With several resources, use [`version_of`](Self::version_of).
    #[must_use]
    pub fn version(&self) -> Option<&Version> {
        let mut changed = self.0.record.changed();
        changed.next().filter(|_| changed.next().is_none()).and_then(|resource| self.version_of(resource))
    }

    /// The version that the model saw of one of this write's [`resources`](Self::resources).
    #[must_use]
    pub fn version_of(&self, resource: &Resource) -> Option<&Version> {
        self.0.record.target(resource)?.ground.as_ref()?.version.as_ref()
    }

    /// When the call was made, by the gate's clock.
    #[must_use]
    pub fn now(&self) -> SystemTime {
        self.0.record.started.into()
    }

    /// The trace's or the gate's state of type `S`.
    #[must_use]
    pub fn state<S: 'static>(&self) -> Option<&S> {
        self.0.trace.state(state::sized)
    }

    /// The trace, for running nested calls in a spawned task.
    #[must_use]
    pub fn trace(&self) -> Trace {
        Trace { inner: self.0.trace.inner.clone(), within: Some(self.clone()) }
    }

    /// In a `check`: the value that the model was last shown for `resource`.
    ///
    /// It is what was shown, not what is so. List the resource under `reads` to have the gate
    /// ensure that it is current, and see [`earlier`](Self::earlier) for the trace's own writes.
    ///
    /// # Errors
    /// [`Objection::needs_read`] if it has not been shown, and an objection if it is not a `T`.
    pub fn seen<T: DeserializeOwned>(&self, resource: impl Into<Resource>) -> Result<T, Objection> {
        let resource = resource.into();
        let found = self.0.trace.search(self.0.turn, |ledger, turn| {
            let canonical = self.canonical(ledger, turn, &resource);
            ledger.history.showing(&canonical, turn).map(|call| (call.clone(), canonical))
        });
        let (call, canonical) = found.ok_or_else(|| Objection::needs_read(&resource))?;
        self.decode(&call, &canonical, call.value(&canonical).unwrap_or_default())
    }

    /// In a `check`: every resource of type `kind` that the model has been shown, with its latest
    /// value, the most recent first.
    ///
    /// # Errors
    /// If a value is not a `T`, or the trace has outgrown the 64 MiB of results that it keeps.
    pub fn all_seen<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<(Resource, T)>, Objection> {
        let mut named = std::collections::HashSet::new();
        let mut values = Vec::new();
        for call in self.gather(|ledger, turn| ledger.history.shown(turn).cloned().collect())? {
            for (resource, value) in call.values.iter().filter(|(resource, _)| resource.kind() == kind) {
                if named.insert(resource.clone()) {
                    values.push((
                        resource.clone(),
                        self.decode(&call, resource, value.as_ref().unwrap_or(&call.result))?,
                    ));
                }
            }
        }
        Ok(values)
    }

    /// In a `check`: the calls that have succeeded in earlier turns, and this turn's writes so far,
    /// oldest first.
    ///
    /// # Errors
    /// If the trace has outgrown the 64 MiB of results that it keeps.
    pub fn earlier(&self) -> Result<Vec<Arc<EarlierCall>>, Objection> {
        let mut calls = self.gather(|ledger, turn| ledger.history.calls(turn).rev().cloned().collect())?;
        calls.reverse();
        lock(&self.extras().consulted).extend(calls.iter().map(|call| call.id));
        Ok(calls)
    }

    pub(super) fn with_aliases(self, aliases: &[(Resource, Resource)]) -> Self {
        if !aliases.is_empty() {
            self.extras().aliases.get_or_init(|| aliases.iter().cloned().collect());
        }
        self
    }

    #[cold]
    pub(super) fn note_joined(&self, attempts: &[Row]) {
        self.extras().joined.get_or_init(|| attempts.iter().map(|row| row.id).collect());
    }

    /// The rows whose holds do not stand in the way of its nested writes.
    pub(super) fn lent_passes(&self) -> impl Iterator<Item = Id> {
        let joined = self.0.extras.get().and_then(|extras| extras.joined.get());
        joined.into_iter().flatten().copied().chain([self.id()])
    }

    /// What this call, or else a read, found `resource` to be another name for.
    fn canonical(&self, ledger: &Ledger, turn: u64, resource: &Resource) -> Resource {
        if let Some(canonical) = self.extras().aliases.get().and_then(|aliases| aliases.get(resource)) {
            return canonical.clone();
        }
        if self.0.trace.gate().0.types.get(resource.kind()).is_some()
            && self.0.record.target(resource).is_none()
        {
            for call in ledger.history.shown(turn) {
                if let Some((_, canonical)) = call.aliases.iter().find(|(alias, _)| alias == resource) {
                    lock(&self.extras().consulted).push(call.id);
                    return canonical.clone();
                }
            }
        }
        resource.clone()
    }

    fn gather(
        &self,
        pick: impl Fn(&Ledger, u64) -> Vec<Arc<EarlierCall>>,
    ) -> Result<Vec<Arc<EarlierCall>>, Objection> {
        let mut calls = Vec::new();
        let truncated = self.0.trace.search(self.0.turn, |ledger, turn| {
            calls.extend(pick(ledger, turn));
            ledger.history.truncated.then_some(())
        });
        truncated.map_or(Ok(calls), |()| {
            Err("this conversation is too long to check in full; start a new one".into())
        })
    }

    fn decode<T: DeserializeOwned>(
        &self,
        call: &EarlierCall,
        resource: &Resource,
        json: &str,
    ) -> Result<T, Objection> {
        lock(&self.extras().consulted).push(call.id);
        serde_json::from_str(json).map_err(|error| {
            format!("what was shown of {resource} is not what the check expects ({error})").into()
        })
    }

    fn extras(&self) -> &Extras {
        let capacity = self.0.trace.gate().0.settings.ledger_capacity;
        self.0.extras.get_or_init(|| {
            Box::new(Extras {
                ledger: Mutex::new(Ledger::new(capacity)),
                consulted: Mutex::default(),
                left: Mutex::default(),
                aliases: OnceLock::new(),
                joined: OnceLock::new(),
            })
        })
    }

    pub(super) fn ledger(&self) -> &Mutex<Ledger> {
        &self.extras().ledger
    }

    pub(super) fn consulted(&self) -> Vec<Id> {
        self.0.extras.get().map(|extras| std::mem::take(&mut *lock(&extras.consulted))).unwrap_or_default()
    }

    /// Whether its body is running, and holds `resource` in order to change it.
    #[cfg(feature = "files")]
    pub(crate) fn is_changing(&self, resource: &Resource) -> bool {
        self.is_lending() && self.0.record.changes(resource)
    }

    /// Notes the version that the body has just given `resource`, here and in the calls around it.
    #[cfg(feature = "files")]
    pub(crate) fn leave_version(&self, resource: Resource, version: Version) {
        for call in self.trace().callers() {
            lock(&call.extras().left).insert(resource.clone(), version.clone());
        }
    }

    pub(crate) fn version_left(&self, resource: &Resource) -> Option<Version> {
        lock(&self.0.extras.get()?.left).get(resource).cloned()
    }

    pub(super) fn is_lending(&self) -> bool {
        self.0.lends.load(Ordering::Acquire)
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("id", &self.id()).field("tool", &self.tool()).finish_non_exhaustive()
    }
}
