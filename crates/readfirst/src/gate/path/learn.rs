//! The ledger takes what a call that succeeded has shown and done.

use std::sync::Arc;

use super::attempt::Attempt;
use super::route::Purpose;
use crate::data::record::{Ground, Source, Target};
use crate::data::resource::{Resource, Version};
use crate::data::seen::Extent;
use crate::data::time::Seq;
use crate::gate::runtime::rarely;
use crate::ledger::Ledger;
use crate::ledger::history::EarlierCall;
use crate::ledger::view::{Part, View};

impl Attempt<'_> {
    /// `wrote` is a write's place in the store's sequence.
    pub(super) fn learn(&mut self, json: &str, wrote: Option<Seq>) {
        let (trace, turn) = (self.trace(), self.route.turn);
        if let Some(at) = wrote.filter(|_| self.option(|rare| &rare.sight).is_some()) {
            self.date_changes(at);
        }
        let (mut ledger, stamp, record) = (trace.ledger(), trace.stamp(), &self.record);
        if ledger.is_abandoned(record.id) {
            return;
        }
        if let Some(at) = wrote {
            self.move_forward(&mut ledger, at);
        }
        // No model sees what a plan's step returns.
        if !matches!(self.route.purpose, Purpose::Step(_)) && !record.origin.ungrounded {
            self.each_showing(|shown| shown.enter(&mut ledger, record, Some(self.route.index), turn, stamp));
        }
        if let Some(sight) = self.option(|rare| &rare.sight) {
            rarely(|| sight.unshown.iter().for_each(|name| ledger.note_fruitless(name, self.route.index)));
        }
        if self.route.tool().is_precondition {
            ledger.note_success(&record.tool, stamp);
        }
        if self.gate().0.registry.keeps_results {
            rarely(|| ledger.history.push(Arc::new(self.as_earlier_call(json)), stamp));
        }
    }

    /// What a write shows of a resource that it changed is from after the change.
    #[cold]
    fn date_changes(&mut self, at: Seq) {
        let record = self.record.clone();
        let showings = self.rare().sight.iter_mut().flat_map(|sight| &mut sight.showings);
        showings.filter(|showing| record.changes(&showing.resource)).for_each(|showing| showing.at = at);
    }

    fn as_earlier_call(&self, json: &str) -> EarlierCall {
        let (record, mut values) = (&self.record, Vec::new());
        self.each_showing(|showing| values.push((showing.resource.clone(), showing.sighting.value.clone())));
        if let Some(value) = self.option(|rare| &rare.sight).and_then(|sight| sight.own_value.as_ref()) {
            values.extend(record.changed().map(|resource| (resource.clone(), Some(value.clone()))));
        }
        let aliases = self.list(|rare| &rare.aliases).to_vec();
        EarlierCall { values, aliases, ..EarlierCall::of(record, json.to_owned()) }
    }

    /// The model knows what its own write did to a resource that it had seen as it was, or made.
    fn move_forward(&self, ledger: &mut Ledger, at: Seq) {
        let (record, turn) = (&self.record, self.route.turn);
        let creates =
            |ground: &Ground| ground.source == Source::Absence || ground.version == Some(Version::Absent);
        let mut unseen = Vec::new();
        if record.targets.len() > 1 {
            unseen = self.unseen_kinds(ledger);
        }
        for (index, Target { resource, changes, ground, .. }) in record.targets.iter().enumerate() {
            let version =
                self.option(|rare| &rare.sight).and_then(|sight| sight.versions.get(index)?.as_ref());
            match ground {
                _ if !changes => {}
                // Replay has reported this write for a read in its own turn. That read is not stale as well.
                None if self.is_replay() && record.warning.is_some() => {
                    ledger.move_forward(resource, turn, record.id, at, None);
                }
                None => {}
                Some(_) if self.is_outdated(resource) => {}
                Some(ground) if creates(ground) => self.show_created(ledger, resource, at, version, &unseen),
                Some(ground) if self.inherited().is_some() && !self.still_sees(ledger, resource, ground) => {}
                Some(_) => ledger.move_forward(resource, turn, record.id, at, version),
            }
        }
    }

    /// A retry may stand on grounds that are newer than its own trace's view.
    #[cold]
    fn still_sees(&self, ledger: &Ledger, resource: &Resource, ground: &Ground) -> bool {
        ledger.knowledge(resource, self.route.turn).view.is_some_and(|view| view.at >= Some(ground.at))
    }

    #[cold]
    fn show_created(
        &self,
        ledger: &mut Ledger,
        resource: &Resource,
        at: Seq,
        version: Option<&Version>,
        unseen: &[&str],
    ) {
        if !unseen.contains(&resource.kind()) {
            let (call, read_at) = (self.record.id, self.record.started);
            let part = Part { call, extent: Extent::Full, read_at, by_host: false, joint: false, tool: None };
            ledger.show(resource.clone(), View::new(part, at, version.cloned()), false);
        }
    }

    /// The types of which this write names a resource that the model had not seen whole. What it
    /// creates of such a type may be that resource under a new name.
    #[cold]
    fn unseen_kinds(&self, ledger: &Ledger) -> Vec<&str> {
        let whole = |Target { resource, ground, .. }: &&Target| {
            let view = || ledger.knowledge(resource, self.route.turn).view;
            ground.as_ref().is_some_and(|ground| {
                ground.source == Source::Absence
                    || (!self.is_outdated(resource) && view().is_some_and(|view| view.missing().is_none()))
            })
        };
        let unseen = self.record.targets.iter().filter(|target| !whole(target));
        let mut kinds: Vec<_> = unseen.map(|target| target.resource.kind()).collect();
        kinds.dedup();
        kinds
    }

    fn is_outdated(&self, resource: &Resource) -> bool {
        self.list(|rare| &rare.outdated).binary_search(resource).is_ok()
    }
}
