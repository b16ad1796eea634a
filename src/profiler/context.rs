//! Regions for work that moves between threads, as under rayon and tokio.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{self, Poll};

#[cfg(feature = "measure")]
use super::engine::{ContextData, EnteredContext, VisitData};
use crate::live::{live, state, unwind_safe};

/// A set of open regions, as a value that can go to another thread.
///
/// A launch belongs to the regions that are open on its thread. A pool's thread has none of its caller's,
/// and may be in the middle of someone else's. So take the context where the work is handed out, and run
/// the work in it:
///
/// ```
/// let profiler = kernelscope::global();
/// profiler.region("attention").zone().run(|| {
///     let here = profiler.context();
///     std::thread::scope(|pool| {
///         pool.spawn(|| here.run(|| profiler.kernel("head").zone().run(|| ())));
///     });
/// });
/// ```
///
/// The default context has no regions.
#[derive(Clone, Copy, Default)]
pub struct Context(pub(super) state!(ContextData));

impl Context {
    /// Runs `work` in this context's regions, instead of those that are open on the thread.
    ///
    /// If a kernel is open on the thread, as when a pool takes up another job while it waits, the time
    /// of `work` is left out of that kernel's self time. That is not so for a context that was taken
    /// inside that same launch, whose work is the kernel's own.
    #[inline]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        let _guard = self.enter();
        #[cfg(feature = "measure")]
        self.0.warn_if_future::<R>();
        work()
    }

    /// Like [`run`](Self::run), until the guard drops.
    #[inline]
    pub fn enter(self) -> ContextGuard {
        ContextGuard {
            _entered: live!(self.0.enter()),
            _not_send: PhantomData,
        }
    }

    /// Makes a future that runs each poll of `future` in this context, on whichever thread polls it.
    #[inline]
    pub fn wrap<F: IntoFuture>(self, future: F) -> impl Future<Output = F::Output> + use<F> {
        InContext {
            context: self,
            future: future.into_future(),
        }
    }
}

/// Gives the thread its earlier regions back when it drops. See [`Context::enter`].
///
/// It cannot leave its thread, so a task that holds one across an `.await` cannot be spawned:
///
/// ```compile_fail
/// fn spawn(_: impl Future + Send) {}
/// spawn(async {
///     let _guard = kernelscope::global().context().enter();
///     std::future::ready(()).await;
/// });
/// ```
#[must_use = "the context is left as soon as this drops"]
pub struct ContextGuard {
    _entered: state!(EnteredContext),
    _not_send: PhantomData<*mut ()>,
}

/// A value with nothing to drop is not held across an `.await`, so the mistake would compile in this build.
#[cfg(not(feature = "measure"))]
impl Drop for ContextGuard {
    #[inline]
    fn drop(&mut self) {}
}

/// One visit to a region, which may span threads and `.await`s. It ends when it drops. See
/// [`Zone::start`](crate::Zone::start).
///
/// A visit opens its region on no thread. Work joins it through its [`context`](Self::context):
///
/// ```
/// # async fn answer() {}
/// async fn handle(chat: kernelscope::Kernel) {
///     let request = chat.zone().start();
///     request.context().wrap(answer()).await;
/// }
/// ```
#[must_use = "the visit ends as soon as this drops"]
pub struct Visit(pub(super) state!(VisitData));

impl Visit {
    /// The context inside this visit.
    #[inline]
    pub fn context(&self) -> Context {
        Context(live!(self.0.context()))
    }
}

struct InContext<F> {
    context: Context,
    future: F,
}

impl<F: Future> Future for InContext<F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<F::Output> {
        let _guard = self.context.enter();
        // SAFETY: the field is never moved out, and this type has no `Drop` or `Unpin` of its own.
        unsafe { self.map_unchecked_mut(|this| &mut this.future) }.poll(task)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: Vec<&str> = live!(self.0.path());
        f.debug_tuple("Context").field(&path).finish()
    }
}

impl fmt::Debug for ContextGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ContextGuard").finish_non_exhaustive()
    }
}

impl fmt::Debug for Visit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Visit").field(&self.context()).finish()
    }
}

unwind_safe!(Context, ContextGuard, Visit);
