//! The threads that do the store's I/O, and how work reaches them.

pub(crate) mod queue;
pub(crate) mod reader;
mod request;
pub(crate) mod writer;

use readfirst::store::{Answer, StoreError};
use tokio::sync::oneshot;

use crate::error::{Error, Result};

/// The result of work that has been handed to a thread.
pub(crate) struct Pending<T>(oneshot::Receiver<Result<T>>);

fn pending<T>() -> (oneshot::Sender<Result<T>>, Pending<T>) {
    let (reply, pending) = oneshot::channel();
    (reply, Pending(pending))
}

/// A thread answers all the work that it takes, so work with no answer was never queued.
fn turned_away<T>(_: oneshot::error::RecvError) -> Result<T> {
    Err(Error::refused("the store has too much work waiting"))
}

impl<T> Pending<T> {
    /// Only for the store's own threads.
    pub(crate) fn wait(self) -> Result<T> {
        self.0.blocking_recv().unwrap_or_else(turned_away)
    }
}

impl<T: Send + 'static> From<Pending<T>> for Answer<T> {
    fn from(pending: Pending<T>) -> Self {
        Self::later(async { pending.0.await.unwrap_or_else(turned_away).map_err(StoreError::new) })
    }
}
