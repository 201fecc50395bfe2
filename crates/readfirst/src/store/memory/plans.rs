use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use crate::data::Map;
use crate::data::id::Id;
use crate::data::plan::{Plan, PlanQuery};
use crate::data::time::Timestamp;
use crate::store::StoreError;

type Place = (Timestamp, Id);

#[derive(Default)]
pub(super) struct Plans {
    capacity: usize,
    bytes: usize,
    stored: BTreeMap<Place, Stored>,
    places: Map<Id, Place>,
    open: BTreeSet<Place>,
    ended: BTreeSet<Place>,
    by_proposer: BTreeSet<(SmolStr, Place)>,
    fingerprints: Map<(SmolStr, Id), Place>,
}

struct Stored {
    plan: Plan,
    sealed: Option<String>,
    weight: usize,
}

impl Plans {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub(super) fn add(&mut self, plan: Plan, sealed: String) -> Result<Plan, StoreError> {
        let fingerprint = plan.fingerprint.map(|fingerprint| (plan.tenant.clone(), fingerprint));
        if let Some(twin) = fingerprint.as_ref().and_then(|key| self.stored.get(self.fingerprints.get(key)?))
        {
            return Ok(twin.plan.clone());
        }
        while self.bytes > self.capacity {
            let oldest = self
                .ended
                .first()
                .ok_or_else(|| StoreError::new("the memory store is full of open plans"))?;
            self.remove(*oldest);
        }
        // The steps repeat what is sealed, but for its redacted values.
        let weight = 2 * sealed.len() + 512 * (1 + plan.steps.len());
        let place = (plan.created, plan.id);
        self.bytes += weight;
        self.places.insert(plan.id, place);
        self.open.insert(place);
        self.by_proposer.insert((plan.proposer.clone(), place));
        self.fingerprints.extend(fingerprint.map(|key| (key, place)));
        self.stored.insert(place, Stored { plan: plan.clone(), sealed: Some(sealed), weight });
        Ok(plan)
    }

    pub(super) fn replace(&mut self, plan: Plan) -> bool {
        let place = (plan.created, plan.id);
        let Some(stored) =
            self.stored.get_mut(&place).filter(|stored| stored.plan.revision + 1 == plan.revision)
        else {
            return false;
        };
        if !plan.status.is_open() && self.open.remove(&place) {
            stored.sealed = None;
            self.ended.insert(place);
            if let Some(fingerprint) = plan.fingerprint {
                self.fingerprints.remove(&(plan.tenant.clone(), fingerprint));
            }
        }
        stored.plan = plan;
        true
    }

    pub(super) fn sealed(&self, id: Id) -> Option<String> {
        self.stored.get(self.places.get(&id)?)?.sealed.clone()
    }

    pub(super) fn find(&self, query: &PlanQuery) -> Vec<Plan> {
        let first = (Timestamp::from_micros(0), Id::from(0));
        let end = query.after.unwrap_or((Timestamp::from_micros(u64::MAX), Id::from(0)));
        let only_open = query.due.is_some() || query.status.is_some_and(|status| status.is_open());
        let places: Box<dyn DoubleEndedIterator<Item = &Place>> = match (query.id, &query.proposer) {
            (Some(id), _) => Box::new(self.places.get(&id).into_iter()),
            (_, Some(name)) => {
                let theirs = (SmolStr::new(name), first)..(SmolStr::new(name), end);
                Box::new(self.by_proposer.range(theirs).map(|(_, place)| place))
            }
            _ if only_open => Box::new(self.open.range(..end)),
            _ => Box::new(self.stored.range(..end).map(|(place, _)| place)),
        };
        let plans = places.rev().filter_map(|place| Some(&self.stored.get(place)?.plan));
        plans.filter(|plan| query.matches(plan)).take(query.limit).cloned().collect()
    }

    pub(super) fn prune(&mut self, before: Timestamp) {
        while let Some(&oldest) = self.ended.first().filter(|(created, _)| *created < before) {
            self.remove(oldest);
        }
    }

    fn remove(&mut self, place: Place) {
        self.ended.remove(&place);
        self.places.remove(&place.1);
        if let Some(Stored { plan, weight, .. }) = self.stored.remove(&place) {
            self.by_proposer.remove(&(plan.proposer, place));
            self.bytes -= weight;
        }
    }
}
