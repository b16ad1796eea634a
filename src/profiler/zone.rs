//! One launch, as a runtime describes it.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

use std::fmt;
use std::marker::PhantomData;

use super::context::{Context, Visit};
#[cfg(feature = "measure")]
use super::engine::{Entered, KernelData, VisitData, host};
use super::kernel::Kernel;
use crate::event::{Details, Shape};
use crate::live::{Live, live, state, unwind_safe};

/// Describes one launch of a [`Kernel`]. [`run`](Self::run) records it on the host, and the timers in
/// [`device`](crate::device) take it too.
///
/// ```
/// let (m, n, k) = (64, 32, 256);
/// let gemm = kernelscope::global().kernel("gemm");
/// let sum = gemm.zone().shape(&[m, n, k]).flops(2 * (m * n * k) as u64).run(|| 1 + 1);
/// assert_eq!(sum, 2);
/// ```
#[derive(Clone, Copy)]
#[must_use = "a zone records nothing until it is run or entered"]
pub struct Zone<'a> {
    kernel: Kernel,
    details: Live<Details<'a>>,
}

impl Kernel {
    /// Describes one launch.
    #[inline]
    pub fn zone<'a>(self) -> Zone<'a> {
        self.into()
    }
}

impl From<Kernel> for Zone<'_> {
    #[inline]
    fn from(kernel: Kernel) -> Self {
        let details = Live::new(Details::default);
        Self { kernel, details }
    }
}

impl<'a> Zone<'a> {
    #[inline]
    fn change(mut self, change: impl FnOnce(&mut Details<'a>)) -> Self {
        if let Some(details) = self.details.get_mut() {
            change(details);
        }
        self
    }

    #[cfg(feature = "measure")]
    #[inline]
    pub(crate) fn parts(&self) -> (&'static KernelData, &Details<'a>) {
        let details = self.details.get().expect("`measure` is on");
        (self.kernel.0, details)
    }

    /// The size of the launch's problem, such as a matrix product's three extents. The statistics give
    /// each shape a row under its kernel. The first eight extents are copied.
    #[inline]
    pub fn shape(self, extents: &[usize]) -> Self {
        self.change(|details| details.facts.shape = Shape::new(extents))
    }

    /// The workgroup count. The statistics take it for the shape of a launch that gives none.
    #[inline]
    pub fn workgroups(self, count: [u32; 3]) -> Self {
        self.change(|details| details.facts.workgroups = Some(count))
    }

    /// The floating-point operations that the launch does, which give GFLOP/s in the statistics.
    #[inline]
    pub fn flops(self, flops: u64) -> Self {
        self.change(|details| details.facts.work.flops = flops)
    }

    /// The bytes that the launch reads and writes, which give GB/s in the statistics.
    #[inline]
    pub fn bytes(self, bytes: u64) -> Self {
        self.change(|details| details.facts.work.bytes = bytes)
    }

    /// Text for the host zone in Tracy and in the trace. It is formatted only if one of those gets the
    /// zone, and cut at 4,096 bytes.
    #[inline]
    pub fn text(self, text: &'a dyn fmt::Display) -> Self {
        self.change(|details| details.text = Some(text))
    }

    /// The device and queue that the capture filter sees. Both are 0 by default, and a timer or a
    /// timeline puts its own in their place.
    #[inline]
    pub fn on(self, device_ordinal: u32, queue: u32) -> Self {
        self.change(|details| {
            details.facts.place.device_ordinal = device_ordinal;
            details.facts.place.queue = queue;
        })
    }

    /// The command buffer and the index in it, for the capture filter and the sinks.
    #[inline]
    pub fn command(self, buffer_id: u64, index: u32) -> Self {
        self.change(|details| {
            details.facts.place.command_buffer = buffer_id;
            details.facts.place.command_index = Some(index);
        })
    }

    #[cfg(feature = "vulkan")]
    #[inline]
    pub(crate) fn command_index(&self) -> usize {
        let index = self
            .details
            .get()
            .and_then(|details| details.facts.place.command_index);
        index.unwrap_or(0) as usize
    }

    /// A launch of the same kernel, with all that `other` says about its own.
    #[cfg(feature = "vulkan")]
    #[inline]
    pub(crate) fn described_as(self, other: Self) -> Self {
        let details = other.details;
        Self { details, ..self }
    }

    /// Puts the launch in the regions that are open on this thread now, as when it is recorded into a
    /// command buffer. If none is, it belongs to those that are open when it is submitted.
    #[inline]
    pub(crate) fn in_open_regions(self) -> Self {
        self.change(|details| {
            let open = || live!(host::open_region(self.kernel.0.recorder));
            if let Some((region, visits)) = details.region.is_none().then(open).flatten() {
                (details.region, details.visits) = (Some(region), visits);
            }
        })
    }

    /// Puts the launch in these [regions](crate::Profiler::region), from the outermost, which need not
    /// be open. They lie inside any that the launch was put in before.
    #[inline]
    pub fn in_regions(self, regions: &[Kernel]) -> Self {
        self.change(|details| {
            for region in regions {
                details.region = live!(
                    (region.0)
                        .node_in(self.kernel.0.recorder, details.region)
                        .or(details.region)
                );
            }
        })
    }

    /// The same launch without its text, so that it can be kept.
    #[inline]
    pub(crate) fn without_text(self) -> Zone<'static> {
        let details = self.details.map(|details| Details {
            facts: details.facts,
            region: details.region,
            visits: details.visits,
            text: None,
        });
        let kernel = self.kernel;
        Zone { kernel, details }
    }

    /// Records `launch` as a zone on this thread, and returns its result.
    #[inline(always)]
    pub fn run<R>(self, launch: impl FnOnce() -> R) -> R {
        #[cfg(feature = "measure")]
        self.kernel.0.warn_if_future::<R>();
        let _guard = self.enter();
        launch()
    }

    /// Begins a visit to a [region](crate::Profiler::region), inside those that are open on this thread.
    /// Unlike a guard, the visit can move to another thread, and be held across an `.await`.
    #[inline]
    pub fn start(self) -> Visit {
        Visit(live!(VisitData::start(self.kernel.0, self.parts().1, None)))
    }

    /// Like [`start`](Self::start), but inside the regions of `context`.
    #[inline]
    pub fn start_in(self, context: Context) -> Visit {
        Visit(live!(VisitData::start(
            self.kernel.0,
            self.parts().1,
            Some(context.0)
        )))
    }

    /// Opens a zone that lasts until the guard drops, for code that cannot use [`run`](Self::run).
    #[inline(always)]
    pub fn enter(self) -> ZoneGuard {
        ZoneGuard {
            _entered: live!({
                let (kernel, details) = self.parts();
                host::enter(kernel, *details)
            }),
            _not_send: PhantomData,
        }
    }
}

impl fmt::Debug for Zone<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Zone").field(&self.kernel).finish()
    }
}

/// Ends a zone when it drops. See [`Zone::enter`].
///
/// Guards may drop in any order, though Tracy can draw only zones that nest. A guard cannot leave its
/// thread:
///
/// ```compile_fail,E0277
/// let guard = kernelscope::global().kernel("gemm").zone().enter();
/// std::thread::spawn(move || drop(guard));
/// ```
#[must_use = "the zone ends as soon as this drops"]
pub struct ZoneGuard {
    _entered: state!(Entered),
    _not_send: PhantomData<*mut ()>,
}

impl fmt::Debug for ZoneGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZoneGuard").finish_non_exhaustive()
    }
}

unwind_safe!(ZoneGuard);
