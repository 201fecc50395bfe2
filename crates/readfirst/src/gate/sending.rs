//! Sends one call, by name and as JSON, down the path.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use super::current::catch;
use super::path::{Delivery, Purpose, Route};
use super::runtime::{self, BoxFuture, aside};
use super::trace::Trace;
use crate::data::message::ToolCall;

/// A call on its way. Its output is how it ended, and whether its tool writes.
///
/// It is polled in place. A write that is dropped unfinished goes on as a task, so that only
/// cancellation pays for a spawn.
pub(crate) struct Sending<'a> {
    trace: &'a Trace,
    call: Option<BoxFuture<'static, Delivery>>,
    writes: bool,
}

impl Trace {
    pub(crate) fn send(&self, call: ToolCall, number: u64, turn: u64, purpose: Purpose) -> Sending<'_> {
        let index = self.gate().0.registry.named(&call.name);
        let index = match self.take_call(&call.name, index, number, turn, &purpose) {
            Ok(index) => index,
            Err(refusal) => {
                let call = Some(aside(|| async { Delivery::Refusal(refusal) }));
                return Sending { trace: self, call, writes: false };
            }
        };
        let tool = &self.gate().0.registry.tools[index];
        let blocks = tool.runner.blocking && purpose.runs_body();
        let route = Route { trace: self.clone(), index, number, turn, purpose, sent: Some(call) };
        let mut call = (tool.runner.invoke)(route);
        if blocks {
            call = self.on_blocking_thread(call);
        }
        Sending { trace: self, call: Some(call), writes: tool.declaration.kind.writes() }
    }

    fn on_blocking_thread(&self, call: BoxFuture<'static, Delivery>) -> BoxFuture<'static, Delivery> {
        let (ticket, span) = (self.gate().0.background.subscribe(), tracing::Span::current());
        let work = runtime::nearest().spawn_blocking(move || {
            let _ticket = ticket;
            span.in_scope(|| runtime::block_on(call))
        });
        aside(|| async { work.await.unwrap_or_else(|_| panicked()) })
    }
}

impl Future for Sending<'_> {
    type Output = (Delivery, bool);

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(call) = &mut self.call else { return Poll::Pending };
        let delivery = ready!(pin!(catch(call.as_mut())).poll(cx)).unwrap_or_else(|_| panicked());
        self.call = None;
        Poll::Ready((delivery, self.writes))
    }
}

impl Drop for Sending<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = self.call.take_if(|_| self.writes) {
            self.trace.gate().in_background(&runtime::nearest(), call);
        }
    }
}

#[cold]
fn panicked() -> Delivery {
    Delivery::Failure("the tool panicked".into())
}
