//! Step 5: one write at a time to a resource, within a process. The store does the same across them.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};
use std::sync::Mutex;
use std::time::Duration;

use hashbrown::HashTable;
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::runtime::within;
use crate::sync::{Padded, lock};

const SHARDS: usize = 64;

/// Locks are known by a keyed hash of their name. A collision would only make one write wait.
pub(super) struct Locks {
    hasher: foldhash::quality::RandomState,
    shards: [Padded<Mutex<HashTable<Queue>>>; SHARDS],
}

/// It exists for as long as the lock is held.
struct Queue {
    key: u64,
    waiting: VecDeque<oneshot::Sender<()>>,
    handovers: u64,
}

/// The locks of one write, released on drop.
pub(super) struct Held<'a> {
    locks: &'a Locks,
    /// Those that it wants, of which it has the first `taken`.
    keys: SmallVec<[u64; 2]>,
    taken: usize,
    /// Its place in the queue for the next, which may be handed over at any moment.
    awaited: Option<oneshot::Receiver<()>>,
}

impl Locks {
    pub(super) fn new() -> Self {
        Self { hasher: Default::default(), shards: std::array::from_fn(|_| Padded::default()) }
    }

    pub(super) fn key(&self, name: impl Hash) -> u64 {
        self.hasher.hash_one(name)
    }

    pub(super) fn none(&self) -> Held<'_> {
        Held { locks: self, keys: SmallVec::new(), taken: 0, awaited: None }
    }

    // A table uses the bits at either end of a hash.
    fn shard(&self, key: u64) -> &Mutex<HashTable<Queue>> {
        &self.shards[(key >> 32) as usize % SHARDS]
    }

    fn handovers(&self, key: u64) -> Option<u64> {
        lock(self.shard(key)).find(key, |queue| queue.key == key).map(|queue| queue.handovers)
    }

    /// Takes the lock if it is free, and otherwise joins its queue.
    fn take(&self, key: u64) -> Option<oneshot::Receiver<()>> {
        let mut shard = lock(self.shard(key));
        if let Some(queue) = shard.find_mut(key, |queue| queue.key == key) {
            return Some(queue.join());
        }
        shard.insert_unique(key, Queue { key, waiting: VecDeque::new(), handovers: 0 }, |queue| queue.key);
        None
    }

    fn release(&self, key: u64) {
        if let Ok(mut queue) = lock(self.shard(key)).find_entry(key, |queue| queue.key == key)
            && (queue.get().waiting.is_empty() || !queue.get_mut().hand_over())
        {
            queue.remove();
        }
    }
}

impl Queue {
    #[cold]
    fn join(&mut self) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        if self.waiting.len() == self.waiting.capacity() {
            self.waiting.retain(|waiter| !waiter.is_closed());
        }
        self.waiting.push_back(sender);
        receiver
    }

    /// Whether anyone was still waiting.
    #[cold]
    fn hand_over(&mut self) -> bool {
        self.handovers += 1;
        std::iter::from_fn(|| self.waiting.pop_front()).any(|next| next.send(()).is_ok())
    }
}

impl Held<'_> {
    pub(super) fn want(&mut self, key: u64) {
        self.keys.push(key);
    }

    /// Takes the wanted locks in sorted order. At one that is held, it queues for [`wait`](Self::wait).
    pub(super) fn take(&mut self) -> bool {
        if self.taken == 0 && self.keys.len() > 1 {
            self.keys.sort_unstable();
            self.keys.dedup();
        }
        while let Some(&key) = self.keys.get(self.taken) {
            if let Some(place) = self.locks.take(key) {
                self.awaited = Some(place);
                return false;
            }
            self.taken += 1;
        }
        true
    }

    /// Waits for the rest. It gives up, with that lock's key, only when one holder has kept a lock
    /// for `patience`: a queue that moves is no fault.
    pub(super) async fn wait(&mut self, patience: Duration) -> Result<(), u64> {
        while let Some(place) = &mut self.awaited {
            let key = self.keys[self.taken];
            let mut handovers = self.locks.handovers(key);
            while within(patience, &mut *place).await.is_none() {
                if std::mem::replace(&mut handovers, self.locks.handovers(key)) == handovers {
                    return Err(key);
                }
            }
            (self.awaited, self.taken) = (None, self.taken + 1);
            self.take();
        }
        Ok(())
    }

    #[cold]
    fn leave_queue(&mut self) {
        if let Some(mut place) = self.awaited.take() {
            place.close();
            self.taken += usize::from(place.try_recv().is_ok());
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if self.awaited.is_some() {
            self.leave_queue();
        }
        self.keys[..self.taken].iter().for_each(|key| self.locks.release(*key));
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;
    use crate::gate::runtime::block_on;

    fn asking<'a>(locks: &'a Locks, keys: &[u64]) -> Held<'a> {
        let mut held = locks.none();
        keys.iter().for_each(|key| held.want(*key));
        held.take();
        held
    }

    #[test]
    fn locks_are_taken_once_each_and_in_one_order() {
        let locks = Locks::new();
        assert_eq!(asking(&locks, &[2, 1]).keys[..], [1, 2]);
        let held = asking(&locks, &[2, 1, 2]);
        assert_eq!((&held.keys[..], held.taken), (&[1, 2][..], 2));
        assert_ne!(locks.key("a"), locks.key("b"));
    }

    #[test]
    fn a_lock_goes_to_each_in_turn_who_still_waits() {
        let locks = Locks::new();
        let mut holder = asking(&locks, &[1]);
        let queue: Vec<_> = (0..40).map(|_| asking(&locks, &[1])).step_by(2).collect();
        for mut next in queue {
            assert!(next.awaited.as_mut().unwrap().try_recv() == Err(oneshot::error::TryRecvError::Empty));
            drop(holder);
            assert_eq!(block_on(next.wait(Duration::MAX)), Ok(()));
            holder = next;
        }
        drop(holder);
        assert_eq!(locks.handovers(1), None);
    }

    #[test]
    fn a_waiter_gives_up_only_when_the_queue_has_stood_still() {
        let (locks, patience) = (Locks::new(), Duration::from_millis(300));
        let [first, _second, mut third] = [(); 3].map(|()| asking(&locks, &[1]));
        let mut waiting = pin!(third.wait(patience));
        let mut is_waiting = || waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending();
        assert!(is_waiting());
        drop(first);
        block_on(crate::gate::runtime::sleep(2 * patience));
        assert!(is_waiting());
        assert_eq!(block_on(waiting), Err(1));
    }
}
