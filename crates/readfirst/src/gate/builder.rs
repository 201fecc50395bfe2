use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Gate;
use super::registry::Registry;
use super::state::States;
use super::tool::Tool;
use super::types::{ResourceType, Types};
use crate::data::Map;
use crate::data::declaration::{Declaration, Mode};
use crate::rules::wiring;
use crate::store::Store;

/// Assembles a [`Gate`]. Start with [`Gate::builder`].
#[must_use]
pub struct GateBuilder {
    store: Arc<dyn Store>,
    tools: Vec<Tool>,
    states: States,
    trace_states: Vec<TypeId>,
    types: Types,
    observed: Vec<String>,
    mode: Mode,
    tool_modes: Map<String, Mode>,
    strict: bool,
    settings: Settings,
}

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) sandbox: bool,
    pub(crate) confirm_destructive: bool,
    pub(crate) self_approval: bool,
    pub(crate) halt_after: Option<u32>,
    pub(crate) lock_wait: Duration,
    pub(crate) grace: Duration,
    pub(crate) plan_lifetime: Duration,
    pub(crate) plan_lease: Duration,
    pub(crate) max_argument_bytes: usize,
    pub(crate) ledger_capacity: usize,
    pub(crate) digest_key: Option<[u8; 16]>,
    pub(crate) clock: Option<Arc<dyn Fn() -> SystemTime + Send + Sync>>,
}

impl GateBuilder {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        let settings = Settings {
            sandbox: false,
            confirm_destructive: false,
            self_approval: false,
            halt_after: None,
            lock_wait: Duration::from_secs(10),
            grace: Duration::from_secs(30),
            plan_lifetime: Duration::from_secs(7 * 24 * 60 * 60),
            plan_lease: Duration::from_secs(30),
            max_argument_bytes: 4 << 20,
            ledger_capacity: 1_500_000,
            digest_key: None,
            clock: None,
        };
        Self {
            store,
            tools: Vec::new(),
            states: States::default(),
            trace_states: Vec::new(),
            types: Types::default(),
            observed: Vec::new(),
            mode: Mode::Enforce,
            tool_modes: Map::default(),
            strict: false,
            settings,
        }
    }

    /// Registers tools, from [`tools!`](crate::tools) or [`Tool::builder`].
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Supplies the value for `#[state]` parameters and `&self` receivers of this type. An `Arc<S>`
    /// also serves `&S`.
    pub fn state<S: Send + Sync + 'static>(self, state: S) -> Self {
        self.states.push(Arc::new(state));
        self
    }

    /// Promises that each trace supplies its own `S`, with [`Trace::with_state`](crate::Trace::with_state).
    pub fn trace_state<S: Send + Sync + 'static>(mut self) -> Self {
        self.trace_states.push(TypeId::of::<S>());
        self
    }

    /// Says how resources of type `kind` are spelled and versioned.
    pub fn resource_type(mut self, kind: &str, resource_type: impl ResourceType) -> Self {
        self.types.insert(kind, resource_type);
        self
    }

    /// Promises that the host shows resources of type `kind` itself, with
    /// [`Trace::observe`](crate::Trace::observe), so that no tool need read them.
    pub fn observes(mut self, kind: impl Into<String>) -> Self {
        self.observed.push(kind.into());
        self
    }

    /// Sets the mode of every tool that has none of its own.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = mode;
        self
    }

    /// Sets the mode of one tool.
    pub fn tool_mode(mut self, tool: impl Into<String>, mode: Mode) -> Self {
        self.tool_modes.insert(tool.into(), mode);
        self
    }

    /// Insists that every write says whether it is `reversible`.
    pub fn strict(mut self) -> Self {
        self.strict = true;
        self
    }

    /// Declares that these tools reach no real system. Without it, a test process may not write.
    pub fn sandbox(mut self) -> Self {
        self.settings.sandbox = true;
        self
    }

    /// Holds every destructive call for confirmation, as if it declared `confirm = true`.
    pub fn confirm_destructive(mut self) -> Self {
        self.settings.confirm_destructive = true;
        self
    }

    /// Lets a plan's proposer approve and apply it, unless one of its tools names an `approver`.
    pub fn allow_self_approval(mut self) -> Self {
        self.settings.self_approval = true;
        self
    }

    /// Ends a trace that earns the same correctable refusal in `turns` turns. Off by default.
    pub fn halt_after(mut self, turns: u32) -> Self {
        self.settings.halt_after = Some(turns);
        self
    }

    /// How long a write waits on any one other write for a resource. Ten seconds by default.
    pub fn lock_wait(mut self, wait: Duration) -> Self {
        self.settings.lock_wait = wait;
        self
    }

    /// How long after its body stopped an unknown write might still land. Until then, neither a
    /// fresh read nor a "did not happen" counts. Thirty seconds by default.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.settings.grace = grace;
        self
    }

    /// How long a plan may wait before it expires. Seven days by default.
    pub fn plan_lifetime(mut self, lifetime: Duration) -> Self {
        self.settings.plan_lifetime = lifetime;
        self
    }

    /// How long after its applier falls silent a plan is taken to have failed. Thirty seconds by default.
    pub fn plan_lease(mut self, lease: Duration) -> Self {
        self.settings.plan_lease = lease;
        self
    }

    /// The most JSON that a model may send in one call. 4 MiB by default.
    pub fn max_argument_bytes(mut self, bytes: usize) -> Self {
        self.settings.max_argument_bytes = bytes;
        self
    }

    /// The most resources that one trace remembers. Past it, the oldest quarter must be read
    /// again. 1,500,000 by default.
    pub fn ledger_capacity(mut self, resources: usize) -> Self {
        self.settings.ledger_capacity = resources.max(1);
        self
    }

    /// Keys the digests of arguments with a secret kept outside the store, so that a copy of the
    /// whole database is no help in guessing a short redacted value. Every gate on a store must
    /// use the same key, for good: duplicates and host keys are recognised by these digests.
    pub fn digest_key(mut self, key: [u8; 16]) -> Self {
        self.settings.digest_key = Some(key);
        self
    }

    /// Replaces the system clock, for rows, grace periods, plan deadlines and [`Call::now`](crate::Call::now).
    pub fn clock(mut self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.settings.clock = Some(Arc::new(clock));
        self
    }

    /// Checks the wiring and makes the gate.
    ///
    /// # Errors
    /// With every fault found: a declaration that breaks a rule, a repeated name, missing state, an
    /// unknown precondition, or a write to something that no tool can show.
    pub fn build(self) -> Result<Gate, BuildError> {
        let faults = self.faults();
        if !faults.is_empty() {
            return Err(BuildError { faults });
        }
        let modes: Vec<_> = self.tools.iter().map(|tool| self.mode_of(&tool.declaration)).collect();
        let registry = Registry::new(self.tools.into_iter().zip(modes), &self.types);
        Ok(Gate::assemble(Arc::new(registry), self.store, self.settings, self.types, self.states))
    }

    fn mode_of(&self, tool: &Declaration) -> Mode {
        self.tool_modes.get(tool.name.as_str()).copied().unwrap_or(self.mode)
    }

    fn faults(&self) -> Vec<String> {
        let all: Vec<_> = self.tools.iter().map(|tool| &tool.declaration).collect();
        let by_name: Map<&str, &Declaration> = all.iter().map(|tool| (tool.name.as_str(), *tool)).collect();
        let unknown = self.tool_modes.keys().filter(|name| !by_name.contains_key(name.as_str()));
        let mut faults: Vec<_> =
            unknown.map(|name| format!("{name}: it is given a mode but is not registered")).collect();
        faults.extend(
            self.types.repeated.iter().map(|kind| format!("{kind}: this resource type is registered twice")),
        );
        for tool in &self.tools {
            let declaration = &tool.declaration;
            let mut found = tool.faults.clone();
            if found.is_empty() {
                found = wiring::faults(declaration, self.strict);
            }
            if by_name.get(declaration.name.as_str()).is_some_and(|last| !std::ptr::eq(*last, declaration)) {
                found.push("two tools have this name".into());
            }
            for wanted in tool.states.iter().filter(|wanted| !wanted.is_met(&self.states, &self.trace_states))
            {
                found.push(format!(
                    "it needs a `{}`; supply one with `.state(…)`, or promise one with `.trace_state()`",
                    wanted.name
                ));
            }
            for needed in
                declaration.preconditions.iter().filter(|needed| !by_name.contains_key(needed.as_str()))
            {
                found.push(format!("its precondition `{needed}` is not a registered tool"));
            }
            if wiring::follows_itself(declaration, |name| by_name.get(name).copied()) {
                found.push("its preconditions lead back to itself".into());
            }
            if self.mode_of(declaration) != Mode::Warn {
                let observes = |kind: &str| self.observed.iter().any(|observed| observed == kind);
                for kind in
                    wiring::unreadable(declaration, &all, observes, |kind| self.types.get(kind).is_some())
                {
                    found.push(format!(
                        "no registered tool can show a `{kind}`, so it would always be refused; register a read, or \
                         declare `.observes({kind:?})`"
                    ));
                }
            }
            faults.extend(found.into_iter().map(|fault| format!("{}: {fault}", declaration.name)));
        }
        faults
    }
}

impl fmt::Debug for GateBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateBuilder")
            .field("tools", &self.tools)
            .field("mode", &self.mode)
            .finish_non_exhaustive()
    }
}

/// The gate is wired wrongly.
#[derive(Clone, thiserror::Error)]
#[error("the gate cannot be built:\n- {}", .faults.join("\n- "))]
pub struct BuildError {
    faults: Vec<String>,
}

impl BuildError {
    /// Each fault, as `name: what is wrong`.
    #[must_use]
    pub fn faults(&self) -> &[String] {
        &self.faults
    }
}

// `unwrap` and a `main` that returns an error print `Debug`.
impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
