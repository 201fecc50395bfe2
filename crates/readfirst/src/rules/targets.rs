//! Step 3: which resources a call names.

use smallvec::SmallVec;

use crate::arguments::recorded::Arguments;
use crate::data::declaration::Declaration;
use crate::data::error::GateError;
use crate::data::record::Target;
use crate::data::resource::{Needs, Resource};
use crate::data::template::{Template, within_key_limit, within_limit};
use crate::data::text::list;

pub(crate) type Targets = SmallVec<[Target; 1]>;

/// A target of `tool`, from its `resource` key if `own`, and otherwise from `reads`.
pub(crate) fn target(tool: &Declaration, resource: Resource, own: bool, needs: Option<Needs>) -> Target {
    let needs = match (tool.kind.writes(), own) {
        (false, _) => Needs::Nothing,
        (true, true) => needs.unwrap_or(tool.needs()),
        (true, false) => needs.unwrap_or_default(),
    };
    Target { resource, changes: own && tool.kind.writes(), needs, ground: None }
}

pub(crate) fn from_templates(
    tool: &Declaration,
    arguments: &Arguments,
    targets: &mut Targets,
) -> Result<(), Box<GateError>> {
    for (index, template) in tool.resources.iter().chain(&tool.reads).enumerate() {
        let own = index < tool.resources.len();
        match template.fill_plain(|parameter| arguments.plain(parameter)) {
            Some(resource) => targets.push(target(tool, resource, own, None)),
            None => expand(tool, template, own, arguments, targets)?,
        }
    }
    match tool.resources.first() {
        Some(template) if tool.kind.writes() && !targets.iter().any(|target| target.changes) => {
            Err(names_nothing(tool, template))
        }
        _ => Ok(()),
    }
}

#[cold]
fn expand(
    tool: &Declaration,
    template: &Template,
    own: bool,
    arguments: &Arguments,
    targets: &mut Targets,
) -> Result<(), Box<GateError>> {
    let values = arguments.only(template.slots.iter().map(|slot| slot.parameter.as_str()));
    let resources = template.expand(&values).map_err(|problem| invalid(tool, template, problem))?;
    targets.extend(resources.into_iter().map(|resource| target(tool, resource, own, None)));
    Ok(())
}

#[cold]
fn names_nothing(tool: &Declaration, template: &Template) -> Box<GateError> {
    let names = list(template.slots.iter().map(|slot| format!("`{}`", slot.parameter)), "and");
    invalid(tool, template, format!("{names} must name the {} to change", template.kind()))
}

fn invalid(tool: &Declaration, template: &Template, problem: String) -> Box<GateError> {
    let field = template.slots.first().map(|slot| slot.parameter.to_string());
    GateError::InvalidArguments { tool: tool.name.to_string(), field, problem }.into()
}

/// Why `resource` cannot be a key, if it cannot.
pub(crate) fn check_key(resource: &Resource) -> Result<(), String> {
    within_key_limit(resource.as_str().len())?;
    match resource.as_str() {
        key if key.is_empty() || key.starts_with('!') => Err("a resource must start with its type".into()),
        key if key.as_bytes().contains(&0) => Err("an id may not hold a NUL character".into()),
        _ => Ok(()),
    }
}

pub(crate) fn check(tool: &Declaration, targets: &Targets) -> Result<(), String> {
    within_limit(targets.len())?;
    if tool.kind.writes() && tool.names_resources() && !targets.iter().any(|target| target.changes) {
        return Err("its arguments name nothing to change".into());
    }
    targets.iter().try_for_each(|target| check_key(&target.resource))
}

/// Sorts the targets and names each resource once, with the most that any mention needs.
pub(crate) fn merge(targets: &mut Targets) {
    let strictness = |needs| {
        [Needs::Nothing, Needs::Part, Needs::FullOrAbsent, Needs::Full].iter().position(|n| *n == needs)
    };
    targets.sort_by(|a, b| a.resource.cmp(&b.resource));
    targets.dedup_by(|other, kept| {
        let same = other.resource == kept.resource;
        if same {
            kept.changes |= other.changes;
            kept.needs = std::cmp::max_by_key(kept.needs, other.needs, |needs| strictness(*needs));
        }
        same
    });
}
