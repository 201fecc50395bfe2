//! What `build()` refuses: declarations that are unsafe, contradictory, or can never pass.

use smol_str::SmolStr;

use super::remedy::may_show;
use crate::arguments::schema::has_path;
use crate::data::declaration::{Declaration, Hook, Kind};
use crate::data::resource::Needs;

/// What is wrong with one tool, whatever gate it is put in.
pub(crate) fn faults(tool: &Declaration, strict: bool) -> Vec<String> {
    let mut faults = Vec::new();
    let mut refuse = |wrong: bool, fault: &str| faults.extend(wrong.then(|| fault.to_owned()));
    refuse(
        !is_portable(&tool.name),
        "a name has 1 to 64 letters, digits, `_` or `-`, and starts with a letter or `_`",
    );
    refuse(tool.schema["type"] != "object", "its parameters must be a JSON Schema of type \"object\"");
    if tool.kind.writes() {
        let needs_nothing = tool.needs() == Needs::Nothing;
        refuse(tool.requires.is_empty(), "a write must name the capability that it `requires`");
        refuse(
            !tool.names_resources() && !needs_nothing,
            "a write must name its `resource`, or declare that it `needs` nothing",
        );
        refuse(
            tool.kind == Kind::Destructive && tool.reversible == Some(true),
            "a destructive tool cannot be `reversible`",
        );
        refuse(
            strict && tool.kind == Kind::Write && tool.reversible.is_none(),
            "this gate is strict, so say whether it is `reversible`",
        );
        refuse(
            tool.external && !tool.has(Hook::OnError),
            "an `external` tool needs `on_error`, to say which errors mean that nothing happened",
        );
        refuse(tool.repeatable && !tool.external, "only an `external` tool can be `repeatable`");
    } else {
        let write_keys = [
            ("requires", !tool.requires.is_empty()),
            ("side_effects", !tool.side_effects.is_empty()),
            ("reads", !tool.reads.is_empty() || tool.has(Hook::Reads)),
            ("needs", tool.needs.is_some()),
            ("reversible", tool.reversible.is_some()),
            ("external", tool.external),
            ("idempotent", tool.idempotent),
            ("repeatable", tool.repeatable),
            ("approver", tool.approver.is_some()),
            ("confirm", tool.has(Hook::Confirm)),
            ("preview", tool.has(Hook::Preview)),
            ("reconcile", tool.has(Hook::Reconcile)),
            ("on_error", tool.has(Hook::OnError)),
        ];
        for (key, given) in write_keys {
            refuse(given, &format!("a read cannot have `{key}`; if it changes anything, declare it a write"));
        }
    }
    refuse(tool.timeout.is_some_and(|timeout| timeout.is_zero()), "its `timeout` must be more than zero");

    let mut paths: Vec<Vec<SmolStr>> = tool.cited.clone();
    paths.extend(
        tool.redacted
            .iter()
            .chain(tool.limits.iter().map(|(parameter, _)| parameter))
            .map(|name| vec![name.clone()]),
    );
    for slot in tool.resources.iter().chain(&tool.reads).flat_map(|template| &template.slots) {
        refuse(
            tool.redacts(&slot.parameter),
            &format!("`{}` is redacted, so it cannot be part of a resource", slot.parameter),
        );
        paths.push(std::iter::once(&slot.parameter).chain(&slot.path).cloned().collect());
    }
    for path in paths {
        refuse(
            !has_path(&tool.schema, &tool.schema, &path, 32),
            &format!("its arguments have no `{}`", path.join(".")),
        );
    }
    faults
}

fn is_portable(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

/// The resource types that `tool` must have seen and that nothing can show.
///
/// The host shows the types that it `observes`. Creating needs no read where the type is `versioned`.
pub(crate) fn unreadable<'t>(
    tool: &'t Declaration,
    all: &[&Declaration],
    observes: impl Fn(&str) -> bool,
    versioned: impl Fn(&str) -> bool,
) -> Vec<&'t str> {
    let creates = |tool: &Declaration, kind: &str| {
        tool.needs() == Needs::FullOrAbsent
            && versioned(kind)
            && tool.resources.iter().any(|template| template.kind() == kind)
    };
    let own = tool.resources.iter().filter(|_| tool.kind.writes() && tool.needs() != Needs::Nothing);
    let shown =
        |kind: &str| observes(kind) || all.iter().any(|other| may_show(other, kind) || creates(other, kind));
    own.chain(&tool.reads).map(|template| template.kind()).filter(|kind| !shown(kind)).collect()
}

/// Whether `tool` must, by way of its preconditions, follow itself.
pub(crate) fn follows_itself<'t>(
    tool: &'t Declaration,
    find: impl Fn(&str) -> Option<&'t Declaration>,
) -> bool {
    let mut needed: Vec<&SmolStr> = tool.preconditions.iter().collect();
    let mut next = 0;
    while let Some(name) = needed.get(next).copied() {
        let more = find(name).into_iter().flat_map(|earlier| &earlier.preconditions);
        needed.extend(more.filter(|name| !needed.contains(name)).collect::<Vec<_>>());
        next += 1;
    }
    needed.contains(&&tool.name)
}
