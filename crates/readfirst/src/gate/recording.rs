//! Work that goes on after the caller has its answer, or has gone away.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;

use super::{Gate, runtime};
use crate::data::record::Record;
use crate::data::row::End;
use crate::store::{Event, StoreError};

/// Tries for about an hour to record how a body ended.
pub(super) const PERSISTENTLY: u32 = 720;

/// Tries for a few seconds. For a row that probably never reached the store, and of which there
/// is one for each write refused while the store is down.
pub(super) const BRIEFLY: u32 = 6;

const LONGEST_PAUSE: Duration = Duration::from_secs(5);

impl Gate {
    /// Spawns `work`, for [`Gate::shutdown`] to wait for.
    pub(crate) fn in_background(&self, runtime: &Handle, work: impl Future<Output: Send> + Send + 'static) {
        let ticket = self.0.background.subscribe();
        runtime.spawn(async move {
            let _ticket = ticket;
            work.await;
        });
    }

    /// Waits for the endings that are being retried, but not for as long as they keep trying.
    pub(super) async fn await_endings(&self) -> Result<(), StoreError> {
        if self.0.unrecorded.is_closed() {
            return Ok(());
        }
        self.0.store.flush().await?;
        runtime::within(4 * LONGEST_PAUSE, self.0.unrecorded.closed()).await.ok_or_else(|| {
            StoreError::new(format!(
                "the ends of {} writes are not on record",
                self.0.unrecorded.receiver_count()
            ))
        })
    }

    /// Hands `end` to the store now, and again in the background until the store takes it. If it
    /// never does, the row's lease expires and it becomes unknown.
    pub(super) fn record_end(&self, record: Arc<Record>, end: End, tries: u32) {
        let store = self.0.store.clone();
        let mut answer = store.amend(&record, Event::Ended(end.clone()));
        let ticket = self.0.unrecorded.subscribe();
        runtime::own().spawn(async move {
            let _ticket = ticket;
            let mut pause = Duration::from_millis(50);
            for _ in 0..tries {
                let Err(error) = answer.await else { return };
                tracing::warn!(readfirst.call.id = %record.id, %error, "the end of a write is not yet on record");
                runtime::sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
                answer = store.amend(&record, Event::Ended(end.clone()));
            }
        });
    }
}
