//! Puts what a result showed into the ledger. Tools and `observe` share it.

use super::trace::Trace;
use crate::data::record::Record;
use crate::data::resource::Resource;
use crate::data::row::Shown;
use crate::data::seen::{Extent, Sighting};
use crate::data::time::Seq;
use crate::ledger::Ledger;
use crate::ledger::view::{Part, View};

/// A sighting of a resource in canonical form.
pub(super) struct Showing {
    pub(super) resource: Resource,
    pub(super) sighting: Sighting,
    /// Its date, from before the result was made.
    pub(super) at: Seq,
    /// Whether it adds to what the ledger has, rather than replacing it.
    adds: bool,
}

impl Showing {
    pub(super) fn new(resource: Resource, sighting: Sighting, at: Seq) -> Self {
        Self { resource, sighting, at, adds: false }
    }

    pub(super) fn row(&self) -> Shown {
        Shown { resource: self.resource.clone(), extent: self.sighting.extent }
    }

    pub(super) fn is_partial(&self) -> bool {
        self.sighting.extent != Extent::Full
    }

    #[inline]
    pub(super) fn enter(
        &self,
        ledger: &mut Ledger,
        record: &Record,
        tool: Option<usize>,
        turn: u64,
        stamp: u64,
    ) {
        let part = Part {
            call: record.id,
            extent: self.sighting.extent,
            read_at: record.started,
            by_host: tool.is_none(),
            joint: false,
            tool: tool.map(|tool| tool as u32),
        };
        let view = View { stamp, ..View::new(part, self.at, self.sighting.version.clone()) };
        ledger.show_in(turn, self.resource.clone(), view, self.adds);
    }
}

impl Trace {
    /// Gives a resource that a result turned out to show its canonical form, and a version.
    pub(super) async fn resolve(
        &self,
        resource: &Resource,
        mut sighting: Sighting,
        at: Seq,
    ) -> Result<Showing, String> {
        let resource = self.canonical(resource).await?;
        if sighting.version.is_none() {
            sighting.version = self.version(&resource).await?;
        }
        Ok(Showing::new(resource, sighting, at))
    }

    /// A page adds to what the ledger has only if the store has had no write since that was read.
    pub(super) async fn find_additions(&self, showings: &mut [Showing]) {
        let partial: Vec<_> = showings
            .iter()
            .filter(|showing| showing.is_partial())
            .map(|showing| showing.resource.clone())
            .collect();
        let Ok(written) = self.gate().0.store.written(self.scope().tenant_name(), &partial).await else {
            return;
        };
        let ledger = self.ledger();
        for (showing, written) in showings.iter_mut().filter(|showing| showing.is_partial()).zip(written) {
            let known =
                ledger.latest(&showing.resource).map_or(showing.at, |view| view.at.unwrap_or_default());
            showing.adds = written <= known;
        }
    }
}
