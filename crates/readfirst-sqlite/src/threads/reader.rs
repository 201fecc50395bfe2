//! A thread with a connection of its own, which never waits for a sync or a writer's lock.

use std::io;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use rusqlite::Connection;

use super::{Pending, pending};
use crate::error::Result;

const CAPACITY: usize = 16_384;

type Job = Box<dyn FnOnce(&Connection) + Send>;

/// Dropping it ends the thread, once that has done what it was given.
pub(crate) struct Reader(SyncSender<Job>);

impl Reader {
    pub(crate) fn spawn(name: &str, db: Connection) -> io::Result<(Self, JoinHandle<()>)> {
        let (sender, jobs) = sync_channel::<Job>(CAPACITY);
        let thread = thread::Builder::new().name(name.into());
        Ok((Self(sender), thread.spawn(move || jobs.into_iter().for_each(|job| job(&db)))?))
    }

    pub(crate) fn ask<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (reply, pending) = pending();
        let _ = self.0.try_send(Box::new(move |db| drop(reply.send(read(db)))));
        pending
    }
}
