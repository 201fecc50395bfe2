//! The thread that does a store's I/O, so that callers need no runtime and may block their own.

use std::sync::Arc;
use std::thread::JoinHandle;

use readfirst::store::{Answer, StoreError};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{Semaphore, oneshot};

use crate::error::Fault;
use crate::writer::Writer;

/// How many lookups, queries and plan changes may be under way.
const MOST_TASKS: u32 = 65_536;

/// Dropping it waits for the work that it was given.
pub(crate) struct Worker {
    runtime: Handle,
    tasks: Arc<Semaphore>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Worker {
    pub(crate) fn start(writer: Writer) -> std::io::Result<Self> {
        let tasks = Arc::new(Semaphore::new(MOST_TASKS as usize));
        let (stop, stopping) = oneshot::channel();
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, all_tasks) = (runtime.handle().clone(), tasks.clone());
        let thread = std::thread::Builder::new().name("readfirst-postgres".into()).spawn(move || {
            let (close, closing) = oneshot::channel();
            let winding_down = async {
                let _ = stopping.await;
                let _ = all_tasks.acquire_many(MOST_TASKS).await;
                drop(close);
            };
            runtime.block_on(async { tokio::join!(writer.run(closing), winding_down) });
            // A name lookup cannot be cancelled, and must not hold up the drop.
            runtime.shutdown_background();
        })?;
        Ok(Self { runtime: handle, tasks, running: Some((stop, thread)) })
    }

    /// Runs `work` for as long as the thread lives.
    pub(crate) fn background(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(work);
    }

    pub(crate) fn run<T: Send + 'static, E: Into<StoreError>>(
        &self,
        work: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> Answer<T> {
        let Ok(place) = self.tasks.clone().try_acquire_owned() else {
            return Answer::ready(Err(Fault::refused("too many requests are waiting").into()));
        };
        let task = self.runtime.spawn(async move {
            let _place = place;
            work.await.map_err(Into::into)
        });
        Answer::later(async { task.await.map_err(|_| Fault::closed())? })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A waker that this thread drops can own the last handle to the store.
            if thread.thread().id() != std::thread::current().id() {
                let _ = thread.join();
            }
        }
    }
}
