use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use super::Gate;
use super::call::Call;
use super::current::{CURRENT, Current};
use super::halt::Strikes;
use super::state::{States, Wanted};
use crate::arguments::secrets::Secrets;
use crate::data::declaration::ToolSpec;
use crate::data::id::Id;
use crate::data::record::{Origin, PlanOrigin};
use crate::data::scope::Scope;
use crate::ledger::{Ledger, Saved};
use crate::rules::authority::may_call;
use crate::sync::lock;

/// One model context: who it acts for, and what it has been shown. Clones are the same trace, and
/// its memory is freed with the last of them.
#[derive(Clone)]
pub struct Trace {
    pub(crate) inner: Arc<Inner>,
    /// The call whose body this handle came from.
    pub(crate) within: Option<Call>,
}

pub(crate) struct Inner {
    gate: Gate,
    scope: Scope,
    pub(crate) origin: Arc<Origin>,
    /// The trace within which its writes happen once: itself, or the one that proposed its plan.
    pub(super) conversation: Id,
    series: Id,
    /// The last number given to a turn or a call.
    counter: AtomicU64,
    /// The turn that direct calls belong to, or zero.
    pub(super) open_turn: AtomicU64,
    pub(crate) ledger: Mutex<Ledger>,
    states: States,
    pub(crate) secrets: Arc<Secrets>,
    pub(super) strikes: Strikes,
}

/// What a trace starts from, where that is not nothing.
#[derive(Default)]
pub(crate) struct Seed {
    pub(crate) id: Option<Id>,
    pub(crate) conversation: Option<Id>,
    pub(crate) counter: u64,
    pub(crate) saved: Option<Saved>,
    pub(crate) ungrounded: bool,
    pub(crate) plan: Option<PlanOrigin>,
    /// Lends its state and the secrets that it knows.
    pub(crate) parent: Option<Trace>,
}

impl Trace {
    pub(crate) fn new(gate: &Gate, scope: Scope, seed: Seed) -> Self {
        let series = Id::mint();
        let capacity = gate.0.settings.ledger_capacity;
        let parent = seed.parent.as_ref().map(|parent| &parent.inner);
        let origin = Origin {
            trace: seed.id.unwrap_or(series),
            actor: scope.actor().into(),
            tenant: scope.tenant_name().into(),
            parent: parent.map(|parent| parent.origin.trace),
            ungrounded: seed.ungrounded,
            plan: seed.plan,
        };
        let inner = Inner {
            gate: gate.clone(),
            scope,
            conversation: seed.conversation.unwrap_or(origin.trace),
            origin: Arc::new(origin),
            series,
            counter: AtomicU64::new(seed.counter),
            open_turn: AtomicU64::new(0),
            ledger: Mutex::new(
                seed.saved.map_or_else(|| Ledger::new(capacity), |saved| Ledger::restore(saved, capacity)),
            ),
            states: parent.map(|parent| parent.states.clone()).unwrap_or_default(),
            secrets: parent.map(|parent| parent.secrets.clone()).unwrap_or_default(),
            strikes: Strikes::default(),
        };
        Self { inner: Arc::new(inner), within: seed.parent.and_then(|parent| parent.within) }
    }

    /// The trace that a direct call made here would belong to. Taken inside a tool's body, it keeps
    /// the calls that it runs nested in that body.
    #[must_use]
    pub fn current() -> Option<Self> {
        let trace = |current: &Current| match current {
            Current::Trace(trace) => Some(trace.clone()),
            Current::Call(call) => Some(call.trace()),
            Current::Hidden => None,
        };
        CURRENT.try_with(trace).ok().flatten()
    }

    /// Runs `future` with this trace current, so that it can call tools as functions. The result
    /// owns its handle and can be spawned.
    pub fn run<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(Current::Trace(self.here()), future)
    }

    /// [`run`](Self::run), for tools that are plain functions. It needs no runtime.
    pub fn run_sync<T>(&self, work: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(Current::Trace(self.here()), work)
    }

    /// The tools that this scope may call, to show to the model.
    #[must_use]
    pub fn tools(&self) -> Vec<ToolSpec> {
        self.callable().map(|(_, tool)| tool.spec.clone()).collect()
    }

    /// Supplies this trace's own value for `#[state]` parameters of type `S`, in place of the gate's.
    /// Children made afterwards inherit it.
    #[must_use]
    pub fn with_state<S: Send + Sync + 'static>(self, state: S) -> Self {
        self.inner.states.push(Arc::new(state));
        self
    }

    /// A trace for a sub-agent. Its ledger is empty, it acts for the same actor and tenant, and it
    /// may do only what both `scope` and this trace may.
    #[must_use]
    pub fn child(&self, scope: Scope) -> Self {
        Self::new(
            self.gate(),
            scope.under(self.scope()),
            Seed { parent: Some(self.here()), ..Seed::default() },
        )
    }

    /// The id in its audit rows.
    #[must_use]
    pub fn id(&self) -> Id {
        self.inner.origin.trace
    }

    /// Who it acts for.
    #[must_use]
    pub fn scope(&self) -> &Scope {
        &self.inner.scope
    }

    /// The gate that it belongs to.
    #[must_use]
    pub fn gate(&self) -> &Gate {
        &self.inner.gate
    }

    /// Whether `halt_after` has ended it.
    #[must_use]
    #[inline]
    pub fn is_halted(&self) -> bool {
        self.inner.strikes.is_out()
    }

    pub(crate) fn callable(&self) -> impl Iterator<Item = (usize, &super::registry::Registered)> {
        self.gate()
            .0
            .registry
            .tools
            .iter()
            .enumerate()
            .filter(|(_, tool)| may_call(&tool.declaration, self.scope()))
    }

    /// This trace as used from where the caller stands, so that a body cannot step outside itself
    /// by way of a handle that it was given as state.
    pub(crate) fn here(&self) -> Self {
        let enclosing = |current: &Current| match current {
            Current::Trace(trace) => trace.within.clone(),
            Current::Call(call) => Some(call.clone()),
            Current::Hidden => None,
        };
        let enclosing =
            CURRENT.try_with(enclosing).ok().flatten().filter(|call| call.0.trace.gate().is(self.gate()));
        Self { inner: self.inner.clone(), within: enclosing.or_else(|| self.within.clone()) }
    }

    /// The calls that this handle is nested in, innermost first.
    pub(crate) fn callers(&self) -> impl Iterator<Item = &Call> {
        std::iter::successors(self.within.as_ref(), |call| call.0.trace.within.as_ref())
    }

    /// Those of [`callers`](Self::callers) that are this trace's own.
    pub(crate) fn own_callers(&self) -> impl Iterator<Item = &Call> {
        self.callers().filter(|call| Arc::ptr_eq(&call.0.trace.inner, &self.inner))
    }

    /// The ledger that calls through this handle write to: the enclosing body's, or the model's.
    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(self.own_callers().next().map_or(&self.inner.ledger, Call::ledger))
    }

    /// Changes the model's ledger, and those of the bodies that this handle is nested in.
    pub(crate) fn each_ledger(&self, mut change: impl FnMut(&mut Ledger)) {
        self.own_callers()
            .map(Call::ledger)
            .chain([&self.inner.ledger])
            .for_each(|ledger| change(&mut lock(ledger)));
    }

    /// Asks each ledger that a call of `turn` can draw on, innermost first, until one answers.
    pub(crate) fn search<T>(
        &self,
        mut turn: u64,
        mut ask: impl FnMut(&Ledger, u64) -> Option<T>,
    ) -> Option<T> {
        for call in self.own_callers() {
            if let Some(answer) = ask(&lock(call.ledger()), turn) {
                return Some(answer);
            }
            turn = call.0.turn;
        }
        ask(&lock(&self.inner.ledger), turn)
    }

    /// Reserves `count` numbers and returns the first.
    pub(crate) fn reserve(&self, count: u64) -> u64 {
        self.inner.counter.fetch_add(count, Ordering::SeqCst) + 1
    }

    pub(crate) fn stamp(&self) -> u64 {
        self.inner.counter.load(Ordering::SeqCst)
    }

    pub(crate) fn call_id(&self, number: u64) -> Id {
        self.inner.series.member(number)
    }

    /// The turn of a direct call: the open one, or else one of its own.
    pub(crate) fn turn_of(&self, number: u64) -> u64 {
        match self.inner.open_turn.load(Ordering::SeqCst) {
            open if open != 0 && self.own_callers().next().is_none() => open,
            _ => number,
        }
    }

    pub(crate) fn supplies(&self, wanted: &Wanted) -> bool {
        [&self.inner.states, &self.gate().0.states].into_iter().any(|states| wanted.is_met(states, &[]))
    }

    pub(crate) fn state<S: ?Sized>(&self, pick: fn(&dyn Any) -> Option<&S>) -> Option<&S> {
        self.inner.states.find(pick).or_else(|| self.gate().0.states.find(pick))
    }
}

impl fmt::Debug for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Trace")
            .field("id", &self.id())
            .field("actor", &self.scope().actor())
            .finish_non_exhaustive()
    }
}
