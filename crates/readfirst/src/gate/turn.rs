//! Calls as a model makes them: by name, as JSON, a message at a time.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use tokio::sync::RwLock;

use super::current::catch;
use super::path::{Delivery, Purpose, Route};
use super::runtime::{self, BoxFuture};
use super::trace::Trace;
use crate::data::message::{Reply, ToolCall};

/// How many calls of one message are in flight at once.
const WINDOW: usize = 64;

impl Trace {
    /// Runs all the calls of one model message, as one turn, and returns their replies in order.
    ///
    /// Reads that follow one another run side by side. A write waits for the calls before it, and
    /// those after it wait for the write. What the turn reads counts from the next turn on.
    ///
    /// If the future is dropped, none of its reads count, a write that has begun runs to its end,
    /// and one that has not is never made.
    pub fn dispatch<C>(&self, calls: C) -> impl Future<Output = Vec<Reply>> + Send + use<C>
    where
        C: IntoIterator<Item = ToolCall>,
    {
        let mut calls = calls.into_iter().fuse();
        let (first, rest): (_, Vec<_>) = (calls.next(), calls.collect());
        let trace = self.here();
        async move {
            let Some(first) = first else { return Vec::new() };
            let count = 1 + rest.len() as u64;
            let turn = trace.begin_turn(count, false);
            if rest.is_empty() {
                return vec![
                    trace.deliver(turn, count, pin!(trace.answer(first, turn, turn, Purpose::Run))).await,
                ];
            }
            Box::pin(async {
                let order = RwLock::new(());
                let calls = std::iter::once(first).chain(rest).zip(turn..);
                let replies = calls.map(|(call, number)| trace.answer_in_order(&order, call, number, turn));
                trace.deliver(turn, count, pin!(join(replies))).await
            })
            .await
        }
    }

    /// Opens a turn, for a host that gets a message's calls one by one. Direct calls made while it
    /// is open belong to it too. It ends when it is dropped or the next turn begins.
    ///
    /// ```
    /// # async fn stream(trace: readfirst::Trace, calls: Vec<readfirst::ToolCall>) {
    /// let turn = trace.turn();
    /// for call in calls {
    ///     println!("{}", turn.dispatch(call).await.text());
    /// }
    /// # }
    /// ```
    #[must_use = "the turn ends when it is dropped"]
    pub fn turn(&self) -> Turn {
        let trace = self.here();
        Turn { number: trace.begin_turn(1, true), trace, order: RwLock::new(()) }
    }

    fn begin_turn(&self, numbers: u64, open: bool) -> u64 {
        let turn = self.reserve(numbers);
        let open_turn = &self.inner.open_turn;
        if self.own_callers().next().is_none() && (open || open_turn.load(Ordering::SeqCst) != 0) {
            open_turn.store(if open { turn } else { 0 }, Ordering::SeqCst);
        }
        turn
    }

    /// Awaits the replies to `count` calls from number `first`, and abandons those calls if dropped.
    ///
    /// The caller owns `replies` and so drops it later: a write must find itself abandoned before
    /// it goes on alone.
    async fn deliver<F: Future>(&self, first: u64, count: u64, replies: Pin<&mut F>) -> F::Output {
        struct Undelivered<'a>(&'a Trace, u64, u64);

        impl Drop for Undelivered<'_> {
            fn drop(&mut self) {
                let Self(trace, first, last) = *self;
                trace.ledger().abandon(trace.call_id(first)..=trace.call_id(last), first);
            }
        }

        let undelivered = Undelivered(self, first, first + count - 1);
        let replies = replies.await;
        std::mem::forget(undelivered);
        replies
    }

    // The lock is first come, first served, so calls go in the order that they are first polled.
    async fn answer_in_order(&self, order: &RwLock<()>, call: ToolCall, number: u64, turn: u64) -> Reply {
        let registry = &self.gate().0.registry;
        let writes =
            registry.named(&call.name).is_some_and(|tool| registry.tools[tool].declaration.kind.writes());
        let _alone = if writes { Some(tokio::task::unconstrained(order.write()).await) } else { None };
        let _together = if writes { None } else { Some(tokio::task::unconstrained(order.read()).await) };
        self.answer(call, number, turn, Purpose::Run).await
    }

    pub(crate) async fn answer(&self, call: ToolCall, number: u64, turn: u64, purpose: Purpose) -> Reply {
        let (name, id) = (call.name.clone(), call.id.clone());
        let (delivery, writes) = self.send(call, number, turn, purpose).await;
        Reply { name, id, call: self.call_id(number), content: delivery.into_content(writes) }
    }

    /// Sends one call down the path. Also says whether its tool writes.
    pub(crate) async fn send(
        &self,
        call: ToolCall,
        number: u64,
        turn: u64,
        purpose: Purpose,
    ) -> (Delivery, bool) {
        let runs_body = purpose.runs_body();
        let route = match Route::named(self, call, number, turn, purpose) {
            Ok(route) => route,
            Err(refusal) => return (Delivery::refusal(refusal), false),
        };
        let tool = &self.gate().0.registry.tools[route.index];
        let writes = tool.declaration.kind.writes();
        let mut running =
            Outliving { call: Some((tool.runner.invoke)(route)), trace: self, outlives: writes };
        let delivery = match running.call.take_if(|_| tool.runner.blocking && runs_body) {
            Some(call) => Box::pin(self.on_blocking_thread(call)).await,
            None => catch(Pin::new(&mut running)).await.ok(),
        };
        running.call = None;
        (delivery.unwrap_or_else(|| Delivery::Failure("the tool panicked".into())), writes)
    }

    async fn on_blocking_thread(&self, call: BoxFuture<'static, Delivery>) -> Option<Delivery> {
        let (ticket, span) = (self.gate().0.background.subscribe(), tracing::Span::current());
        let work = move || {
            let _ticket = ticket;
            span.in_scope(|| runtime::block_on(call))
        };
        runtime::nearest().spawn_blocking(work).await.ok()
    }
}

/// The calls of one model message, taken one by one. See [`Trace::turn`].
#[derive(Debug)]
pub struct Turn {
    trace: Trace,
    number: u64,
    order: RwLock<()>,
}

impl Turn {
    /// Runs one call of this turn. Calls that are awaited together are ordered as in
    /// [`Trace::dispatch`], by when each is first polled.
    pub async fn dispatch(&self, call: ToolCall) -> Reply {
        let number = self.trace.reserve(1);
        self.trace
            .deliver(number, 1, pin!(self.trace.answer_in_order(&self.order, call, number, self.number)))
            .await
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ =
            self.trace.inner.open_turn.compare_exchange(self.number, 0, Ordering::SeqCst, Ordering::SeqCst);
    }
}

/// Polls a call in place. If it is a write and is dropped unfinished, it goes on as a task, so
/// that only cancellation pays for a spawn.
struct Outliving<'a> {
    call: Option<BoxFuture<'static, Delivery>>,
    trace: &'a Trace,
    outlives: bool,
}

impl Future for Outliving<'_> {
    type Output = Delivery;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Delivery> {
        self.call.as_mut().map_or(Poll::Pending, |call| call.as_mut().poll(cx))
    }
}

impl Drop for Outliving<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.call.take_if(|_| self.outlives) {
            self.trace.gate().in_background(&runtime::nearest(), call);
        }
    }
}

async fn join<F: Future<Output = Reply>>(replies: impl Iterator<Item = F>) -> Vec<Reply> {
    let mut waiting = replies.map(Box::pin).enumerate().fuse();
    let (mut running, mut done) = (Vec::new(), Vec::new());
    poll_fn(|cx| {
        let mut pending = |(index, reply): &mut (usize, Pin<Box<F>>)| match reply.as_mut().poll(cx) {
            Poll::Ready(reply) => {
                done.push((*index, reply));
                false
            }
            Poll::Pending => true,
        };
        running.retain_mut(&mut pending);
        while running.len() < WINDOW
            && let Some(mut next) = waiting.next()
        {
            if pending(&mut next) {
                running.push(next);
            }
        }
        if running.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, reply)| reply).collect()
}
