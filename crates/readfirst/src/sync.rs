//! Two small conveniences over `std::sync`.

use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under the library's mutexes, so poison never means a broken invariant.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a value on cache lines of its own, so that threads on neighbouring shards do not contend.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
