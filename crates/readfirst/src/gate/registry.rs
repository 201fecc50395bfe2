use std::any::TypeId;

use smol_str::SmolStr;

use super::state::Wanted;
use super::tool::{Runner, Tool};
use super::types::Types;
use crate::arguments::schema;
use crate::data::Map;
use crate::data::declaration::{Declaration, Hook, Mode, ToolSpec};

/// The tools of a gate, with everything about them that can be worked out once.
pub(crate) struct Registry {
    pub(crate) tools: Vec<Registered>,
    by_name: Map<SmolStr, usize>,
    by_function: Map<TypeId, usize>,
    /// Whether any tool looks at earlier results.
    pub(crate) keeps_results: bool,
}

pub(crate) struct Registered {
    pub(crate) declaration: Declaration,
    pub(crate) spec: ToolSpec,
    pub(crate) runner: Runner,
    pub(crate) states: Vec<Wanted>,
    pub(crate) mode: Mode,
    pub(crate) open_schema: bool,
    pub(crate) is_precondition: bool,
}

impl Registry {
    pub(super) fn new(tools: impl Iterator<Item = (Tool, Mode)>, types: &Types) -> Self {
        let mut tools: Vec<_> = tools.map(|(tool, mode)| Registered::new(tool, mode, types)).collect();
        let by_name: Map<_, _> =
            tools.iter().enumerate().map(|(index, tool)| (tool.declaration.name.clone(), index)).collect();
        let needed = tools
            .iter()
            .flat_map(|tool| &tool.declaration.preconditions)
            .filter_map(|name| by_name.get(name));
        for index in needed.copied().collect::<Vec<_>>() {
            tools[index].is_precondition = true;
        }
        Self {
            by_name,
            by_function: tools
                .iter()
                .enumerate()
                .filter_map(|(index, tool)| Some((tool.runner.function?, index)))
                .collect(),
            keeps_results: tools
                .iter()
                .any(|tool| tool.declaration.has(Hook::Check) || !tool.declaration.cited.is_empty()),
            tools,
        }
    }

    pub(crate) fn named(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// By identity, so that a function cannot pass as another of the same name.
    pub(crate) fn function(&self, function: TypeId) -> Option<usize> {
        self.by_function.get(&function).copied()
    }
}

impl Registered {
    fn new(Tool { mut declaration, runner, states, .. }: Tool, mode: Mode, types: &Types) -> Self {
        for template in declaration.resources.iter_mut().chain(&mut declaration.reads) {
            template.escapes = !types.get(template.kind()).is_some_and(|kind| kind.ids_are_paths());
        }
        let mut description = declaration.description.clone();
        if !declaration.side_effects.is_empty() {
            description = format!("{description}\n\nSide effects: {}", declaration.side_effects.join("; "))
                .trim()
                .into();
        }
        let spec = ToolSpec {
            name: declaration.name.to_string(),
            description,
            parameters: schema::portable(&declaration.schema),
            kind: declaration.kind,
            reversible: declaration.reversible.unwrap_or_default(),
            external: declaration.external,
            idempotent: declaration.idempotent,
            side_effects: declaration.side_effects.clone(),
        };
        Self {
            open_schema: schema::is_open(&declaration.schema),
            declaration,
            spec,
            runner,
            states,
            mode,
            is_precondition: false,
        }
    }
}
