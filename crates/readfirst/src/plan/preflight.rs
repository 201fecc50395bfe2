//! Judging a plan's steps without running any.

use std::sync::Arc;

use crate::data::declaration::Mode;
use crate::data::error::{GateError, NextStep};
use crate::data::message::ToolCall;
use crate::data::plan::Step;
use crate::data::resource::Version;
use crate::gate::path::hold::Rehearsed;
use crate::gate::path::route::{Delivery, Purpose, Rehearsal, Stage};
use crate::gate::trace::Trace;

/// Takes steps down the call path in order, each as if those before it had succeeded.
pub(super) struct DryRun<'t> {
    trace: &'t Trace,
    turn: u64,
    so_far: Arc<Rehearsal>,
}

impl<'t> DryRun<'t> {
    pub(super) fn new(trace: &'t Trace, stage: Stage) -> Self {
        Self { trace, turn: trace.turn_of(trace.reserve(1)), so_far: Arc::new(Rehearsal::new(stage)) }
    }

    pub(super) async fn step(&mut self, call: ToolCall) -> Result<Rehearsed, GateError> {
        let (tool, purpose) = (call.name.clone(), Purpose::Rehearse(self.so_far.clone()));
        let (delivery, _) = self.trace.send(call, self.trace.reserve(1), self.turn, purpose).await;
        let so_far = Arc::make_mut(&mut self.so_far);
        so_far.preceded_by.insert(tool.clone());
        let rehearsed = match delivery {
            Delivery::Rehearsed(rehearsed) => *rehearsed,
            Delivery::Refusal(error) => return Err(*error),
            _ => {
                return Err(GateError::Unavailable {
                    tool: tool.into(),
                    cause: "it could not be judged".into(),
                });
            }
        };
        let created = rehearsed.step.targets.iter().filter(|target| {
            target.changes
                && target.ground.as_ref().is_some_and(|ground| ground.version == Some(Version::Absent))
        });
        so_far.created.extend(created.map(|target| target.resource.clone()));
        Ok(rehearsed)
    }
}

/// Whether the applier's `trace` could make every call now. The answer is `stale_read` only if
/// nothing else is wrong, since that one ends the plan.
pub(super) async fn preflight(trace: &Trace, steps: &[Step], calls: &[ToolCall]) -> Result<(), GateError> {
    let (mut dry_run, mut stale) = (DryRun::new(trace, Stage::Apply), None);
    for (step, call) in steps.iter().zip(calls) {
        match dry_run.step(call.clone()).await.and_then(|now| is_as_approved(step, &now.step)) {
            Ok(()) => can_run(trace, step)?,
            // What was absent at proposal needed no read, so one that is wanted now means a change.
            Err(GateError::StaleRead { resources, next } | GateError::NotRead { resources, next, .. }) => {
                stale.get_or_insert(GateError::StaleRead { resources, next });
            }
            Err(error) => return Err(error),
        }
    }
    stale.map_or(Ok(()), Err)
}

/// The same arguments can come to name other resources, as when a link is pointed elsewhere.
fn is_as_approved(approved: &Step, now: &Step) -> Result<(), GateError> {
    let resources =
        |step: &Step| step.targets.iter().map(|target| target.resource.clone()).collect::<Vec<_>>();
    match (resources(approved), resources(now)) {
        (approved, now) if approved == now => Ok(()),
        (resources, _) => Err(GateError::StaleRead { resources, next: NextStep::default() }),
    }
}

/// What the call path finds out only at the body, which would be halfway through the plan.
fn can_run(trace: &Trace, step: &Step) -> Result<(), GateError> {
    let registry = &trace.gate().0.registry;
    let Some(tool) = registry.named(&step.tool).map(|index| &registry.tools[index]) else { return Ok(()) };
    if tool.mode == Mode::Shadow && tool.spec.kind.writes() {
        return Err(GateError::Shadowed {
            tool: step.tool.to_string(),
            preview: step.preview.clone().map(Box::new),
        });
    }
    match tool.states.iter().find(|wanted| !trace.supplies(wanted)) {
        Some(wanted) => Err(GateError::Unavailable {
            tool: step.tool.to_string(),
            cause: format!("it needs a `{}`, so apply the plan through a trace that has one", wanted.name),
        }),
        None => Ok(()),
    }
}
