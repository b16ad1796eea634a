//! The user's sinks, behind a wall that keeps their failures from the program.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::RwLock;

use super::custom::Sink;
use super::trace::PATIENCE;

struct Outlet {
    sink: Arc<dyn Sink>,
    name: String,
    has_failed: AtomicBool,
}

/// The sinks that still work.
pub(crate) struct Outlets(RwLock<Vec<Outlet>>);

impl Outlets {
    pub(crate) fn new(sinks: &[Arc<dyn Sink>]) -> Self {
        let outlet = |sink: &Arc<dyn Sink>| Outlet {
            sink: Arc::clone(sink),
            name: sink.name().to_owned(),
            has_failed: AtomicBool::new(false),
        };
        Self(RwLock::new(sinks.iter().map(outlet).collect()))
    }

    /// Calls each sink, drops those that fail, and says whether any worked.
    pub(crate) fn call(
        &self,
        call: impl Fn(&dyn Sink) -> io::Result<()>,
        warn: impl Fn(String),
    ) -> bool {
        // The lock is taken alone only for an instant, but in a forked child that can last for ever.
        let Some(outlets) = self.0.try_read_for(PATIENCE) else {
            return false;
        };
        let working = (outlets.iter()).filter(|outlet| outlet.call(&call, &warn));
        let (working, all) = (working.count(), outlets.len());
        drop(outlets);
        if working < all
            && let Some(mut outlets) = self.0.try_write()
        {
            let failed = outlets.extract_if(.., |outlet| outlet.has_failed.load(Relaxed));
            let failed: Vec<_> = failed.collect();
            // A sink's own `Drop` runs without the lock.
            drop((outlets, failed));
        }
        working > 0
    }

    /// Waits for the calls that are under way, and then finishes each sink and lets it go.
    pub(crate) fn finish(&self, warn: impl Fn(String)) {
        let taken = (self.0.try_write_for(5 * PATIENCE)).map(|mut all| std::mem::take(&mut *all));
        let Some(outlets) = taken else {
            return warn(
                "the sinks are not finished, because a call to one has not returned".into(),
            );
        };
        for outlet in outlets {
            outlet.call(|sink| sink.finish(), &warn);
        }
    }
}

impl Outlet {
    /// Makes one call, and says whether it worked. The first failure goes to `warn`.
    fn call(&self, call: impl Fn(&dyn Sink) -> io::Result<()>, warn: impl Fn(String)) -> bool {
        if self.has_failed.load(Relaxed) {
            return false;
        }
        let cause = match catch_unwind(AssertUnwindSafe(|| call(&*self.sink))) {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".to_owned(),
        };
        if !self.has_failed.swap(true, Relaxed) {
            warn(format!(
                "the sink `{}` is dropped, and its output is incomplete: {cause}",
                self.name
            ));
        }
        false
    }
}
