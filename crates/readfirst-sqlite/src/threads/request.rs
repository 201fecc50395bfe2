//! Work for the writer that somebody is waiting on.

use tokio::sync::oneshot;

use super::{Pending, pending};
use crate::error::{Error, Result};
use crate::tables::tx::Tx;

pub(super) trait Request: Send {
    /// Does the work. It is done again if the transaction is rolled back.
    fn run(&mut self, tx: &mut Tx<'_>) -> Result<()>;

    /// Whether the answer to the last run must wait for the disk.
    fn is_durable(&self) -> bool;

    fn answer(self: Box<Self>, failure: Option<&Error>);
}

struct Work<F, T> {
    work: F,
    result: Option<T>,
    durable: bool,
    reply: oneshot::Sender<Result<T>>,
}

pub(super) fn request<T: Send + 'static>(
    work: impl Fn(&mut Tx<'_>) -> Result<T> + Send + 'static,
) -> (Box<dyn Request>, Pending<T>) {
    let (reply, pending) = pending();
    (Box::new(Work { work, result: None, durable: false, reply }), pending)
}

impl<F: Fn(&mut Tx<'_>) -> Result<T> + Send, T: Send> Request for Work<F, T> {
    fn run(&mut self, tx: &mut Tx<'_>) -> Result<()> {
        tx.durable = false;
        self.result = Some((self.work)(tx)?);
        self.durable = tx.durable;
        Ok(())
    }

    fn is_durable(&self) -> bool {
        self.durable
    }

    fn answer(self: Box<Self>, failure: Option<&Error>) {
        if let Some(result) = failure.map(|error| Err(Error::refused(error))).or(self.result.map(Ok)) {
            let _ = self.reply.send(result);
        }
    }
}
