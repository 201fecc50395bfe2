//! What an export's rows show of each resource. It shares no logic with the ledger that it checks.

use std::iter::successors;

use super::verdict::Lack;
use crate::data::Map;
use crate::data::id::Id;
use crate::data::record::Target;
use crate::data::resource::{Needs, Resource, Version};
use crate::data::row::{Row, Status};
use crate::data::seen::Extent;

/// How many facts are kept about a resource, and how many once a new one shows all of it.
const MANY: usize = 8192;
const FEW: usize = 16;

#[derive(Default)]
pub(super) struct Evidence {
    facts: Map<(Audience, Resource), Vec<Fact>>,
    /// The calls that emptied the model's context.
    cleared: Vec<Place>,
    /// The calls whose results were dropped from it, each with the calls that said so.
    dropped: Map<Id, Vec<Id>>,
    /// The caller of each nested call.
    callers: Map<Id, Id>,
    /// The first number of each series of ids. A series is one stretch between resumptions.
    starts: Map<Id, u64>,
}

/// Who was shown something.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Audience {
    Model,
    Body(Id),
    /// Another trace, on whose reads a plan's step or a retry may rest.
    Elsewhere,
}

#[derive(Clone, Copy)]
struct Place {
    line: usize,
    call: Id,
}

struct Fact {
    place: Place,
    turn: u64,
    what: What,
}

#[derive(Clone, Copy, PartialEq)]
enum What {
    Shown(Extent),
    /// A read failed because it was not there.
    Absent,
    Created,
    Written,
    Forgotten,
}

impl Evidence {
    /// Takes note of where `row` stands, before it is judged.
    pub(super) fn meet(&mut self, row: &Row) {
        let (series, number) = row.id.split();
        self.starts.entry(series).or_insert(number);
        // A caller's id is the lower, which also keeps a forged chain of callers from looping.
        if let Some(caller) = row.within.filter(|caller| *caller < row.id) {
            self.callers.insert(row.id, caller);
        }
    }

    /// Takes what `row` showed and did, for the rows after it.
    pub(super) fn learn(&mut self, line: usize, row: &Row, own: bool) {
        let audience =
            if own { row.within.map_or(Audience::Model, Audience::Body) } else { Audience::Elsewhere };
        let unseen =
            if own && row.targets.iter().any(was_absent) { self.unseen_kinds(row) } else { Vec::new() };
        let mut add = |resource: &Resource, what| self.add(audience, resource, line, row, what);
        if row.status == Status::Succeeded {
            for target in row.targets.iter().filter(|target| target.changes) {
                let made = was_absent(target) && !unseen.contains(&target.resource.kind());
                add(&target.resource, if made { What::Created } else { What::Written });
            }
        }
        // No model sees what a plan's step returns.
        let Some(end) = row.end.as_ref().filter(|_| row.step.is_none()) else { return };
        for shown in &end.shown {
            match (row.status, end.status) {
                (Status::Succeeded, Status::Succeeded) => add(&shown.resource, What::Shown(shown.extent)),
                (Status::Failed, Status::Failed) => add(&shown.resource, What::Absent),
                _ => {}
            }
        }
    }

    /// What a write creates may be, under a new name, a resource of these types that was not seen whole.
    fn unseen_kinds<'r>(&self, row: &'r Row) -> Vec<&'r str> {
        let lacking = |target: &&Target| {
            !was_absent(target)
                && self.lack(row, &Target { needs: Needs::Full, ..Target::clone(target) }).is_some()
        };
        let mut kinds: Vec<_> =
            row.targets.iter().filter(lacking).map(|target| target.resource.kind()).collect();
        kinds.dedup();
        kinds
    }

    pub(super) fn forget(&mut self, line: usize, row: &Row, forget: Forget) {
        if let Some(resource) = &forget.resource {
            self.add(
                row.within.map_or(Audience::Model, Audience::Body),
                resource,
                line,
                row,
                What::Forgotten,
            );
        }
        for call in forget.calls {
            self.dropped.entry(call).or_default().push(row.id);
        }
        if forget.all && row.within.is_none() {
            self.cleared.push(Place { line, call: row.id });
        }
    }

    fn add(&mut self, audience: Audience, resource: &Resource, line: usize, row: &Row, what: What) {
        let facts = self.facts.entry((audience, resource.clone())).or_default();
        let repeats = |last: &Fact| last.what == what && last.place.call.split().0 == row.id.split().0;
        if what == What::Written && facts.last().is_some_and(repeats) {
            return;
        }
        // The first fact stays, for a trace that is resumed from an old snapshot.
        let limit = if what == What::Shown(Extent::Full) { FEW } else { MANY };
        if facts.len() >= limit {
            let from = usize::from(facts.iter().all(|fact| fact.what != What::Forgotten));
            facts.drain(from..facts.len() - limit / 2);
        }
        facts.push(Fact { place: Place { line, call: row.id }, turn: row.turn, what });
    }

    /// What the write `row` lacked of `target`, if anything.
    pub(super) fn lack(&self, row: &Row, target: &Target) -> Option<Lack> {
        let bodies = successors(row.within, |call| self.callers.get(call).copied()).map(Audience::Body);
        let elsewhere = (row.step.is_some() || row.key != row.id).then_some(Audience::Elsewhere);
        let mut lack = Lack::NotRead;
        for audience in bodies.chain([Audience::Model]).chain(elsewhere) {
            match self.lack_of(audience, row, target)? {
                Lack::NotRead => {}
                found => lack = found,
            }
        }
        Some(lack)
    }

    fn lack_of(&self, audience: Audience, row: &Row, target: &Target) -> Option<Lack> {
        // A snapshot can be resumed twice, and neither heir knows what the other went on to do.
        let (series, _) = row.id.split();
        let start = self.starts.get(&series).copied().unwrap_or_default();
        let precedes = |call: Id| match call.split() {
            _ if audience == Audience::Elsewhere => true,
            (same, _) if same == series => call < row.id,
            (_, number) => number < start,
        };
        let cleared = self.cleared.iter().rfind(|place| audience == Audience::Model && precedes(place.call));
        let facts = self.facts.get(&(audience, target.resource.clone())).into_iter().flatten().rev();
        let facts = facts
            .take_while(|fact| cleared.is_none_or(|cleared| cleared.line < fact.place.line))
            .filter(|fact| precedes(fact.place.call))
            .take_while(|fact| fact.what != What::Forgotten);

        let (mut lack, mut pages) = (Lack::NotRead, Vec::new());
        for fact in facts {
            let dropped =
                self.dropped.get(&fact.place.call).is_some_and(|by| by.iter().any(|by| precedes(*by)));
            let too_late = audience == Audience::Model && fact.turn >= row.turn;
            match fact.what {
                // A write may move the pages, so those on either side of it do not add up.
                What::Written if covers(&mut pages) => return None,
                What::Written => pages.clear(),
                _ if dropped => {}
                What::Created => return None,
                What::Forgotten | What::Shown(Extent::Nothing) => {}
                _ if too_late => lack = Lack::ReadInSameTurn,
                _ if was_absent(target) => return None,
                What::Absent => {}
                What::Shown(extent) if extent == Extent::Full || target.needs == Needs::Part => return None,
                What::Shown(extent) => {
                    lack = Lack::PartialRead;
                    if let Extent::Page { start, end, total, lines } = extent {
                        pages.push(((total, lines), start, end));
                    }
                }
            }
        }
        (!covers(&mut pages)).then_some(lack)
    }
}

/// The arguments of a `(forget)` row.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Forget {
    resource: Option<Resource>,
    calls: Vec<Id>,
    all: bool,
}

/// Nothing else in a record can say that a resource did not exist, so here the row is believed.
pub(super) fn was_absent(target: &Target) -> bool {
    target.ground.as_ref().is_some_and(|ground| ground.version == Some(Version::Absent))
}

/// Whether the pages that share some size leave no gap in it.
fn covers(pages: &mut [((u64, bool), u64, u64)]) -> bool {
    pages.sort_unstable();
    pages.chunk_by(|a, b| a.0 == b.0).any(|pages| {
        let reach = |reached: u64, &(_, start, end): &(_, u64, u64)| match start <= reached {
            true => reached.max(end),
            false => reached,
        };
        pages.iter().fold(0, reach) >= pages[0].0.0
    })
}
