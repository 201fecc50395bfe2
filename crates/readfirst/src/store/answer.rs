use std::fmt;
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};

use crate::data::BoxError;
use crate::data::error::GateError;

/// A store's answer, which is either at hand or on its way. Await it.
#[must_use = "the store does the work either way, but only the answer says whether it could"]
pub struct Answer<T>(State<T>);

enum State<T> {
    Ready(Option<Result<T, StoreError>>),
    /// The mutex is never locked. It only makes the answer `Sync`.
    Later(Mutex<Waiting<T>>),
}

type Waiting<T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send>>;

impl<T> Answer<T> {
    /// An answer that is at hand. It allocates nothing.
    pub fn ready(result: Result<T, StoreError>) -> Self {
        Self(State::Ready(Some(result)))
    }

    /// An answer that `waiting` will bring. The future only waits for work that is already under way.
    pub fn later(waiting: impl Future<Output = Result<T, StoreError>> + Send + 'static) -> Self {
        Self(State::Later(Mutex::new(Box::pin(waiting))))
    }

    /// Takes the result if it is at hand, and otherwise gives the answer back.
    pub(crate) fn now(self) -> Result<Result<T, StoreError>, Self> {
        match self.0 {
            State::Ready(Some(result)) => Ok(result),
            waiting => Err(Self(waiting)),
        }
    }
}

impl<T> Unpin for Answer<T> {}

impl<T> Future for Answer<T> {
    type Output = Result<T, StoreError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            State::Ready(result) => result.take().map_or(Poll::Pending, Poll::Ready),
            State::Later(waiting) => {
                waiting.get_mut().unwrap_or_else(PoisonError::into_inner).as_mut().poll(cx)
            }
        }
    }
}

impl<T> fmt::Debug for Answer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").finish_non_exhaustive()
    }
}

/// A store could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StoreError(BoxError);

impl StoreError {
    /// Wraps the cause. Its text may reach the model, so it must hold no credentials.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self(cause.into())
    }
}

impl From<StoreError> for GateError {
    fn from(error: StoreError) -> Self {
        Self::AuditUnavailable { cause: error.to_string() }
    }
}

impl From<StoreError> for Box<GateError> {
    #[cold]
    fn from(error: StoreError) -> Self {
        Self::new(error.into())
    }
}
