//! One request to the writer, from the step that it sends to the answer that it gives.

use std::sync::Arc;

use readfirst::Id;
use readfirst::audit::{End, Record, Row, Status, Timestamp};
use readfirst::store::{Applied, Event, Seq, Standing};
use tokio::sync::oneshot;

use super::batch::Batch;
use super::leases::Leases;
use super::step::{self, Outcome, Step, Stored};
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
    event: Event,
    /// What the row is thought to be. The server checks, and corrects it.
    known: Stored,
    reply: Option<Reply<Option<Seq>>>,
}

impl Amend {
    pub(crate) fn job(record: Arc<Record>, event: Event, reply: Option<Reply<Option<Seq>>>) -> Job {
        // Nearly every ending finds its row as it began, and so needs no reading first.
        let known = Stored { row: Row::attempting(record), revision: 0 };
        Job::Amend(Box::new(Self { event, known, reply }))
    }

    pub(crate) fn expire(known: Stored, reply: Option<Reply<Option<Seq>>>) -> Job {
        Job::Amend(Box::new(Self { event: Event::Expired(Timestamp::now()), known, reply }))
    }

    pub(super) fn call(&self) -> Id {
        self.known.row.id
    }

    fn is_ending(&self) -> bool {
        matches!(self.event, Event::Ended(_))
    }

    fn applied(&self) -> (Row, Applied) {
        let mut row = self.known.row.clone();
        let applied = row.apply(self.event.clone());
        (row, applied)
    }

    fn answer(self, answer: Option<Seq>, leases: &Leases) {
        if self.is_ending() {
            leases.release(self.call());
        }
        if let Some(reply) = self.reply {
            send(reply, Ok(answer));
        }
    }
}

pub(crate) fn send<T>(reply: Reply<T>, answer: Result<T, Fault>) {
    // The work is done whether or not anybody waits for it.
    let _ = reply.send(answer);
}

impl Job {
    /// Adds its step to `batch`, unless it must wait for the next one.
    pub(super) fn join(&self, batch: &mut Batch) -> Result<bool, Fault> {
        match self {
            Self::Stand { record, passes, begin, .. } => {
                let claims = step::claims(record);
                batch.add(record.id, &claims, *begin, || {
                    let probe = Step::probe(record, &claims, passes);
                    if *begin { probe.adding(&Row::attempting(record.clone()), &claims) } else { Ok(probe) }
                })
            }
            Self::Amend(amend) => {
                batch.add(amend.call(), &step::claims(&amend.known.row), !amend.is_ending(), || {
                    let (row, applied) = amend.applied();
                    Step::amend(&row, amend.known.revision, applied)
                })
            }
            Self::Log(row) => batch.add(row.id, &[], false, || Step::default().adding(row, &[])),
            // A step in the same batch could yet be sent again.
            Self::Flush(_) | Self::Barrier(_) => Ok(false),
        }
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
            (Self::Amend(amend), Outcome::Done { clock, .. }) => amend.answer(Some(clock), leases),
            (Self::Amend(amend), Outcome::Changed(None)) => amend.answer(None, leases),
            (Self::Amend(mut amend), Outcome::Changed(Some(stored))) => {
                amend.known = stored;
                if amend.applied().1 != Applied::Ignored {
                    return vec![Self::Amend(amend)];
                }
                amend.answer(None, leases);
            }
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
            amend.answer(None, leases);
        }
    }
}
