//! Tells a model that has not seen enough what to call next.

use std::sync::Arc;

use super::Refusal;
use super::admit::Admission;
use super::attempt::Attempt;
use super::route::{Delivery, Purpose, Rehearsal, Stage};
use crate::data::declaration::Hook;
use crate::data::error::{GateError, NextStep};
use crate::data::message::ToolCall;
use crate::data::resource::Resource;
use crate::data::seen::Extent;
use crate::gate::runtime::BoxFuture;
use crate::gate::trace::Trace;
use crate::rules::remedy::{call_for, may_show, names};

impl Attempt<'_> {
    /// Refuses, or in replay goes on, with the next step added to the refusal.
    pub(super) async fn with_remedy(&mut self, verdict: Result<Admission, Refusal>) -> Admission {
        match verdict {
            Ok(admission) => {
                if let Some(mut error) = self.rare().replayed.refusal.take() {
                    self.add_remedy(&mut error).await;
                    self.rare().replayed.refusal = Some(error);
                }
                admission
            }
            Err(mut error) => {
                if !self.route.purpose.is(Stage::Remedy) {
                    self.add_remedy(&mut error).await;
                }
                Admission::Stop(self.refuse(error, None))
            }
        }
    }

    async fn add_remedy(&self, error: &mut GateError) {
        let (resource, next, partial) = match error {
            GateError::NotRead { resources, next, .. } | GateError::StaleRead { resources, next } => {
                (resources.first(), next, false)
            }
            GateError::PartialRead { resource, next, .. } => (Some(&*resource), next, true),
            _ => return,
        };
        if let Some(resource) = resource.filter(|resource| self.trace().scope().may_read(resource)) {
            *next = self.next_step(resource, partial).await;
        }
    }

    async fn next_step(&self, resource: &Resource, partial: bool) -> NextStep {
        let trace = self.trace();
        let parts = trace
            .ledger()
            .latest(resource)
            .filter(|_| partial)
            .map(|view| view.parts.clone())
            .unwrap_or_default();
        // A resumed ledger does not say which tool showed a part, so any that narrows may have.
        let gave = |index: usize| {
            parts
                .iter()
                .filter(move |part| !part.by_host && part.tool.is_none_or(|tool| tool as usize == index))
        };
        let mut reads: Vec<_> = trace
            .callable()
            .filter(|(_, tool)| {
                !tool.declaration.kind.writes() && may_show(&tool.declaration, resource.kind())
            })
            .collect();
        // A read with no `sees` hook shows its resource in full, so it is the surest.
        reads.sort_by_key(|(_, tool)| {
            (!names(&tool.declaration, resource.kind()), tool.declaration.has(Hook::Sees))
        });
        let mut others = Vec::new();
        for (index, tool) in reads {
            let narrows = tool.declaration.has(Hook::Sees);
            if narrows && gave(index).any(|part| part.extent == Extent::Redacted) {
                continue;
            }
            let repeats =
                narrows && (gave(index).next().is_some() || trace.ledger().was_fruitless(resource, index));
            match call_for(&tool.declaration, resource).filter(|_| !repeats) {
                None => others.push((tool.spec.name.clone(), names(&tool.declaration, resource.kind()))),
                Some(call) => match rehearse(trace, call.clone()).await {
                    None => return NextStep::Call(Box::new(call)),
                    Some(GateError::PreconditionNotMet { .. } | GateError::NotCited { .. }) => {
                        others.push((tool.spec.name.clone(), true))
                    }
                    Some(_) => {}
                },
            }
        }
        let any_named = others.iter().any(|(_, named)| *named);
        let tools: Vec<_> =
            others.into_iter().filter(|(_, named)| *named || !any_named).map(|(name, _)| name).collect();
        if tools.is_empty() { NextStep::Nothing } else { NextStep::UseOneOf(tools) }
    }
}

/// The refusal that `call` would get in the next turn.
fn rehearse(trace: &Trace, call: ToolCall) -> BoxFuture<'_, Option<GateError>> {
    let rehearsal = Rehearsal::new(Stage::Remedy);
    Box::pin(async move {
        let number = trace.reserve(1);
        match trace.send(call, number, number, Purpose::Rehearse(Arc::new(rehearsal))).await.0 {
            Delivery::Refusal(error) => Some(*error),
            _ => None,
        }
    })
}
