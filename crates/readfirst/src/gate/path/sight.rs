//! Works out what a result showed the model.

use super::Refusal;
use super::attempt::{Attempt, Phase};
use crate::data::Map;
use crate::data::error::GateError;
use crate::data::record::Target;
use crate::data::resource::{Resource, Version};
use crate::data::seen::{Extent, Seen, Sighting};
use crate::gate::runtime::rarely;
use crate::gate::showing::Showing;

/// What a result showed, where a `sees` hook or a resource type has a say.
pub(super) struct Sight {
    pub(super) showings: Vec<Showing>,
    /// A read's own resources, of which it turned out to show nothing.
    pub(super) unshown: Vec<Resource>,
    /// The value that a check gets for what a write changed.
    pub(super) own_value: Option<String>,
    /// The version that a write left each target at.
    pub(super) versions: Vec<Option<Version>>,
}

impl Attempt<'_> {
    /// Whether a read shows just its own resources, in full, and a write shows none.
    pub(super) fn shows_plainly(&self) -> bool {
        self.option(|rare| &rare.seen).is_none() && self.gate().0.types.is_empty()
    }

    pub(super) fn each_showing(&self, mut take: impl FnMut(&Showing)) {
        if let Some(sight) = self.option(|rare| &rare.sight) {
            rarely(|| sight.showings.iter().for_each(take));
        } else if !self.tool.kind.writes() {
            for resource in self.record.resources() {
                take(&Showing::new(resource.clone(), Sighting::default(), self.at));
            }
        }
    }

    /// Refuses a read whose result holds what the scope may not read.
    pub(super) async fn resolve_sight(&mut self, json: &str) -> Result<(), Refusal> {
        let writes = self.tool.kind.writes();
        if writes && self.route.purpose.runs_body() {
            // The caller may go away during the look-ups below, and the outcome is known already.
            self.phase = Phase::Ending(Box::new(self.success(json, self.gate().now())));
        }
        let Seen { own, others } = self.rare().seen.take().unwrap_or_default();
        let (mut showings, mut versions) = (self.resolve_all(others).await, Vec::new());
        if writes {
            versions = self.versions_after(own.as_ref(), &showings).await;
        } else if showings.iter().all(|showing| self.trace().scope().may_read(&showing.resource)) {
            self.show_own(own.as_ref(), &mut showings);
        } else {
            let reason = "its result holds records that this user may not read".into();
            return Err(GateError::OutOfScope { tool: self.name(), reason }.into());
        }
        let unshown = showings.extract_if(.., |showing| showing.sighting.extent == Extent::Nothing);
        let unshown = unshown
            .map(|showing| showing.resource)
            .filter(|name| self.record.target(name).is_some())
            .collect();
        if self.trace().inner.secrets.any() {
            showings.retain(|showing| !self.would_leak(&showing.resource));
        }
        if showings.iter().any(Showing::is_partial) {
            self.trace().find_additions(&mut showings).await;
        }
        self.rare().sight =
            Some(Sight { showings, unshown, own_value: own.and_then(|own| own.value), versions });
        Ok(())
    }

    /// A resource that cannot be resolved is simply not seen.
    async fn resolve_all(&mut self, sightings: Vec<(Resource, Sighting)>) -> Vec<Showing> {
        let mut showings = Vec::with_capacity(sightings.len());
        for (resource, sighting) in sightings {
            if let Ok(showing) = self.trace().resolve(&resource, sighting, self.at).await {
                if showing.resource != resource {
                    self.rare().aliases.push((resource, showing.resource.clone()));
                }
                showings.push(showing);
            }
        }
        showings
    }

    /// A read shows its own resources, at the versions that they had before its body.
    fn show_own(&self, own: Option<&Sighting>, showings: &mut Vec<Showing>) {
        let targets = &self.record.targets;
        let before = |index: usize| self.list(|rare| &rare.versions).get(index).cloned().flatten();
        let mut described = vec![false; targets.len()];
        for showing in showings.iter_mut() {
            if let Ok(index) = targets.binary_search_by(|target| target.resource.cmp(&showing.resource)) {
                showing.sighting.version = before(index).or(showing.sighting.version.take());
                described[index] = true;
            }
        }
        for (index, target) in targets.iter().enumerate().filter(|(index, _)| !described[*index]) {
            let mut sighting = own.cloned().unwrap_or_default();
            sighting.version = before(index).or(sighting.version);
            showings.push(Showing::new(target.resource.clone(), sighting, self.at));
        }
    }

    /// The versions that a write leaves behind, taken while it still holds its resources.
    async fn versions_after(&self, own: Option<&Sighting>, showings: &[Showing]) -> Vec<Option<Version>> {
        let mut versions = Vec::with_capacity(self.record.targets.len());
        let sightings: Map<_, _> =
            showings.iter().rev().map(|showing| (&showing.resource, &showing.sighting)).collect();
        for Target { resource, changes, .. } in &self.record.targets {
            let described = sightings.get(resource).copied();
            let left = || self.call.as_ref()?.version_left(resource);
            versions.push(match left().or_else(|| described.or(own)?.version.clone()) {
                None if *changes => self.trace().version(resource).await.unwrap_or_default(),
                told => told,
            });
        }
        versions
    }
}
