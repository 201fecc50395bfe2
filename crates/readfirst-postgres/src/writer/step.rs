//! What one job sends to the `write` function, and what comes back.

use std::collections::{HashMap, HashSet};

use readfirst::audit::{Record, Row};
use readfirst::store::{Applied, Seq, Standing};
use readfirst::{Id, Resource};
use serde_json::Value;

use super::tuple::{Field, Uuid, fields};
use crate::encode;
use crate::error::Fault;

/// The fields after `place`, for each of the schema's types that the step is sent as.
#[derive(Default)]
pub(super) struct Step {
    pub(super) probe: Option<Vec<Field>>,
    pub(super) addition: Option<Vec<Field>>,
    pub(super) amendment: Option<Vec<Field>>,
    /// About how long it is.
    pub(super) bytes: usize,
}

fn keys<'a>(record: &Record, names: impl Iterator<Item = &'a Resource>) -> impl Iterator<Item = Uuid> {
    names.map(|name| Uuid(encode::key(&record.origin.tenant, name.as_str())))
}

pub(super) fn claims(record: &Record) -> Vec<Uuid> {
    keys(record, record.claims()).collect()
}

fn text(text: &str) -> String {
    encode::text(text).into_owned()
}

impl Step {
    /// Asks whether a write may begin.
    pub(super) fn probe(record: &Record, claims: &[Uuid], passes: &[Id]) -> Self {
        // What it rests on is what would be stale if everything had been written.
        let rests_on: HashSet<_> = match Standing::of(record, Seq(0), |_| Seq(u64::MAX)) {
            Standing::Stale(resources) => resources.into_iter().collect(),
            _ => HashSet::new(),
        };
        let dates = record.targets.iter().map(|target| {
            let ground = target.ground.as_ref().filter(|_| rests_on.contains(&target.resource));
            ground.map(|ground| encode::bigint(ground.at.0))
        });
        // For each claim, the latest write that leaves it fresh, if the write rests on it.
        let seen: Vec<_> = record.once.iter().map(|_| None).chain(dates).collect();
        let passes: Vec<_> = passes.iter().copied().map(Uuid).collect();
        Self {
            probe: Some(fields![claims.to_vec(), seen, passes]),
            bytes: 32 * claims.len(),
            ..Self::default()
        }
    }

    /// Also adds `row`, holding `claims`. After a probe it begins a write, if the way is clear.
    pub(super) fn adding(mut self, row: &Row, claims: &[Uuid]) -> Result<Self, Fault> {
        // Parsed and written again, since `jsonb` refuses some things that JSON allows.
        let arguments: Value = serde_json::from_str(&row.arguments).unwrap_or_default();
        let mut addition = fields![
            self.probe.is_some(),
            Uuid(row.id),
            encode::time(row.started),
            text(&row.origin.tenant),
            text(&row.origin.actor),
            Uuid(row.origin.trace),
            row.origin.plan.as_ref().map(|plan| Uuid(plan.id)),
            text(&row.tool),
            row.kind.writes(),
            row.resources().map(|resource| text(resource.as_str())).collect::<Vec<_>>(),
            encode::json(&arguments)?,
            claims.to_vec(),
        ];
        addition.extend(self.state(row)?);
        Ok(Self { addition: Some(addition), ..self })
    }

    /// Saves `row` if the stored one is still at `revision`. Otherwise, or if nothing was
    /// applied, fetches that.
    pub(super) fn amend(row: &Row, revision: i32, applied: Applied) -> Result<Self, Fault> {
        let (mut step, kept) = (Self::default(), row.holds().collect::<HashSet<_>>());
        let freed: Vec<_> = keys(row, row.claims().filter(|name| !kept.contains(name))).collect();
        let changed = || Vec::from_iter(keys(row, row.changed()).collect::<HashSet<_>>());
        let mut amendment = fields![
            Uuid(row.id),
            (applied != Applied::Ignored).then_some(revision),
            freed,
            (applied == Applied::Wrote).then(changed),
        ];
        amendment.extend(step.state(row)?);
        Ok(Self { amendment: Some(amendment), ..step })
    }

    /// The columns that change.
    fn state(&mut self, row: &Row) -> Result<Vec<Field>, Fault> {
        let (end, entry) = (row.end.as_ref(), encode::json(row)?);
        self.bytes += 2 * entry.len();
        Ok(fields![
            end.map(|end| encode::time(end.at)),
            row.status.as_str(),
            end.and_then(|end| end.code.as_deref()).map(text),
            row.result().as_deref().or(end.map(|end| &*end.text)).map(text),
            entry,
        ])
    }
}

/// A row as it is stored, and how often it has changed.
#[derive(Debug)]
pub(crate) struct Stored {
    pub(crate) row: Row,
    pub(crate) revision: i32,
}

impl Stored {
    pub(crate) fn read(columns: &tokio_postgres::Row) -> Result<Option<Self>, Fault> {
        let Some(entry) = columns.try_get("entry")? else { return Ok(None) };
        Ok(Some(Self { row: encode::from_json(entry)?, revision: columns.try_get("revision")? }))
    }
}

/// The answer to one step.
pub(crate) enum Outcome {
    /// It was carried out, unless it is a write that is `stale`. `written` has each claim's last write.
    Done {
        clock: Seq,
        written: Vec<i64>,
        stale: bool,
    },
    /// Another row has its id.
    Exists,
    Held(Box<Row>),
    /// It is held by a row whose lease has run out.
    Expired(Stored),
    /// The row was not at the expected revision, if there is a row.
    Changed(Option<Stored>),
}

impl Outcome {
    pub(crate) fn read(answer: &tokio_postgres::Row) -> Result<Self, Fault> {
        Ok(match (answer.try_get("outcome")?, Stored::read(answer)?) {
            (outcome @ ("done" | "stale"), _) => Self::Done {
                stale: outcome == "stale",
                clock: encode::seq(answer.try_get("clock")?),
                written: answer.try_get::<_, Option<_>>("written")?.unwrap_or_default(),
            },
            ("exists", _) => Self::Exists,
            ("held", Some(stored)) => Self::Held(Box::new(stored.row)),
            ("expired", Some(stored)) => Self::Expired(stored),
            ("changed", stored) => Self::Changed(stored),
            (other, _) => return Err(Fault::damaged(format_args!("the outcome {other:?}"))),
        })
    }
}

pub(crate) fn standing(record: &Record, clock: Seq, written: &[i64], stale: bool) -> Result<Standing, Fault> {
    let written: HashMap<_, _> = record.claims().zip(written.iter().copied().map(encode::seq)).collect();
    let standing = Standing::of(record, clock, |resource| written.get(resource).copied().unwrap_or_default());
    if matches!(standing, Standing::Stale(_)) != stale {
        return Err(Fault::refused("a write names one resource twice, on different grounds"));
    }
    Ok(standing)
}
