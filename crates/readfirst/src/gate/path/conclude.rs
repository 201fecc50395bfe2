//! Step 11, the typed half: runs the body and turns what it returned into a [`Report`].

use std::fmt::Display;
use std::future::poll_fn;
use std::pin::{Pin, pin};

use super::admit::Admission;
use super::attempt::{Attempt, Phase};
use super::failure::Failure;
use super::finish::{Report, SUMMARY_BYTES};
use super::hooks::After;
use super::returns::{Output, Returned};
use super::route::{Delivery, Purpose};
use crate::data::declaration::{Hook, Outcome};
use crate::data::error::GateError;
use crate::data::seen::Seen;
use crate::gate::call::Call;
use crate::gate::current::{CURRENT, Current, Panic, catch, guarded_sync};
use crate::gate::runtime::{aside, rarely, within};
use crate::rules::outcome::classify;

/// Every body takes one, and only the gate can make one.
pub struct Pass(());

/// How a call ended, both for a Rust caller and for a model.
pub struct Ending<R> {
    returned: Option<R>,
    panic: Option<Panic>,
    delivery: Delivery,
}

impl<R> Ending<R> {
    pub fn delivery(self) -> Delivery {
        self.delivery
    }

    /// What the function returns. A panic in its body goes on to its caller, as any function's would.
    pub fn result(self, refused: fn(GateError) -> R) -> R {
        let withheld = matches!(&self.delivery, Delivery::Refusal(error) if matches!(**error, GateError::OutOfScope { .. }));
        match self {
            Self { returned: Some(returned), .. } if !withheld => returned,
            Self { panic, delivery, .. } => refused(why_not(panic, delivery)),
        }
    }
}

#[cold]
fn why_not(panic: Option<Panic>, delivery: Delivery) -> GateError {
    match (panic, delivery) {
        (Some(panic), _) => std::panic::resume_unwind(panic),
        (_, Delivery::Refusal(error)) => *error,
        _ => GateError::Unavailable { tool: "the tool".into(), cause: "it gave no result".into() },
    }
}

/// Runs the body if it was admitted. `body` gives `None` if state that it needs is missing.
pub async fn conclude<R, F>(
    attempt: &mut Attempt<'_>,
    admission: Admission,
    body: impl FnOnce(Pass) -> Option<F>,
    after: &After<'_, R>,
) -> Ending<R>
where
    R: Returned + Send,
    F: Future<Output = R> + Send,
{
    let mut returned = None;
    let stop = match admission {
        Admission::Stop(delivery) => return stopped(attempt, delivery, after),
        Admission::Run if attempt.is_replay() => Stop::Replayed,
        Admission::Run => match body(Pass(())) {
            None => Stop::NoState,
            Some(body) => attempt.run(pin!(async { returned = Some(body.await) })).await,
        },
    };
    let (report, panic) = report(attempt, returned.as_ref(), stop, after);
    let delivery = attempt.finish(report).await;
    Ending { returned, panic, delivery }
}

/// Why the body is not running any more, if it has not returned.
enum Stop {
    Replayed,
    NoState,
    TimedOut,
    Panicked(Panic),
}

// Apart from `conclude`, so that tools with the same return type share it.
fn report<R: Returned>(
    attempt: &mut Attempt<'_>,
    returned: Option<&R>,
    stop: Stop,
    after: &After<'_, R>,
) -> (Report, Option<Panic>) {
    let sees = |value: &R::Value, seen: &mut Seen, call: &Call| {
        after.sees.iter().for_each(|hook| hook(value, seen, call))
    };
    let report = match (returned.map(R::view), stop) {
        (Some(Ok(_)), _) if attempt.route.sent.as_ref().is_some_and(|call| call.loses_answer) => {
            lost("the test dropped its answer")
        }
        (Some(Ok(value)), _) => attempt
            .succeeded(&|out| (after.abilities.serialize)(value, out), &|seen, call| sees(value, seen, call)),
        (Some(Err(error)), _) => {
            let on_error = || after.on_error?(error);
            attempt.failed((after.abilities.display)(error), (after.source)(error), &on_error)
        }
        (None, Stop::Replayed) => attempt.recorded(&|json, seen, call| {
            // A transcript shows a string as itself, so one that holds JSON looks like that JSON.
            let as_string = || (after.decode)(&serde_json::Value::from(json).to_string());
            (after.decode)(json).or_else(as_string).map(|value| sees(&value, seen, call))
        }),
        (None, Stop::NoState) => Err(Failure::Withheld(attempt.missing_state()).into()),
        (None, Stop::TimedOut) => lost("it timed out"),
        (None, Stop::Panicked(panic)) => return (lost("it panicked"), Some(panic)),
    };
    (report, None)
}

#[cold]
fn lost(cause: &'static str) -> Report {
    Err(Failure::Lost(cause).into())
}

/// A direct retry gets the earlier result as its own type, if that can be deserialised.
#[cold]
fn stopped<R: Returned>(attempt: &Attempt<'_>, delivery: Delivery, after: &After<'_, R>) -> Ending<R> {
    let returned = match &delivery {
        Delivery::Result(json) if attempt.route.sent.is_none() => Some((after.decode)(json).map_or_else(
            || {
                (after.abilities.refused)(GateError::Duplicate {
                    tool: attempt.name(),
                    call: attempt.record.id,
                    result: json.clone(),
                })
            },
            |value| R::wrap(Ok(value)),
        )),
        _ => None,
    };
    Ending { returned, panic: None, delivery }
}

type Sees<'a> = dyn Fn(&mut Seen, &Call) + 'a;
type SeesRecorded<'a> = dyn Fn(&str, &mut Seen, &Call) -> Option<()> + 'a;

impl Attempt<'_> {
    async fn run(&mut self, body: Pin<&mut (dyn Future<Output = ()> + Send)>) -> Stop {
        let call =
            Call::new(self.trace().clone(), self.record.clone(), self.route.turn, self.tool.kind.writes());
        if let joined @ [_, ..] = self.list(|rare| &rare.joined) {
            call.note_joined(joined);
        }
        (self.phase, self.call) = (Phase::Running, Some(call.clone()));
        let mut body = pin!(CURRENT.scope(Current::Call(call), body));
        let mut body = poll_fn(|cx| self.span.in_scope(|| body.as_mut().poll(cx)));
        let body = catch(Pin::new(&mut body));
        let stopped = match self.tool.timeout {
            None => body.await.err(),
            Some(limit) => aside(|| within(limit, body)).await.and_then(Result::err),
        };
        self.stop_lending();
        stopped.map_or(Stop::TimedOut, Stop::Panicked)
    }

    fn succeeded(
        &mut self,
        serialize: &dyn Fn(&mut Output) -> serde_json::Result<()>,
        sees: &Sees<'_>,
    ) -> Report {
        // A Rust caller has the value itself, so only the row's summary is needed.
        let whole = self.route.sent.is_some()
            || self.gate().0.registry.keeps_results
            || self.trace().inner.secrets.any();
        let mut output = Output {
            json: Vec::with_capacity(128),
            room: if whole { usize::MAX } else { SUMMARY_BYTES + 8 },
        };
        let serialized = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| serialize(&mut output)));
        let json = match serialized {
            Ok(Err(error)) if !error.is_io() => return self.unshowable(&error),
            Err(_) => return self.unshowable(&"serialising it panicked"),
            Ok(_) => String::from_utf8(output.json),
        };
        if self.tool.has(Hook::Sees) {
            self.look(|seen, call| {
                sees(seen, call);
                Some(())
            });
        }
        Ok(json.unwrap_or_else(|cut| rarely(|| String::from_utf8_lossy(cut.as_bytes()).into_owned())))
    }

    /// A write has happened all the same.
    #[cold]
    fn unshowable(&mut self, problem: &dyn Display) -> Report {
        let text = self.scrub(format!("its result cannot be shown: {problem}"));
        if !self.tool.kind.writes() {
            return Err(Failure::Error { text, outcome: Outcome::Failed }.into());
        }
        Ok(serde_json::Value::from(format!("Done, but {text}")).to_string())
    }

    /// Notes what the `sees` hook says, and whether it could. If not, nothing can be taken as seen.
    #[cold]
    fn look(&mut self, sees: impl FnOnce(&mut Seen, &Call) -> Option<()>) -> bool {
        let (mut seen, call) = (Seen::default(), self.call.clone().unwrap_or_else(|| self.for_hook()));
        let said = matches!(guarded_sync(|| sees(&mut seen, &call)), Ok(Some(())));
        if !said {
            seen = Seen::default();
            seen.own().nothing();
        }
        self.rare().seen = Some(seen);
        said
    }

    #[cold]
    fn failed(
        &self,
        error: &dyn Display,
        source: Option<&(dyn std::error::Error + 'static)>,
        on_error: &dyn Fn() -> Option<Outcome>,
    ) -> Report {
        let text = format!("{error:#}");
        let told = if self.tool.has(Hook::OnError) {
            guarded_sync(on_error).unwrap_or(Some(Outcome::Unknown))
        } else {
            None
        };
        let outcome = told.unwrap_or_else(|| match self.tool.external {
            true => Outcome::Unknown,
            false if self.tool.kind.writes() => classify(source, &text, self.whole_arguments()),
            false => Outcome::Failed,
        });
        Err(Failure::Error { text: self.scrub(text), outcome }.into())
    }

    #[cold]
    fn recorded(&mut self, sees: &SeesRecorded<'_>) -> Report {
        let Purpose::Replay(Some(json)) = &self.route.purpose else {
            return Err(Failure::Error { text: String::new(), outcome: Outcome::Failed }.into());
        };
        if self.tool.has(Hook::Sees) && !self.look(|seen, call| sees(json, seen, call)) {
            self.rare().replayed.unevaluated.push("sees");
        }
        Ok(json.to_string())
    }
}
