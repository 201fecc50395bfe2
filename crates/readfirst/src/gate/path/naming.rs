//! Step 3: the arguments go on the record, and name the call's resources.

use super::Refusal;
use super::attempt::Attempt;
use super::hooks::{Before, Found};
use crate::arguments::recorded::Recorder;
use crate::arguments::secrets::MASK;
use crate::data::declaration::Hook;
use crate::data::error::GateError;
use crate::data::resource::Resource;
use crate::gate::current::guarded_sync;
use crate::gate::runtime::rarely;
use crate::rules::targets::{self, Targets};

impl Attempt<'_> {
    pub(super) fn name_resources(&mut self, hooks: &Before<'_>) -> Result<(), Refusal> {
        let tool = self.tool;
        let mut recorder =
            Recorder::new(self.route.sent.as_ref().map_or(96, |call| call.arguments.len() + 8));
        (hooks.record)(&mut recorder);
        self.arguments = recorder.finish().map_err(|fault| self.unrecordable(&fault.0, &fault.1))?;

        let record = std::sync::Arc::make_mut(&mut self.record);
        let mut named = targets::from_templates(tool, &self.arguments, &mut record.targets);
        // The JSON moves to the row unless it has secrets, or a later rule reads it.
        let spent = tool.redacted.is_empty() && tool.limits.is_empty() && tool.cited.is_empty();
        if spent && self.route.trace.within.is_none() {
            record.arguments = std::mem::take(&mut self.arguments.json);
        } else {
            self.copy_arguments();
        }
        if named.is_ok() && (tool.has(Hook::Resource) || tool.has(Hook::Reads)) {
            named = self.ask_for_resources(hooks);
        }
        let named = named.and_then(|()| {
            targets::check(tool, &self.record.targets).map_err(|problem| self.invalid_resource(problem))?;
            if self.trace().within.is_some() && self.record.resources().any(|name| self.would_leak(name)) {
                return Err(self.invalid_resource("a redacted value cannot be part of a resource".into()));
            }
            Ok(())
        });
        match named {
            Ok(()) if self.record.targets.len() > 1 => targets::merge(&mut self.edit().targets),
            Ok(()) => {}
            Err(_) => rarely(|| self.edit().targets = Targets::new()),
        }
        named
    }

    /// Whether `resource` holds a secret that was handed to this call, and that no row has in the open.
    /// A resource is recorded as it is, since a masked name would stand for something else.
    #[cold]
    pub(super) fn would_leak(&self, resource: &Resource) -> bool {
        let records = || self.trace().callers().map(|call| &call.0.record).chain([&self.record]);
        let is_hidden = |secret| records().all(|record| !record.arguments.contains(secret));
        self.trace().inner.secrets.within(resource.as_str()).any(is_hidden)
            && records().any(|record| record.arguments.contains(MASK))
    }

    #[cold]
    fn copy_arguments(&mut self) {
        let (tool, trace) = (self.tool, self.trace());
        let secrets = &trace.inner.secrets;
        secrets.learn(&self.arguments.secrets(tool).into());
        let masked = self.arguments.masked(|name| tool.redacts(name), MASK).into_owned();
        // A caller may hand its secret to a parameter that is not marked as one.
        self.edit().arguments = if trace.within.is_some() { secrets.scrub_json(masked) } else { masked };
    }

    #[cold]
    fn ask_for_resources(&mut self, hooks: &Before<'_>) -> Result<(), Refusal> {
        let mut found = Found { tool: self.tool, targets: &mut self.edit().targets, failure: None };
        let panicked = guarded_sync(|| (hooks.resources)(&mut found)).err();
        found
            .failure
            .or(panicked.map(Into::into))
            .map_or(Ok(()), |problem| Err(self.invalid_resource(problem)))
    }

    pub(super) async fn canonicalise(&mut self) -> Result<(), Refusal> {
        let mut targets = self.record.targets.clone();
        for target in &mut targets {
            let canonical = self
                .trace()
                .canonical(&target.resource)
                .await
                .map_err(|problem| self.invalid_resource(problem))?;
            if canonical != target.resource {
                self.rare()
                    .aliases
                    .push((std::mem::replace(&mut target.resource, canonical.clone()), canonical));
            }
        }
        targets::merge(&mut targets);
        self.edit().targets = targets;
        Ok(())
    }

    #[cold]
    fn unrecordable(&self, field: &str, problem: &str) -> Refusal {
        let problem = format!("`{field}` cannot be recorded ({problem})");
        GateError::InvalidArguments { tool: self.name(), problem, field: Some(field.into()) }.into()
    }

    #[cold]
    pub(super) fn invalid_resource(&self, problem: String) -> Refusal {
        GateError::InvalidResource { tool: self.name(), problem: self.scrub(problem) }.into()
    }
}
