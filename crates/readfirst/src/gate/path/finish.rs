//! Step 11, the untyped half: the row and the ledger take the outcome.

use super::attempt::{Attempt, Phase};
use super::failure::Failure;
use super::route::Delivery;
use crate::data::row::{End, Row, Status};
use crate::data::text::clip;
use crate::data::time::{Seq, Timestamp};
use crate::gate::runtime::{aside, rarely};
use crate::rules::earlier::HOST_KEY;
use crate::store::{Answer, Event};

/// The most of a result that a row keeps.
pub(super) const SUMMARY_BYTES: usize = 256;

/// How the body ended: with its result as JSON, or without one.
pub(super) type Report = Result<String, Box<Failure>>;

impl Attempt<'_> {
    pub(super) async fn finish(&mut self, report: Report) -> Delivery {
        let json = match report {
            Ok(json) => json,
            Err(failure) => return aside(|| self.fail(*failure)).await,
        };
        if !self.shows_plainly()
            && let Err(refusal) = aside(|| self.resolve_sight(&json)).await
        {
            return self.refuse(refusal, None);
        }
        let now = self.gate().now();
        let wrote = match self.hand_over(self.success(&json, now)) {
            Ok(wrote) => wrote,
            // The end is made a second time, to keep, only if the store does not answer at once.
            Err(answer) => aside(|| self.await_ending(answer, self.success(&json, now))).await,
        };
        self.learn(&json, wrote);
        if !self.list(|rare| &rare.joined).is_empty() {
            aside(|| self.close_joined(Some(&json))).await;
        }
        if self.gate().0.settings.halt_after.is_some() {
            self.trace().inner.strikes.succeeded(&self.tool.name);
        }
        if self.is_replay() { self.replayed() } else { Delivery::Result(json) }
    }

    pub(super) fn success(&self, json: &str, at: Timestamp) -> End {
        let mut end = End::new(Status::Succeeded, at, self.summary(json));
        self.each_showing(|showing| end.shown.push(showing.row()));
        end
    }

    fn summary(&self, json: &str) -> String {
        let keyed = self.record.once.as_ref().is_some_and(|once| once.as_str().starts_with(HOST_KEY));
        let limit = if keyed { usize::MAX } else { SUMMARY_BYTES };
        match &self.trace().inner.secrets {
            secrets if secrets.any() => {
                rarely(|| clip(&secrets.scrub_json(json.to_owned()), limit).into_owned())
            }
            _ => clip(json, limit).into_owned(),
        }
    }

    /// Hands the end to the store. Gives a write's place in the sequence, or an answer to wait for.
    pub(super) fn hand_over(&mut self, end: End) -> Result<Option<Seq>, Answer<Option<Seq>>> {
        let (store, mut wrote) = (&self.gate().0.store, None);
        if !self.span.is_none() {
            rarely(|| self.span.record("readfirst.status", end.status.as_str()));
        }
        if self.tool.kind.writes() {
            let answer = store.amend(&self.record, Event::Ended(end)).now()?;
            wrote = answer.map_err(|error| Answer::ready(Err(error)))?;
        } else {
            store.log(Row::ended(self.record.clone(), end));
        }
        self.phase = Phase::Done;
        Ok(wrote)
    }

    /// If the store fails, the caller still gets the result, and dropping the attempt leaves `end`
    /// to the background.
    pub(super) async fn await_ending(&mut self, answer: Answer<Option<Seq>>, end: End) -> Option<Seq> {
        self.phase = Phase::Ending(Box::new(end));
        let wrote = answer.await.ok()?;
        self.phase = Phase::Done;
        wrote
    }
}
