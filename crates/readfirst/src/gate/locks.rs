//! Step 5: one write at a time to a resource, within a process. The store does the same across them.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;
use std::time::Duration;

use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::runtime::within;
use crate::data::Map;
use crate::sync::{Padded, lock};

const SHARDS: usize = 64;

/// Locks are known by a keyed hash of their name. A collision would only make one write wait.
pub(super) struct Locks {
    hasher: foldhash::quality::RandomState,
    shards: [Padded<Mutex<Map<u64, Queue>>>; SHARDS],
}

/// It exists for as long as the lock is held.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<oneshot::Sender<()>>,
    handovers: u64,
}

/// The locks of one write, released on drop.
pub(super) struct Held<'a> {
    locks: &'a Locks,
    keys: SmallVec<[u64; 2]>,
    /// The lock being waited for, which may be handed over at any moment.
    awaited: Option<(u64, oneshot::Receiver<()>)>,
}

impl Locks {
    pub(super) fn new() -> Self {
        Self { hasher: Default::default(), shards: std::array::from_fn(|_| Padded::default()) }
    }

    pub(super) fn key(&self, name: impl Hash) -> u64 {
        self.hasher.hash_one(name)
    }

    pub(super) fn none(&self) -> Held<'_> {
        Held { locks: self, keys: SmallVec::new(), awaited: None }
    }

    fn shard(&self, key: u64) -> &Mutex<Map<u64, Queue>> {
        &self.shards[key as usize % SHARDS]
    }

    fn handovers(&self, key: u64) -> Option<u64> {
        lock(self.shard(key)).get(&key).map(|queue| queue.handovers)
    }

    fn release(&self, key: u64) {
        let mut shard = lock(self.shard(key));
        let Entry::Occupied(mut entry) = shard.entry(key) else { return };
        let queue = entry.get_mut();
        queue.handovers += 1;
        if !std::iter::from_fn(|| queue.waiting.pop_front()).any(|next| next.send(()).is_ok()) {
            entry.remove();
        }
    }
}

impl Held<'_> {
    /// Takes the lock if it is free, and otherwise joins its queue for [`wait`](Self::wait).
    pub(super) fn take(&mut self, key: u64) -> bool {
        match lock(self.locks.shard(key)).entry(key) {
            Entry::Vacant(free) => {
                free.insert(Queue::default());
                self.keys.push(key);
                true
            }
            Entry::Occupied(mut held) => {
                let (sender, receiver) = oneshot::channel();
                let waiting = &mut held.get_mut().waiting;
                if waiting.len() == waiting.capacity() {
                    waiting.retain(|waiter| !waiter.is_closed());
                }
                waiting.push_back(sender);
                self.awaited = Some((key, receiver));
                false
            }
        }
    }

    /// Gives up only when one holder has kept the lock for `patience`: a queue that moves is no fault.
    pub(super) async fn wait(&mut self, patience: Duration) -> bool {
        let Some((key, receiver)) = &mut self.awaited else { return true };
        let key = *key;
        let mut handovers = self.locks.handovers(key);
        while within(Some(patience), &mut *receiver).await.is_none() {
            if std::mem::replace(&mut handovers, self.locks.handovers(key)) == handovers {
                return false;
            }
        }
        self.awaited = None;
        self.keys.push(key);
        true
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if let Some((key, receiver)) = &mut self.awaited {
            receiver.close();
            self.keys.extend(receiver.try_recv().map(|()| *key));
        }
        self.keys.iter().for_each(|key| self.locks.release(*key));
    }
}
