//! What one job sends to the `write` function, and what comes back.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use readfirst::audit::{Record, Row};
use readfirst::store::{Applied, Seq, Standing};
use readfirst::{Id, Resource};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::encode;
use crate::error::Fault;

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum Step<'a> {
    Begin {
        #[serde(flatten)]
        check: Check,
        #[serde(flatten)]
        row: Columns<'a>,
    },
    Probe(Check),
    Log {
        claims: [Id; 0],
        #[serde(flatten)]
        row: Columns<'a>,
    },
    /// Saves the change if the row is still at its revision. Otherwise, or with no change, fetches the row.
    Amend {
        id: Id,
        #[serde(flatten)]
        change: Option<Change>,
    },
}

/// What must hold for a write to begin.
#[derive(Serialize)]
pub(crate) struct Check {
    claims: Vec<Id>,
    /// For each claim, the latest write that leaves it fresh, if the write rests on it.
    seen: Vec<Option<i64>>,
    passes: Vec<Id>,
}

#[derive(Serialize)]
pub(crate) struct Columns<'a> {
    id: Id,
    started: i64,
    tenant: Cow<'a, str>,
    actor: Cow<'a, str>,
    trace: Id,
    plan: Option<Id>,
    tool: Cow<'a, str>,
    writes: bool,
    resources: Vec<Cow<'a, str>>,
    arguments: Box<RawValue>,
    #[serde(flatten)]
    state: State,
}

/// The columns that change.
#[derive(Serialize)]
struct State {
    ended: Option<i64>,
    status: &'static str,
    code: Option<String>,
    result: Option<String>,
    entry: String,
}

#[derive(Serialize)]
pub(crate) struct Change {
    revision: i32,
    freed: Vec<Id>,
    wrote: Option<HashSet<Id>>,
    #[serde(flatten)]
    state: State,
}

fn keys<'a>(record: &Record, names: impl Iterator<Item = &'a Resource>) -> impl Iterator<Item = Id> {
    names.map(|name| encode::key(&record.origin.tenant, name.as_str()))
}

pub(crate) fn claims(record: &Record) -> Vec<Id> {
    keys(record, record.claims()).collect()
}

impl Check {
    pub(crate) fn new(record: &Record, passes: &[Id]) -> Self {
        // What it rests on is what would be stale if everything had been written.
        let rests_on: HashSet<_> = match Standing::of(record, Seq(0), |_| Seq(u64::MAX)) {
            Standing::Stale(resources) => resources.into_iter().collect(),
            _ => HashSet::new(),
        };
        let dates = record.targets.iter().map(|target| {
            let ground = target.ground.as_ref().filter(|_| rests_on.contains(&target.resource));
            ground.map(|ground| encode::bigint(ground.at.0))
        });
        let seen = record.once.iter().map(|_| None).chain(dates).collect();
        Self { claims: claims(record), seen, passes: passes.to_vec() }
    }
}

impl<'a> Columns<'a> {
    pub(crate) fn new(record: &'a Record, row: &Row) -> Result<Self, Fault> {
        // Parsed and written again, since `jsonb` refuses some things that JSON allows.
        let arguments: Value = serde_json::from_str(&record.arguments).unwrap_or_default();
        Ok(Self {
            id: record.id,
            started: encode::bigint(record.started.as_micros()),
            tenant: encode::text(&record.origin.tenant),
            actor: encode::text(&record.origin.actor),
            trace: record.origin.trace,
            plan: record.origin.plan.as_ref().map(|plan| plan.id),
            tool: encode::text(&record.tool),
            writes: record.kind.writes(),
            resources: record.resources().map(|resource| encode::text(resource.as_str())).collect(),
            arguments: RawValue::from_string(encode::json(&arguments)?)?,
            state: State::new(row)?,
        })
    }
}

impl State {
    fn new(row: &Row) -> Result<Self, Fault> {
        let end = row.end.as_ref();
        let result = row.result().or_else(|| end.map(|end| end.text.clone()));
        Ok(Self {
            ended: end.map(|end| encode::bigint(end.at.as_micros())),
            status: row.status.as_str(),
            code: end.and_then(|end| end.code.as_deref()).map(|code| encode::text(code).into()),
            result: result.map(|result| encode::text(&result).into()),
            entry: encode::json(row)?,
        })
    }
}

impl Change {
    /// The change that made `row` of the row at `revision`.
    pub(crate) fn new(row: &Row, revision: i32, applied: Applied) -> Result<Self, Fault> {
        let kept: HashSet<_> = row.holds().collect();
        Ok(Self {
            revision,
            freed: keys(row, row.claims().filter(|name| !kept.contains(name))).collect(),
            wrote: (applied == Applied::Wrote).then(|| keys(row, row.changed()).collect()),
            state: State::new(row)?,
        })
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
