//! A launch that waits in a command buffer.

use crate::profiler::Zone;

/// A [`Zone`] to keep from when its commands are recorded until they are submitted, which may be on
/// another thread. It remembers the regions that are open now, and leaves out the zone's text.
///
/// ```
/// use kernelscope::device::{RecordedZone, Timeline};
///
/// let profiler = kernelscope::global();
/// let timeline = Timeline::builder("queue 0").build(profiler)?;
/// let recorded = RecordedZone::new(profiler.kernel("softmax").zone().flops(1024));
/// let launch = std::thread::spawn(move || timeline.submit(recorded)).join();
/// # Ok::<(), kernelscope::SetupError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RecordedZone(Zone<'static>);

// SAFETY: only its text binds a zone to a thread, and `new` takes that out.
unsafe impl Send for RecordedZone {}
// SAFETY: without its text, a zone holds only numbers and references to what threads share.
unsafe impl Sync for RecordedZone {}

impl RecordedZone {
    /// Keeps a launch of a [`Kernel`](crate::Kernel) or a zone.
    #[inline]
    pub fn new<'a>(zone: impl Into<Zone<'a>>) -> Self {
        Self(zone.into().in_open_regions().without_text())
    }
}

impl From<RecordedZone> for Zone<'_> {
    #[inline]
    fn from(recorded: RecordedZone) -> Self {
        recorded.0
    }
}
