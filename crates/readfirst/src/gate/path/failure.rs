//! Step 11, for a body that gave no result.

use std::sync::atomic::Ordering;

use super::Refusal;
use super::attempt::Attempt;
use super::route::{Delivery, Purpose};
use crate::data::declaration::Outcome;
use crate::data::error::GateError;
use crate::data::resource::Version;
use crate::data::row::{End, Status};
use crate::data::seen::Sighting;
use crate::data::text::clip;
use crate::gate::showing::Showing;

pub(super) enum Failure {
    /// It returned an error.
    Error { text: String, outcome: Outcome },
    /// It stopped without returning.
    Lost(&'static str),
    /// It was never entered.
    Withheld(Refusal),
}

impl Attempt<'_> {
    pub(super) async fn fail(&mut self, failure: Failure) -> Delivery {
        let writes = self.tool.kind.writes();
        let (text, outcome, refusal) = match failure {
            Failure::Error { text, outcome } => (text, outcome, None),
            Failure::Lost(cause) => (cause.to_owned(), Outcome::Unknown, Some(self.unavailable(cause))),
            Failure::Withheld(error) => (error.to_string(), Outcome::Failed, Some(error)),
        };
        let nested_effects =
            self.call.as_ref().is_some_and(|call| call.0.effects.load(Ordering::Acquire) > 0);
        let status = if writes && (outcome == Outcome::Unknown || nested_effects) {
            Status::Unknown
        } else {
            Status::Failed
        };
        self.span
            .record("error.type", if status == Status::Unknown { "outcome_unknown" } else { "tool_error" });
        let mut end = self.end(status, &text);
        if !writes && refusal.is_none() {
            self.show_absences(&mut end);
        }
        if let Err(answer) = self.hand_over(end.clone()) {
            self.await_ending(answer, end).await;
        }
        self.close_joined(None).await;
        if self.is_replay() {
            return self.replayed();
        }
        if status == Status::Unknown {
            let (cause, advice) = (clip(&text, 500).into_owned(), self.advice(&self.record));
            return Delivery::Refusal(Box::new(GateError::OutcomeUnknown {
                tool: self.name(),
                call: self.record.id,
                cause,
                advice,
            }));
        }
        if writes {
            self.trace().callers().for_each(|call| _ = call.0.effects.fetch_sub(1, Ordering::AcqRel));
        }
        refusal.map_or(Delivery::Failure(text), Delivery::Refusal)
    }

    /// A read that fails on a resource that is not there has shown that it is not there.
    fn show_absences(&self, end: &mut End) {
        let (trace, record) = (self.trace(), &self.record);
        for (resource, version) in record.resources().zip(self.list(|rare| &rare.versions)) {
            if *version == Some(Version::Absent) && matches!(self.route.purpose, Purpose::Run) {
                let showing = Showing::new(resource.clone(), Sighting::default().absent().clone(), self.at);
                let mut ledger = trace.ledger();
                if !ledger.is_abandoned(record.id) {
                    showing.enter(
                        &mut ledger,
                        record,
                        Some(self.route.index),
                        self.route.turn,
                        trace.stamp(),
                    );
                    ledger.history.retract([resource]);
                    end.shown.push(showing.row());
                }
            }
        }
    }
}
