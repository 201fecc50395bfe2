//! Calls as a model makes them: by name, as JSON, a message at a time.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering;
use std::task::Poll;

use tokio::sync::RwLock;

use super::path::Purpose;
use super::runtime::aside;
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
        let first = calls.next();
        let rest =
            calls.next().map_or_else(Vec::new, |second| std::iter::once(second).chain(calls).collect());
        let trace = self.here();
        async move {
            let Some(first) = first else { return Vec::new() };
            let count = 1 + rest.len() as u64;
            let turn = trace.begin_turn(count, false);
            if rest.is_empty() {
                let reply = pin!(trace.answer(first, turn, turn));
                return vec![Undelivered::new(&trace, turn, count).until(reply).await];
            }
            let replies = aside(|| trace.answer_all(std::iter::once(first).chain(rest), turn));
            Undelivered::new(&trace, turn, count).until(pin!(replies)).await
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

    async fn answer_all(&self, calls: impl Iterator<Item = ToolCall>, turn: u64) -> Vec<Reply> {
        let order = RwLock::new(());
        join(calls.zip(turn..).map(|(call, number)| self.answer_in_order(&order, call, number, turn))).await
    }

    // The lock is first come, first served, so calls go in the order that they are first polled.
    async fn answer_in_order(&self, order: &RwLock<()>, call: ToolCall, number: u64, turn: u64) -> Reply {
        let registry = &self.gate().0.registry;
        let writes =
            registry.named(&call.name).is_some_and(|tool| registry.tools[tool].declaration.kind.writes());
        let _alone = if writes { Some(tokio::task::unconstrained(order.write()).await) } else { None };
        let _together = if writes { None } else { Some(tokio::task::unconstrained(order.read()).await) };
        self.answer(call, number, turn).await
    }

    fn answer(&self, call: ToolCall, number: u64, turn: u64) -> impl Future<Output = Reply> {
        let (name, id) = (call.name.clone(), call.id.clone());
        let sent = self.send(call, number, turn, Purpose::Run);
        async move {
            let (delivery, writes) = sent.await;
            Reply { name, id, call: self.call_id(number), content: delivery.into_content(writes) }
        }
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
        let reply = pin!(self.trace.answer_in_order(&self.order, call, number, self.number));
        Undelivered::new(&self.trace, number, 1).until(reply).await
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ =
            self.trace.inner.open_turn.compare_exchange(self.number, 0, Ordering::SeqCst, Ordering::SeqCst);
    }
}

/// Calls whose replies the host does not have yet. Dropping it abandons them.
struct Undelivered<'a> {
    trace: Option<&'a Trace>,
    first: u64,
    count: u64,
}

impl<'a> Undelivered<'a> {
    fn new(trace: &'a Trace, first: u64, count: u64) -> Self {
        Self { trace: Some(trace), first, count }
    }

    /// The caller owns `replies` and so drops it later: a write must find itself abandoned before
    /// it goes on alone.
    async fn until<F: Future>(mut self, replies: Pin<&mut F>) -> F::Output {
        let replies = replies.await;
        self.trace = None;
        replies
    }
}

impl Drop for Undelivered<'_> {
    fn drop(&mut self) {
        if let Some(trace) = self.trace {
            let calls = trace.call_id(self.first)..=trace.call_id(self.first + self.count - 1);
            trace.ledger().abandon(calls, self.first);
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
