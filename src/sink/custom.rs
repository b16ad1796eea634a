//! The output that users write themselves.

use std::io;
use std::sync::Arc;

use crate::event::Interval;
use crate::executable::Executable;

/// Receives every launch that passes the filter, with or without a viewer.
///
/// A sink is called on the thread that finishes the launch, so on several at once, and its time is
/// added to the program's. One that returns an error or panics is reported and dropped, and the
/// program goes on. It must not call back into the profiler or its timers.
///
/// ```
/// use kernelscope::sink::{Interval, Sink};
/// use kernelscope::{Options, Profiler};
/// use std::time::Duration;
///
/// struct SlowLaunches;
///
/// impl Sink for SlowLaunches {
///     fn interval(&self, launch: &Interval<'_>) -> std::io::Result<()> {
///         if launch.duration() > Duration::from_millis(10) {
///             println!("{:?} took {:?}", launch.name(), launch.duration());
///         }
///         Ok(())
///     }
/// }
///
/// let profiler = Profiler::new(Options::new().sink(SlowLaunches))?;
/// # Ok::<(), kernelscope::SetupError>(())
/// ```
pub trait Sink: Send + Sync + 'static {
    /// An executable was loaded under `identifier`.
    fn executable(&self, identifier: &str, executable: &Executable) -> io::Result<()> {
        let _ = (identifier, executable);
        Ok(())
    }

    /// A launch has finished.
    fn interval(&self, interval: &Interval<'_>) -> io::Result<()>;

    /// A [region](crate::Profiler::region) has ended. Regions are not launches, so they never come
    /// to [`interval`](Self::interval).
    fn region(&self, region: &Interval<'_>) -> io::Result<()> {
        let _ = region;
        Ok(())
    }

    /// For the command: a batch has delivered a host call, or a device's launch that the filter leaves out.
    #[doc(hidden)]
    fn unlisted(&self, interval: &Interval<'_>) -> io::Result<()> {
        let _ = interval;
        Ok(())
    }

    /// The profiler has finished, and calls this sink no more.
    fn finish(&self) -> io::Result<()> {
        Ok(())
    }

    /// What warnings call this sink.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }
}

/// Lets the caller keep a handle, and read what the sink gathered.
impl<S: Sink + ?Sized> Sink for Arc<S> {
    fn executable(&self, identifier: &str, executable: &Executable) -> io::Result<()> {
        (**self).executable(identifier, executable)
    }

    fn interval(&self, interval: &Interval<'_>) -> io::Result<()> {
        (**self).interval(interval)
    }

    fn region(&self, region: &Interval<'_>) -> io::Result<()> {
        (**self).region(region)
    }

    fn unlisted(&self, interval: &Interval<'_>) -> io::Result<()> {
        (**self).unlisted(interval)
    }

    fn finish(&self) -> io::Result<()> {
        (**self).finish()
    }

    fn name(&self) -> &str {
        (**self).name()
    }
}
