//! What a direct call finds around it, and how the gate runs code that is not its own.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::Poll;

use super::call::Call;
use super::runtime;
use super::trace::Trace;

tokio::task_local! {
    pub(crate) static CURRENT: Current;
}

pub(crate) enum Current {
    /// Inside `trace.run`.
    Trace(Trace),
    /// Inside a body or an async hook.
    Call(Call),
    /// Inside code whose reads the model never sees, and that has no call to put them in.
    Hidden,
}

pub(crate) type Panic = Box<dyn Any + Send>;

pub(crate) fn catch<F: Future + ?Sized>(
    mut future: Pin<&mut F>,
) -> impl Future<Output = Result<F::Output, Panic>> {
    poll_fn(move |cx| match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(cx))) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
}

// The panic's own message may hold anything, and the panic hook has already reported it.
const PANICKED: &str = "a hook panicked";

/// Runs a hook, which must not ground the model by what it calls, nor take the path down with it.
pub(crate) async fn guarded<F: Future>(current: Current, hook: F) -> Result<F::Output, &'static str> {
    let mut hook = pin!(CURRENT.scope(current, hook));
    let mut hook = pin!(catch(hook.as_mut()));
    poll_fn(|cx| {
        let _runtime = runtime::stand_in();
        hook.as_mut().poll(cx)
    })
    .await
    .map_err(|_| PANICKED)
}

/// [`guarded`], for a hook that is not async.
pub(crate) fn guarded_sync<T>(hook: impl FnOnce() -> T) -> Result<T, &'static str> {
    let (mut hook, mut value) = (Some(hook), None);
    run_hidden(&mut || value = hook.take().map(|hook| hook()));
    value.ok_or(PANICKED)
}

// Not generic, so that it is compiled once rather than for each tool.
fn run_hidden(hook: &mut dyn FnMut()) {
    let _ = catch_unwind(AssertUnwindSafe(|| CURRENT.sync_scope(Current::Hidden, hook)));
}
