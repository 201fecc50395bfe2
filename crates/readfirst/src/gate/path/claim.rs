//! Step 5: a write names what it holds, and locks it.

use smol_str::format_smolstr;

use super::Refusal;
use super::attempt::Attempt;
use crate::arguments::shape::canonical;
use crate::data::error::GateError;
use crate::data::resource::Resource;
use crate::gate::call::Call;
use crate::gate::runtime::{aside, rarely};
use crate::rules::earlier::HOST_KEY;

impl<'r> Attempt<'r> {
    /// Names what the write holds besides its resources, and gives it its key.
    pub(super) fn claim(&mut self) {
        let (tool, trace) = (self.tool, self.trace());
        if self.record.changed().next().is_none() {
            let lane = rarely(|| {
                Resource::from_key(format_smolstr!("!tool:{}:{}", tool.name, trace.inner.conversation))
            });
            self.edit().lane = Some(lane);
        }
        let host_key = self.route.sent.as_ref().and_then(|call| call.key.as_deref());
        let unique = tool.external && !tool.repeatable;
        if unique || host_key.is_some() || trace.inner.secrets.any() {
            self.identify(host_key, unique);
        }
    }

    #[cold]
    fn identify(&mut self, host_key: Option<&str>, unique: bool) {
        let (gate, trace) = (self.gate(), &self.trace().inner);
        let digest = gate.digest(&[
            "arguments",
            &self.tool.name,
            &canonical(&self.tool.schema, self.whole_arguments()),
        ]);
        let record = self.edit();
        record.digest = Some(digest);
        if let Some(host_key) = host_key {
            record.key = gate.digest(&["key", &trace.origin.tenant, host_key]);
            record.once = Some(Resource::from_key(format_smolstr!("{HOST_KEY}{}", record.key)));
        } else if unique {
            record.once = Some(Resource::from_key(format_smolstr!("!call:{digest}:{}", trace.conversation)));
        }
    }

    pub(super) async fn lock(&mut self) -> Result<(), Refusal> {
        self.want_locks();
        if self.locks.take() { Ok(()) } else { aside(|| self.wait_for_locks()).await }
    }

    fn want_locks(&mut self) {
        for name in self.record.claims() {
            self.locks.want(self.lock_key(name));
        }
        if self.trace().within.is_some() {
            rarely(|| {
                let lenders = self.lenders().flat_map(Call::lent_passes);
                self.rare().passes.extend(lenders);
            });
        }
    }

    async fn wait_for_locks(&mut self) -> Result<(), Refusal> {
        let waited = self.locks.wait(self.route.trace.gate().0.settings.lock_wait).await;
        waited.map_err(|key| self.busy(self.record.resources().find(|name| self.lock_key(name) == key)))
    }

    /// A name that a caller holds is borrowed, and locked only against that caller's other calls.
    fn lock_key(&self, name: &Resource) -> u64 {
        let borrowed = || {
            let lender = self.lenders().find(|call| call.0.record.has_claim(name))?;
            Some(self.gate().0.locks.key((name, lender.id())))
        };
        let borrowed = self.trace().within.as_ref().and_then(|_| rarely(borrowed));
        borrowed.unwrap_or_else(|| name.hash_within(&self.record.origin.tenant))
    }

    fn lenders(&self) -> impl Iterator<Item = &'r Call> + use<'r> {
        let (trace, tenant) = (self.trace(), &self.trace().inner.origin.tenant);
        trace.callers().filter(move |call| call.is_lending() && call.0.record.origin.tenant == *tenant)
    }

    pub(super) fn busy(&self, resource: Option<&Resource>) -> Refusal {
        GateError::ResourceBusy { what: resource.map_or_else(|| self.name(), Resource::to_string) }.into()
    }
}
