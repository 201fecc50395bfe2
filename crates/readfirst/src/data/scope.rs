use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Number;
use smol_str::SmolStr;

use super::capability::{Capability, Roles, UnknownRole};
use super::pattern;
use super::resource::Resource;

/// Who an agent acts for, and what they may do.
///
/// A new scope reads everything and writes nothing. Reading and writing are separate axes, and
/// neither implies the other.
///
/// ```
/// use readfirst::Scope;
///
/// let scope = Scope::new("alice")
///     .tenant("acme")
///     .grant("refund")
///     .limit("refund_cents", 5_000)
///     .only_writes(["order:*"]);
/// assert!(scope.may_write(&"order:42".into()));
/// assert!(!scope.may_write(&"user:42".into()));
/// ```
///
/// # Patterns
///
/// | pattern | matches |
/// |---|---|
/// | `db:users` | that resource alone |
/// | `order:*` | every resource of the type |
/// | `file:src/*` | one segment in place of the `*` |
/// | `file:src/**` | `file:src` and everything under it |
/// | `*` | everything |
///
/// A wildcard stands for whole segments, and never for `..`. Patterns only narrow: after two calls
/// to one method, a resource must match both lists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scope {
    actor: SmolStr,
    tenant: SmolStr,
    capabilities: BTreeSet<Capability>,
    limits: BTreeMap<SmolStr, Number>,
    reads: Allowlists,
    classifications: Allowlists,
    writes: Allowlists,
    destroys: Allowlists,
    read_only: bool,
    ceiling: Option<Arc<Scope>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Allowlists(Vec<Vec<String>>);

impl Allowlists {
    fn narrow(&mut self, list: impl IntoIterator<Item: Into<String>>) {
        self.0.push(list.into_iter().map(Into::into).collect());
    }

    fn admit(&self, test: impl Fn(&str) -> bool) -> bool {
        self.0.iter().all(|list| list.iter().any(|entry| test(entry)))
    }
}

impl Scope {
    /// A scope for `actor`, the name that audit rows and plans will carry.
    pub fn new(actor: impl AsRef<str>) -> Self {
        Self {
            actor: actor.as_ref().into(),
            tenant: SmolStr::default(),
            capabilities: BTreeSet::new(),
            limits: BTreeMap::new(),
            reads: Allowlists::default(),
            classifications: Allowlists::default(),
            writes: Allowlists::default(),
            destroys: Allowlists::default(),
            read_only: false,
            ceiling: None,
        }
    }

    /// Keeps resources, locks, keys, plans and audit rows apart from other tenants'.
    #[must_use]
    pub fn tenant(mut self, tenant: impl AsRef<str>) -> Self {
        self.tenant = tenant.as_ref().into();
        self
    }

    /// Grants one capability.
    #[must_use]
    pub fn grant(mut self, capability: impl Into<Capability>) -> Self {
        self.capabilities.insert(capability.into());
        self
    }

    /// Grants every capability of a role.
    ///
    /// # Errors
    /// If `roles` has no role of that name.
    pub fn role(mut self, roles: &Roles, name: &str) -> Result<Self, UnknownRole> {
        self.capabilities.extend(roles.capabilities(name)?.iter().cloned());
        Ok(self)
    }

    /// Sets the most that a `#[limit("name")]` parameter may be. A value that is not a finite
    /// number sets no limit, and a limit that the scope lacks refuses.
    #[must_use]
    pub fn limit(mut self, name: impl AsRef<str>, most: impl Into<serde_json::Value>) -> Self {
        match most.into() {
            serde_json::Value::Number(most) => self.limits.insert(name.as_ref().into(), most),
            _ => self.limits.remove(name.as_ref()),
        };
        self
    }

    /// Narrows reading to resources that match one of `patterns`.
    #[must_use]
    pub fn only_reads(mut self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.reads.narrow(patterns);
        self
    }

    /// Narrows reading to these classifications, which a `permitted` hook asks about with
    /// [`is_cleared_for`](Self::is_cleared_for).
    #[must_use]
    pub fn only_classifications(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.classifications.narrow(names);
        self
    }

    /// Narrows writing, destructive or not, to resources that match one of `patterns`.
    #[must_use]
    pub fn only_writes(mut self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.writes.narrow(patterns);
        self
    }

    /// Narrows destructive tools further, to resources that match one of `patterns`.
    #[must_use]
    pub fn only_destroys(mut self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.destroys.narrow(patterns);
        self
    }

    /// Drops all write authority. No later grant restores it.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// The actor's name.
    #[must_use]
    pub fn actor(&self) -> &str {
        &self.actor
    }

    /// The tenant's name, which is empty unless one was set.
    #[must_use]
    pub fn tenant_name(&self) -> &str {
        &self.tenant
    }

    /// Whether the scope holds `capability`.
    pub fn holds(&self, capability: impl Into<Capability>) -> bool {
        self.has(&capability.into())
    }

    /// Whether the scope may read data of this classification.
    #[must_use]
    pub fn is_cleared_for(&self, classification: &str) -> bool {
        self.layers().all(|scope| scope.classifications.admit(|name| name == classification))
    }

    /// Whether the read patterns admit `resource`.
    #[must_use]
    pub fn may_read(&self, resource: &Resource) -> bool {
        self.layers().all(|scope| scope.reads.admit(|p| pattern::matches(p, resource)))
    }

    /// Whether the write patterns admit `resource`. A write also needs its capability.
    #[must_use]
    pub fn may_write(&self, resource: &Resource) -> bool {
        self.layers().all(|scope| !scope.read_only && scope.writes.admit(|p| pattern::matches(p, resource)))
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.layers().any(|scope| scope.read_only)
    }

    pub(crate) fn has(&self, capability: &Capability) -> bool {
        self.layers().all(|scope| !scope.read_only && scope.capabilities.contains(capability))
    }

    /// A destructive call that names no resource passes only a scope that admits them all.
    pub(crate) fn may_destroy(&self, resource: Option<&Resource>) -> bool {
        let admits = |p: &str| resource.map_or(p == "*", |resource| pattern::matches(p, resource));
        self.layers().all(|scope| scope.destroys.admit(admits))
    }

    /// Whether a tool of `kind` could ever be allowed a resource of this type.
    pub(crate) fn reaches(&self, kind: super::declaration::Kind, resource_type: &str) -> bool {
        use super::declaration::Kind;
        let admits = |p: &str| pattern::admits_kind(p, resource_type);
        self.layers().all(|scope| match kind {
            Kind::Read => scope.reads.admit(admits),
            Kind::Write => scope.writes.admit(admits),
            Kind::Destructive => scope.writes.admit(admits) && scope.destroys.admit(admits),
        })
    }

    /// The limit of this name in the scope and in each scope above it.
    pub(crate) fn limits(&self, name: &str) -> impl Iterator<Item = Option<&Number>> {
        self.layers().map(move |scope| scope.limits.get(name))
    }

    /// This scope, acting for the same person as `ceiling` and with no more authority.
    pub(crate) fn under(mut self, ceiling: &Scope) -> Self {
        self.ceiling = Some(Arc::new(match self.ceiling.take() {
            Some(own) => Arc::unwrap_or_clone(own).under(ceiling),
            None => ceiling.clone(),
        }));
        Self { actor: ceiling.actor.clone(), tenant: ceiling.tenant.clone(), ..self }
    }

    fn layers(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.ceiling.as_deref())
    }
}
