//! Step 3: which resources a call names.

use smallvec::SmallVec;

use crate::arguments::recorded::Arguments;
use crate::data::declaration::Declaration;
use crate::data::error::GateError;
use crate::data::record::Target;
use crate::data::resource::{Needs, Resource};
use crate::data::template::{Template, within_limit};

pub(crate) type Targets = SmallVec<[Target; 1]>;

const MAX_KEY_BYTES: usize = 4096;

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
) -> Result<(), GateError> {
    let invalid = |template: &Template, problem: String| GateError::InvalidArguments {
        tool: tool.name.to_string(),
        field: template.slots.first().map(|slot| slot.parameter.to_string()),
        problem,
    };
    for (templates, own) in [(&tool.resources, true), (&tool.reads, false)] {
        for template in templates {
            if let Some(resource) = template.fill_plain(|parameter| arguments.plain(parameter)) {
                targets.push(target(tool, resource, own, None));
                continue;
            }
            let values = arguments.only(template.slots.iter().map(|slot| slot.parameter.as_str()));
            let resources = template.expand(&values).map_err(|problem| invalid(template, problem))?;
            targets.extend(resources.into_iter().map(|resource| target(tool, resource, own, None)));
        }
    }
    match tool.resources.first() {
        Some(template) if tool.kind.writes() && !targets.iter().any(|target| target.changes) => {
            let names = template.slots.iter().map(|slot| format!("`{}`", slot.parameter));
            let problem = format!(
                "{} must name the {} to change",
                crate::data::text::list(names, "and"),
                template.kind()
            );
            Err(invalid(template, problem))
        }
        _ => Ok(()),
    }
}

/// Why `resource` cannot be a key, if it cannot.
pub(crate) fn check_key(resource: &Resource) -> Result<(), String> {
    match resource.as_str() {
        key if key.len() > MAX_KEY_BYTES => Err(format!("an id may have at most {MAX_KEY_BYTES} bytes")),
        key if key.is_empty() || key.starts_with('!') => Err("a resource must start with its type".into()),
        key if key.bytes().any(|byte| byte == 0) => Err("an id may not hold a NUL character".into()),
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
    if targets.len() < 2 {
        return;
    }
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
