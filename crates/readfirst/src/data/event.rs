//! The life of a write's row. Every store changes rows through [`Row::apply`] alone.

use super::row::{End, Finding, Row, Settlement, Status};
use super::time::Timestamp;

/// Something that happens to a write after it has begun.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Event {
    /// Its body stopped.
    Ended(End),
    /// Its lease was found, at this time, to have expired.
    Expired(Timestamp),
    /// Somebody found out whether it happened.
    Settled(Settlement),
    /// A later write has reckoned with it, so it stops holding its resources.
    Released,
}

/// What a store must do after [`Row::apply`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Applied {
    /// Nothing: the event no longer applies, or was applied before.
    Ignored,
    /// Save the row, and drop the holds that it no longer has.
    Saved,
    /// As `Saved`, and give the resources that it changes the next sequence number.
    Wrote,
}

impl Row {
    /// Moves the row on. Applying an event twice changes nothing, so it is safe to retry.
    pub fn apply(&mut self, event: Event) -> Applied {
        match (self.status, event) {
            (Status::Attempting, Event::Ended(end)) => self.finish(end),
            (Status::Attempting, Event::Expired(at)) => {
                let end = End::new(Status::Unknown, at, "its process stopped responding".into());
                self.finish(End { code: Some(EXPIRED.into()), ..end })
            }
            (_, Event::Ended(late)) if self.lease_expired() && self.late.is_none() => self.add_late(late),
            (Status::Unknown, Event::Settled(settlement)) => self.settle(settlement),
            (status, Event::Released) if self.holding => {
                self.holding = false;
                // Lifted while still unknown: older reads can no longer be trusted.
                if status == Status::Unknown { Applied::Wrote } else { Applied::Saved }
            }
            _ => Applied::Ignored,
        }
    }

    #[inline]
    fn finish(&mut self, end: End) -> Applied {
        self.status = end.status;
        self.holding = end.status == Status::Unknown;
        self.end = Some(end);
        self.effect()
    }

    #[cold]
    fn settle(&mut self, settlement: Settlement) -> Applied {
        self.status = match settlement.finding {
            Finding::Happened(_) => Status::Succeeded,
            Finding::DidNotHappen => Status::Failed,
        };
        self.settlement = Some(Box::new(settlement));
        self.effect()
    }

    #[cold]
    fn add_late(&mut self, late: End) -> Applied {
        let finding = match late.status {
            Status::Succeeded => {
                let result = serde_json::from_str(&late.text).unwrap_or_else(|_| late.text.as_str().into());
                Some(Finding::Happened(result))
            }
            Status::Failed => Some(Finding::DidNotHappen),
            _ => None,
        };
        if let (Status::Unknown, Some(finding)) = (self.status, finding) {
            self.settle(Settlement { finding, by: "(late outcome)".into(), at: late.at });
        }
        let applied = if late.status == Status::Failed { Applied::Saved } else { Applied::Wrote };
        self.late = Some(Box::new(late));
        applied
    }

    fn effect(&self) -> Applied {
        if self.status == Status::Succeeded { Applied::Wrote } else { Applied::Saved }
    }

    fn lease_expired(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.code.as_deref() == Some(EXPIRED))
    }

    /// When the body was last known to be running.
    pub(crate) fn stopped(&self) -> Timestamp {
        self.late.as_deref().or(self.end.as_ref()).map_or(self.started, |end| end.at)
    }
}

const EXPIRED: &str = "lease_expired";
