//! Keeps a sink's failure from the program.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Sink;

/// A sink, for as long as it works.
pub(crate) struct Outlet {
    sink: Arc<dyn Sink>,
    name: String,
    failed: AtomicBool,
}

impl Outlet {
    pub(crate) fn new(sink: Arc<dyn Sink>) -> Self {
        Self {
            name: sink.name().to_owned(),
            sink,
            failed: AtomicBool::new(false),
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failed.load(Relaxed)
    }

    /// Makes one call, and says whether it worked. The first failure goes to `warn`.
    pub(crate) fn call(
        &self,
        call: impl FnOnce(&dyn Sink) -> io::Result<()>,
        warn: impl FnOnce(String),
    ) -> bool {
        if self.has_failed() {
            return false;
        }
        let cause = match catch_unwind(AssertUnwindSafe(|| call(&*self.sink))) {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".to_owned(),
        };
        if !self.failed.swap(true, Relaxed) {
            warn(format!(
                "the sink `{}` is dropped, and its output is incomplete: {cause}",
                self.name
            ));
        }
        false
    }
}
