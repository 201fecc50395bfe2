//! Step 4: whether the scope allows a call.

use std::fmt;

use serde_json::{Number, Value};

use crate::arguments::recorded::Arguments;
use crate::data::capability::Capability;
use crate::data::declaration::{Declaration, Hook, Kind};
use crate::data::error::GateError;
use crate::data::record::Target;
use crate::data::scope::Scope;

/// Whether some call to `tool` could pass, so that it is worth showing to the model.
pub(crate) fn may_call(tool: &Declaration, scope: &Scope) -> bool {
    let reachable = tool.resources.iter().any(|template| scope.reaches(tool.kind, template.kind()));
    let limited = |(parameter, limit): &(smol_str::SmolStr, smol_str::SmolStr)| {
        !tool.requires_argument(parameter) || scope.limits(limit).all(|most| most.is_some())
    };
    tool.requires.iter().all(|capability| scope.has(capability))
        && (reachable || tool.resources.is_empty() || tool.has(Hook::Resource))
        && tool.limits.iter().all(limited)
        && (tool.kind != Kind::Destructive || tool.names_resources() || scope.may_destroy(None))
}

#[inline]
pub(crate) fn authorize(
    tool: &Declaration,
    scope: &Scope,
    targets: &[Target],
    arguments: &Arguments,
) -> Result<(), Box<GateError>> {
    if let Some(capability) = tool.requires.iter().find(|capability| !scope.has(capability)) {
        return Err(missing(tool, capability));
    }
    let destroys = tool.kind == Kind::Destructive;
    for Target { resource, changes, .. } in targets {
        let forbidden = match changes {
            false if !scope.may_read(resource) => "read",
            true if !scope.may_write(resource) => "change",
            true if destroys && !scope.may_destroy(Some(resource)) => "destroy",
            _ => continue,
        };
        return Err(out_of_scope(tool, format_args!("not {forbidden} {resource}")));
    }
    if destroys && !tool.names_resources() && !scope.may_destroy(None) {
        return Err(out_of_scope(tool, format_args!("destroy only certain resources, and it names none")));
    }
    if tool.limits.is_empty() { Ok(()) } else { Ok(within_limits(tool, scope, arguments)?) }
}

#[cold]
fn missing(tool: &Declaration, capability: &Capability) -> Box<GateError> {
    GateError::MissingCapability { action: tool.name.to_string(), capability: capability.clone() }.into()
}

#[cold]
fn out_of_scope(tool: &Declaration, may: fmt::Arguments<'_>) -> Box<GateError> {
    GateError::OutOfScope { tool: tool.name.to_string(), reason: format!("this user may {may}") }.into()
}

#[cold]
fn within_limits(tool: &Declaration, scope: &Scope, arguments: &Arguments) -> Result<(), GateError> {
    tool.limits.iter().try_for_each(|(parameter, limit)| {
        let (value, left_out) = (arguments.value(parameter), arguments.is_left_out(tool, parameter));
        match scope.limits(limit).find(|most| !left_out && !most.is_some_and(|most| at_most(&value, most))) {
            Some(most) => Err(GateError::OverLimit {
                field: parameter.to_string(),
                limit: limit.to_string(),
                most: most.cloned(),
            }),
            None => Ok(()),
        }
    })
}

/// Decimal types are written as strings, so those count too.
fn at_most(value: &Value, most: &Number) -> bool {
    let number = value.as_number().cloned().or_else(|| value.as_str()?.parse().ok());
    number.is_some_and(|number| match (number.as_i128(), most.as_i128()) {
        (Some(number), Some(most)) => number <= most,
        _ => number.as_f64().zip(most.as_f64()).is_some_and(|(number, most)| number <= most),
    })
}
