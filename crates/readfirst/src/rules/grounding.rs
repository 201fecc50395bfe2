//! Step 7: whether the model has seen what a write rests on.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use smallvec::SmallVec;

use crate::arguments::recorded::Arguments;
use crate::arguments::secrets::MASK;
use crate::data::declaration::Declaration;
use crate::data::error::{GateError, NextStep};
use crate::data::needles::{Needles, is_token};
use crate::data::record::{Ground, Source, Target};
use crate::data::resource::{Needs, Resource, Version};
use crate::data::text::{at_path, clip, scalars};
use crate::data::time::Seq;
use crate::ledger::Knowledge;
use crate::ledger::history::EarlierCall;

/// What stands between a write and one resource, the most fundamental first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    Unread,
    Forgotten,
    SameTurn,
    Stale,
    Partial(String),
}

/// Sets the target's ground, and says what is still lacking.
///
/// `now` is the resource's version if its type gives one, and `clock` a reading from before that
/// was asked. Whether the store has a later write than the ground is the store's to say.
#[inline]
pub(crate) fn ground(
    target: &mut Target,
    known: Knowledge<'_>,
    now: Option<&Version>,
    clock: Seq,
) -> Option<Gap> {
    let view = known.view.filter(|view| !view.is_forgotten());
    let current = view.filter(|view| !view.is_outdated(now));
    target.ground = current.map(|view| view.ground());
    let gap = match (target.needs, view, current) {
        (Needs::Nothing, ..) | (Needs::Part, _, Some(_)) => return None,
        (_, _, Some(view)) => Gap::Partial(view.missing()?),
        (_, Some(_), None) => Gap::Stale,
        (Needs::FullOrAbsent, None, _) if now == Some(&Version::Absent) => {
            target.ground = Some(Ground {
                source: Source::Absence,
                calls: SmallVec::new(),
                at: clock,
                version: Some(Version::Absent),
            });
            return None;
        }
        _ if known.view.is_some() => Gap::Forgotten,
        _ => Gap::Unread,
    };
    Some(if known.pending { Gap::SameTurn } else { gap })
}

/// The refusal for the most fundamental of `gaps`, naming every resource that shares it.
#[cold]
pub(crate) fn refusal(gaps: &[(Resource, Gap)]) -> Option<Box<GateError>> {
    let (resource, worst) = gaps.iter().min_by_key(|(_, gap)| gap)?;
    let resources =
        gaps.iter().filter(|(_, gap)| gap == worst).map(|(resource, _)| resource.clone()).collect();
    let next = NextStep::default();
    Some(Box::new(match worst {
        Gap::Unread | Gap::Forgotten => {
            GateError::NotRead { resources, forgotten: *worst == Gap::Forgotten, next }
        }
        Gap::SameTurn => GateError::ReadInSameTurn { resources },
        Gap::Stale => GateError::StaleRead { resources, next },
        Gap::Partial(missing) => {
            GateError::PartialRead { resource: resource.clone(), missing: missing.clone(), next }
        }
    }))
}

pub(crate) fn preconditions(tool: &Declaration, succeeded: impl Fn(&str) -> bool) -> Result<(), GateError> {
    match tool.preconditions.iter().find(|needed| !succeeded(needed)) {
        Some(needed) => {
            Err(GateError::PreconditionNotMet { tool: tool.name.to_string(), needed: needed.to_string() })
        }
        None => Ok(()),
    }
}

/// `sources` hands over each call whose result the model has seen, for as long as it is asked for more.
pub(crate) fn citations(
    tool: &Declaration,
    arguments: &Arguments,
    sources: impl FnOnce(&mut dyn FnMut(&EarlierCall) -> ControlFlow<()>),
) -> Result<(), GateError> {
    let (mut cited, mut known) = (Vec::new(), HashSet::new());
    for path in &tool.cited {
        let Some((parameter, fields)) = path.split_first() else { continue };
        let argument = arguments.value(parameter);
        let (mut values, mut tokens) = (Vec::new(), Vec::new());
        at_path(&argument, fields, &mut values);
        values.into_iter().for_each(|value| scalars(value, &mut tokens));
        let new = tokens
            .into_iter()
            .map(Cow::into_owned)
            .filter(|token| !token.is_empty() && known.insert(token.clone()));
        cited.extend(new.map(|token| (path, token)));
    }
    let mut uncited: BTreeSet<_> = (0..cited.len()).collect();
    if !cited.is_empty()
        && let Some(needles) = Needles::new(cited.iter().map(|(_, token)| token.clone()).collect())
    {
        sources(&mut |call| {
            call.texts(&mut |text| {
                for (index, _) in needles.find(text).filter(|(_, span)| is_token(text, span)) {
                    uncited.remove(&index);
                }
            });
            if uncited.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }
    let Some((path, token)) = uncited.first().map(|index| &cited[*index]) else { return Ok(()) };
    let value = if tool.redacts(&path[0]) { MASK.into() } else { clip(token, 200).into_owned() };
    Err(GateError::NotCited { field: path.join("."), value })
}
