//! The library's own thread, which keeps timers going whatever the caller's thread is doing.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::{Builder, EnterGuard, Handle};
use tokio::time::Sleep;

/// A future on the heap.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Builds a future on the heap. `Box::pin` would build it on the stack and copy all of it.
#[inline]
pub fn boxed<'a, F: Future + Send + 'a>(make: impl FnOnce() -> F) -> BoxFuture<'a, F::Output> {
    Box::<F>::into_pin(Box::write(Box::new_uninit(), make()))
}

/// A step that most calls skip. Kept aside, it adds nothing to their futures, nor to the code that
/// they run through.
#[cold]
#[inline(never)]
pub(crate) fn aside<'a, F: Future + Send + 'a>(step: impl FnOnce() -> F) -> BoxFuture<'a, F::Output> {
    boxed(step)
}

/// [`aside`], for a step that is not async.
#[cold]
#[inline(never)]
pub(crate) fn rarely<T>(step: impl FnOnce() -> T) -> T {
    step()
}

/// The library's runtime, started on first use.
#[expect(
    clippy::expect_used,
    reason = "a process that can start no thread has no way to go on, as with allocation"
)]
pub(crate) fn own() -> &'static Handle {
    static HANDLE: LazyLock<Handle> = LazyLock::new(|| {
        let runtime = Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("readfirst could not start its runtime");
        let handle = runtime.handle().clone();
        let thread = thread::Builder::new().name("readfirst".into());
        thread
            .spawn(move || runtime.block_on(pending::<()>()))
            .expect("readfirst could not start its thread");
        handle
    });
    &HANDLE
}

/// The caller's runtime, or the library's if the caller has none.
pub(crate) fn nearest() -> Handle {
    Handle::try_current().unwrap_or_else(|_| own().clone())
}

pub(crate) fn sleep(span: Duration) -> Sleep {
    let _runtime = own().enter();
    tokio::time::sleep(span)
}

/// The future's output, or `None` once `limit` has passed. One that is ready sets no timer.
pub(crate) async fn within<F: Future>(limit: Duration, future: F) -> Option<F::Output> {
    let (mut future, mut timer) = (pin!(future), None);
    let started = std::time::Instant::now();
    poll_fn(|cx| match future.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => {
            // Unconstrained, or a body that always spends the task's budget would never time out.
            let start =
                || Box::pin(tokio::task::unconstrained(sleep(limit.saturating_sub(started.elapsed()))));
            timer.get_or_insert_with(start).as_mut().poll(cx).map(|()| None)
        }
    })
    .await
}

thread_local! {
    static BLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// While this thread is in [`block_on`], its runtime may be the very one that is blocked, so hooks
/// get the library's for their timers and sockets.
pub(crate) fn stand_in() -> Option<EnterGuard<'static>> {
    BLOCKED.get().then(|| own().enter())
}

/// Waits for `future` on this thread, inside a runtime or outside one, at any depth of nesting.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Blocked(bool);

    impl Drop for Blocked {
        fn drop(&mut self) {
            BLOCKED.set(self.0);
        }
    }

    let _blocked = Blocked(BLOCKED.replace(true));
    // Out of budget, tokio's primitives wait for the task to yield, and this one never does.
    let mut future = pin!(tokio::task::unconstrained(future));
    let signal = Arc::new(Signal { thread: thread::current(), woken: AtomicBool::new(false) });
    let waker = Waker::from(signal.clone());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        while !signal.woken.swap(false, Ordering::Acquire) {
            thread::park();
        }
    }
}

struct Signal {
    thread: Thread,
    woken: AtomicBool,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Ordering::Release);
        self.thread.unpark();
    }
}
