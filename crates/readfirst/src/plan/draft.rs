//! A plan as a model writes it: the schema that it is shown, and the reading of its answer.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::arguments::parse::Parser;
use crate::data::declaration::{Declaration, ToolSpec};
use crate::data::error::{GateError, PlanFault};

const MAX_STEPS: usize = 1000;

/// Steps and arguments stay text, so that each is judged apart and exactly as a call would be.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Draft {
    pub(super) subject: String,
    pub(super) steps: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DraftStep {
    pub(super) tool: String,
    arguments: Option<Box<RawValue>>,
    pub(super) rationale: Option<String>,
}

impl Draft {
    pub(super) fn parse(text: &str, max_bytes: usize) -> Result<Self, PlanFault> {
        static SHAPE: LazyLock<Declaration> = LazyLock::new(|| {
            let fields = json!({"subject": {"type": "string"}, "steps": {"type": "array"}});
            Declaration { schema: object(fields, &["subject", "steps"]), ..Declaration::default() }
        });
        let fault = |problem| PlanFault { step: None, code: "invalid_plan", problem };
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let draft: Self = read(&SHAPE, text, max_bytes)
            .map_err(|problem| fault(format!("the plan's fields are invalid: {problem}.")))?;
        match draft.steps.len() {
            0 => Err(fault("the plan has no steps.".into())),
            1..=MAX_STEPS => Ok(draft),
            count => Err(fault(format!("the plan has {count} steps, and the most is {MAX_STEPS}."))),
        }
    }
}

impl DraftStep {
    pub(super) fn parse(text: &RawValue, number: usize) -> Result<Self, PlanFault> {
        static SHAPE: LazyLock<Declaration> = LazyLock::new(|| {
            let fields =
                json!({"tool": {"type": "string"}, "arguments": {}, "rationale": {"type": "string"}});
            Declaration { schema: object(fields, &["tool"]), ..Declaration::default() }
        });
        read(&SHAPE, text.get(), usize::MAX).map_err(|problem| PlanFault {
            step: Some(number),
            code: "invalid_plan",
            problem: format!("its fields are invalid: {problem}."),
        })
    }

    pub(super) fn arguments(&self) -> &str {
        self.arguments.as_deref().map_or("{}", RawValue::get)
    }
}

fn read<T: DeserializeOwned>(shape: &Declaration, text: &str, max_bytes: usize) -> Result<T, String> {
    Parser { tool: shape, open: false, max_bytes }.typed(text).map_err(|error| match *error {
        GateError::InvalidArguments { problem, .. } => problem,
        other => other.to_string(),
    })
}

pub(super) fn schema<'t>(tools: impl Iterator<Item = &'t ToolSpec>) -> Value {
    let step = |tool: &ToolSpec| {
        let fields = json!({
            "tool": {"type": "string", "enum": [tool.name]},
            "arguments": tool.parameters,
            "rationale": {"type": "string", "description": "Why this step is needed, for the reviewer."},
        });
        let mut step = object(fields, &["tool", "arguments", "rationale"]);
        step["description"] = tool.description.clone().into();
        step
    };
    let fields = json!({
        "subject": {"type": "string", "description": "What the plan is for, in one line."},
        "steps": {
            "type": "array",
            "description": "The calls to make, in order, once a person has approved them. Read whatever \
                            they change before you propose: you will not see what a step returns.",
            "minItems": 1,
            "items": {"anyOf": tools.map(step).collect::<Vec<_>>()},
        },
    });
    object(fields, &["subject", "steps"])
}

fn object(fields: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false})
}
