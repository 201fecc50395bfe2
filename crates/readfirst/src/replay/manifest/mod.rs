//! Tools declared in TOML, for replay without Rust.

mod schema;
mod sees;

use std::ops::Range;

use serde_json::{Value, json};
use toml::Spanned;

use self::schema::{Declared, Failed, File};
use self::sees::Finder;
use super::{InputError, Replay, as_value, reads_as_failure};
use crate::data::scope::Scope;
use crate::gate::Gate;
use crate::gate::tool::Tool;
use crate::provider::{RecordedResult, is_raised};
use crate::store::Memory;

/// Every write requires it and the scope holds it: a manifest says nothing of authority.
const CAPABILITY: &str = "replay";

impl Replay {
    /// Replays by the tools that a TOML manifest declares. Needs the `manifest` feature.
    ///
    /// ```
    /// let replay = readfirst::replay::Replay::from_manifest(r#"
    ///     [tools.search_orders]
    ///     kind = "read"
    ///     sees = { type = "order", path = "orders.id" }
    ///
    ///     [tools.cancel_order]
    ///     kind = "write"
    ///     resource = "order:{id}"
    /// "#)?;
    /// # Ok::<(), readfirst::replay::InputError>(())
    /// ```
    ///
    /// # Errors
    /// With the first mistake in it, and its line.
    pub fn from_manifest(text: &str) -> Result<Self, InputError> {
        let line =
            |span: Range<usize>| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1;
        let file: File = toml::from_str(text)
            .map_err(|error| InputError::new(error.span().map_or(1, line), error.message()))?;
        if file.tools.is_empty() {
            return Err(InputError::new(1, "it declares no tool; add a table such as `[tools.get_order]`"));
        }
        let tools = file.tools.iter().map(|(name, declared)| tool(name.get_ref(), declared));
        let gate = Gate::builder(Memory::new()).tools(tools).build().map_err(|error| {
            let place = |fault: &String| {
                let names = |name: &&Spanned<String>| fault.starts_with(&format!("{}: ", name.get_ref()));
                InputError::new(file.tools.keys().find(names).map_or(1, |name| line(name.span())), fault)
            };
            error.faults().first().map_or_else(|| InputError::new(1, &error), place)
        })?;
        let results = move |tool: &str, result: &RecordedResult| {
            let declared = file.tools.get(tool)?;
            returned(declared.failed.as_ref().or(file.failed.as_ref()), &declared.sees.0, result)
        };
        Ok(gate.replay(Scope::new(CAPABILITY).grant(CAPABILITY)).results(results))
    }
}

/// A `sees` hook is not given the text that patterns need, so the ids travel beside the value.
fn returned(failed: Option<&Failed>, finders: &[Finder], result: &RecordedResult) -> Option<Value> {
    let (text, json) = (&result.text, as_value(&result.text));
    let flagged = |path: &schema::Path| path.values(&json).into_iter().any(is_raised);
    let failed = failed.map_or_else(
        || reads_as_failure(text),
        |Failed { pattern, path }| {
            pattern.as_ref().is_some_and(|pattern| pattern.0.is_match(text))
                || path.as_ref().is_some_and(flagged)
        },
    );
    let ids = || finders.iter().map(|finder| finder.ids(text, &json)).collect::<Vec<_>>();
    (!failed && !result.is_error).then(|| json!([json, ids()]))
}

fn tool(name: &str, declared: &Declared) -> Tool {
    let mut tool = Tool::builder(name, declared.kind).repeatable(declared.repeatable);
    tool = declared.resource.0.iter().fold(tool, |tool, template| tool.resource(&template.text));
    tool = declared.reads.0.iter().fold(tool, |tool, template| tool.reads(&template.text));
    tool = declared.cited.0.iter().fold(tool, |tool, path| tool.cited(&path.0.join(".")));
    tool = declared.preconditions.0.iter().fold(tool, |tool, name| tool.precondition(name));
    if declared.kind.writes() {
        tool = tool.requires(CAPABILITY);
    }
    if let Some(needs) = declared.needs {
        tool = tool.needs(needs);
    }
    if declared.external {
        tool = tool.external(true).on_error(|_| None);
    }
    if !declared.sees.0.is_empty() || declared.partial {
        let (finders, partial): (Vec<Finder>, _) = (declared.sees.0.clone(), declared.partial);
        tool = tool.sees(move |arguments, result, seen| {
            for (index, finder) in finders.iter().enumerate() {
                for resource in finder.resources(arguments, &result[1][index]) {
                    let sighting = seen.record(resource);
                    if partial {
                        sighting.part();
                    }
                }
            }
            if partial {
                seen.own().part();
            }
        });
    }
    tool.handler(async |_| Err("a tool in a manifest has no body".into()))
}
