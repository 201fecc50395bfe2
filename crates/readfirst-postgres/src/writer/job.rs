//! One request to the writer, from the step that it sends to the answer that it gives.

use std::sync::Arc;

use readfirst::Id;
use readfirst::audit::{End, Record, Row, Status, Timestamp};
use readfirst::store::{Applied, Event, Seq, Standing};
use tokio::sync::oneshot;

use super::leases::Leases;
use super::step::{self, Change, Check, Columns, Outcome, Step, Stored};
use crate::error::Fault;

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Fault>>;

pub(crate) enum Job {
    Stand {
        record: Arc<Record>,
        passes: Vec<Id>,
        begin: bool,
        reply: Reply<Standing>,
    },
    Amend(Box<Amend>),
    Log(Box<Row>),
    /// Answered once every job before it is durable.
    Flush(Reply<()>),
    /// Answered once every job before it is done. It sends nothing.
    Barrier(Reply<()>),
}

pub(crate) struct Amend {
    pub(super) id: Id,
    event: Event,
    /// What the row is thought to be. The server checks, and corrects it.
    known: Option<Stored>,
    reply: Option<Reply<Option<Seq>>>,
}

impl Amend {
    pub(crate) fn job(record: Arc<Record>, event: Event, reply: Option<Reply<Option<Seq>>>) -> Job {
        // Nearly every ending finds its row as it began, and so needs no reading first.
        let known = Stored { row: Row::attempting(record), revision: 0 };
        Job::Amend(Box::new(Self { id: known.row.id, event, known: Some(known), reply }))
    }

    pub(crate) fn expire(stored: Stored, reply: Option<Reply<Option<Seq>>>) -> Job {
        let event = Event::Expired(Timestamp::now());
        Job::Amend(Box::new(Self { id: stored.row.id, event, known: Some(stored), reply }))
    }

    pub(super) fn is_ending(&self) -> bool {
        matches!(self.event, Event::Ended(_))
    }

    fn change(&self) -> Option<Result<Change, Fault>> {
        let known = self.known.as_ref()?;
        let mut row = known.row.clone();
        let applied = row.apply(self.event.clone());
        (applied != Applied::Ignored).then(|| Change::new(&row, known.revision, applied))
    }

    fn applies(&self) -> bool {
        self.known
            .as_ref()
            .is_some_and(|known| known.row.clone().apply(self.event.clone()) != Applied::Ignored)
    }

    fn answer(self, answer: Result<Option<Seq>, Fault>, leases: &Leases) {
        if self.is_ending() {
            leases.release(self.id);
        }
        if let Some(reply) = self.reply {
            send(reply, answer);
        }
    }
}

pub(crate) fn send<T>(reply: Reply<T>, answer: Result<T, Fault>) {
    // The work is done whether or not anybody waits for it.
    let _ = reply.send(answer);
}

/// A job's part in a batch.
pub(super) struct Request {
    pub(super) json: String,
    pub(super) locks: u64,
    pub(super) durable: bool,
    /// Whether the server is sure to stop after it.
    pub(super) last: bool,
}

impl Job {
    /// What to send, if anything.
    pub(super) fn request(&self) -> Result<Option<Request>, Fault> {
        let (step, locks, durable) = match self {
            Self::Stand { record, passes, begin: true, .. } => {
                let row = Columns::new(record, &Row::attempting(record.clone()))?;
                (Step::Begin { check: Check::new(record, passes), row }, step::locks(record), true)
            }
            Self::Stand { record, passes, .. } => (Step::Probe(Check::new(record, passes)), 0, false),
            Self::Amend(amend) => {
                let locks = amend.known.as_ref().map_or(0, |known| step::locks(&known.row));
                (Step::Amend { id: amend.id, change: amend.change().transpose()? }, locks, !amend.is_ending())
            }
            Self::Log(row) => (Step::Log { claims: [], row: Columns::new(row, row)? }, 0, false),
            Self::Flush(_) => (Step::Flush, 0, true),
            Self::Barrier(_) => return Ok(None),
        };
        let last = matches!(step, Step::Amend { change: None, .. });
        Ok(Some(Request { json: serde_json::to_string(&step)?, locks, durable, last }))
    }

    /// Notes that it was sent and not answered. If it began after all, its own row must not hold it.
    pub(super) fn went_unanswered(&mut self) {
        if let Self::Stand { record, passes, begin: true, .. } = self {
            passes.push(record.id);
        }
    }

    /// Answers, or returns the jobs that must run next.
    pub(super) fn finish(self, outcome: Outcome, leases: &Leases) -> Vec<Self> {
        match (self, outcome) {
            (job @ Self::Stand { .. }, Outcome::Expired(holder)) => {
                return vec![Amend::expire(holder, None), job];
            }
            (Self::Stand { reply, .. }, Outcome::Held(row)) => send(reply, Ok(Standing::Held(row))),
            (Self::Stand { record, begin, reply, .. }, Outcome::Done { clock, written, stale }) => {
                if begin && !stale {
                    leases.hold(record.id);
                }
                send(reply, step::standing(&record, clock, &written, stale));
            }
            (Self::Amend(amend), Outcome::Done { clock, .. }) => amend.answer(Ok(Some(clock)), leases),
            (Self::Amend(mut amend), Outcome::Changed(stored)) => {
                amend.known = stored;
                if amend.applies() {
                    return vec![Self::Amend(amend)];
                }
                amend.answer(Ok(None), leases);
            }
            (Self::Flush(reply), _) => send(reply, Ok(())),
            (Self::Log(_), _) => {}
            (job, _) => job.abandon(&Fault::refused("another row has this call's id"), leases),
        }
        Vec::new()
    }

    /// Tells the caller of `fault`. Returns what must still be stored when the server is back.
    pub(super) fn postpone(self, fault: &Fault) -> Option<Self> {
        match self {
            Self::Stand { record, passes, begin, reply } => {
                send(reply, Err(fault.clone()));
                // Its body will never run. If its row was stored, that must not turn unknown.
                if begin && passes.contains(&record.id) {
                    let end = End::new(Status::Failed, Timestamp::now(), format!("it never ran: {fault}"));
                    return Some(Amend::job(record, Event::Ended(end), None));
                }
            }
            Self::Flush(reply) | Self::Barrier(reply) => send(reply, Err(fault.clone())),
            Self::Amend(mut amend) => {
                if let Some(reply) = amend.reply.take() {
                    send(reply, Err(fault.clone()));
                }
                return amend.is_ending().then_some(Self::Amend(amend));
            }
            log @ Self::Log(_) => return Some(log),
        }
        None
    }

    /// Gives up for good. An attempt whose end is abandoned turns unknown when its lease runs out.
    pub(super) fn abandon(self, fault: &Fault, leases: &Leases) {
        tracing::error!(%fault, "the audit store could not record a call");
        if let Some(Self::Amend(amend)) = self.postpone(fault) {
            amend.answer(Ok(None), leases);
        }
    }
}
