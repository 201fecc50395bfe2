//! From a planner's answer to a stored plan.

use std::collections::HashMap;

use serde_json::Value;

use super::draft::{self, Draft, DraftStep};
use super::preflight::DryRun;
use crate::arguments::shape::canonical;
use crate::data::declaration::ToolSpec;
use crate::data::error::{GateError, PlanFault};
use crate::data::message::ToolCall;
use crate::data::plan::Plan;
use crate::data::text::clip;
use crate::gate::path::hold::Rehearsed;
use crate::gate::path::route::Stage;
use crate::gate::trace::Trace;
use crate::rules::authority::may_call;

/// The most of a subject, a rationale or a note that a plan keeps.
pub(super) const PROSE_BYTES: usize = 4096;

impl Trace {
    /// A JSON Schema for the plan that [`propose`](Self::propose) takes, in the subset that every
    /// provider accepts. Its steps may use any write tool, and the reads that this scope may call.
    #[must_use]
    pub fn plan_schema(&self) -> Value {
        draft::schema(self.plannable())
    }

    /// Judges a plan that the model wrote and stores it, with its arguments and evidence frozen.
    /// No step is run. `json` is `{"subject": …, "steps": [{"tool": …, "arguments": …, "rationale": …}]}`.
    ///
    /// Each step must pass as a call made now would, except that the authority to write is the
    /// applier's to have. A plan has at most 1,000 steps, within the size limit of one call. If it
    /// comes in a message beside other calls, propose it while that message's [`turn`](Self::turn) is open.
    ///
    /// # Errors
    /// `invalid_plan`, which names every faulty step in words for the model; `halted`; or
    /// `audit_unavailable`. Nothing is stored.
    pub async fn propose(&self, json: &str) -> Result<Plan, GateError> {
        let trace = self.here();
        let draft = Draft::parse(json, trace.gate().0.settings.max_argument_bytes)
            .map_err(|fault| GateError::InvalidPlan { faults: vec![fault] })?;
        let mut steps = trace.judge_steps(&draft).await?;

        // A secret of any step may be quoted in the words about any other.
        let secrets = &trace.inner.secrets;
        secrets.learn(&steps.iter_mut().flat_map(|step| std::mem::take(&mut step.secrets)).collect());
        let clean = |prose: String| clip(&secrets.scrub(prose), PROSE_BYTES).into_owned();
        for Rehearsed { step, .. } in &mut steps {
            step.rationale = clean(std::mem::take(&mut step.rationale));
        }
        let (plan, sealed) = trace.draw_up(clean(draft.subject), steps);
        Ok(trace.gate().show(trace.gate().0.store.add_plan(plan, sealed).await?, trace.scope()))
    }

    async fn judge_steps(&self, draft: &Draft) -> Result<Vec<Rehearsed>, GateError> {
        let mut dry_run = DryRun::new(self, Stage::Propose);
        let (mut steps, mut faults, mut sent) = (Vec::new(), Vec::new(), HashMap::new());
        for (text, number) in draft.steps.iter().zip(1..) {
            let written = match DraftStep::parse(text, number) {
                Ok(written) => written,
                Err(fault) => {
                    faults.push(fault);
                    continue;
                }
            };
            match dry_run.step(ToolCall::new(&written.tool, written.arguments())).await {
                Ok(mut rehearsed) => {
                    let first =
                        self.once(&rehearsed).map_or(number, |call| *sent.entry(call).or_insert(number));
                    if first != number {
                        let problem =
                            format!("it repeats step {first}, which must happen only once. Remove it.");
                        faults.push(PlanFault { step: Some(number), code: "duplicate", problem });
                    }
                    rehearsed.step.rationale = written.rationale.unwrap_or_default();
                    steps.push(rehearsed);
                }
                Err(error @ (GateError::AuditUnavailable { .. } | GateError::Halted { .. })) => {
                    return Err(error);
                }
                Err(error) => faults.push(self.fault(number, error)),
            }
        }
        if faults.is_empty() { Ok(steps) } else { Err(GateError::InvalidPlan { faults }) }
    }

    /// What identifies a step that a trace may make only once. Each step has a key of its own, so
    /// the call path would let its twin through.
    fn once(&self, Rehearsed { step, secrets, .. }: &Rehearsed) -> Option<String> {
        let registry = &self.gate().0.registry;
        let tool = &registry.tools[registry.named(&step.tool)?].declaration;
        let arguments = || canonical(&tool.schema, &step.arguments.to_string());
        let identity = || serde_json::json!([step.tool, arguments(), secrets]).to_string();
        (tool.external && !tool.repeatable).then(|| canonical(&serde_json::Value::Null, &identity()))
    }

    fn fault(&self, step: usize, error: GateError) -> PlanFault {
        let code = error.code();
        let problem = match error {
            GateError::UnknownTool { tool, .. } => {
                let available = self.plannable().map(|tool| tool.name.clone()).collect();
                GateError::UnknownTool { tool, available }.to_string()
            }
            GateError::InvalidArguments { tool, problem, .. } => {
                format!("the arguments of {tool} are invalid: {problem}.")
            }
            GateError::NotRead { .. } => format!("{error} A read among the plan's steps does not count."),
            _ => error.to_string(),
        };
        PlanFault { step: Some(step), code, problem }
    }

    fn plannable(&self) -> impl Iterator<Item = &ToolSpec> {
        let tools = self.gate().0.registry.tools.iter();
        tools
            .filter(|tool| tool.spec.kind.writes() || may_call(&tool.declaration, self.scope()))
            .map(|tool| &tool.spec)
    }
}
