//! One launch, and the two quick ways of recording it on the host. `detailed` has the third.

use std::fmt;
use std::marker::PhantomData;

use super::detailed::{Detailed, Role};
use super::kernel::{Kernel, KernelData, Mode};
use super::slot::Slot;
use crate::live::Live;
use crate::record::{Clock, Facts, Loss, Work};
use crate::tracy::HostZone;

/// Describes one launch of a [`Kernel`]. [`run`](Self::run) records it on the host, and the timers in
/// [`device`](crate::device) take it too.
///
/// ```
/// let (m, n, k) = (64, 32, 256);
/// let gemm = kernelscope::global().kernel("gemm");
/// let sum = gemm.zone().flops(2 * m * n * k).text(&format_args!("{m}x{n}x{k}")).run(|| 1 + 1);
/// assert_eq!(sum, 2);
/// ```
#[derive(Clone, Copy)]
#[must_use = "a zone records nothing until it is run or entered"]
pub struct Zone<'a>(pub(super) Live<ZoneData<'a>>);

#[derive(Clone, Copy)]
pub(super) struct ZoneData<'a> {
    pub(super) kernel: &'static KernelData,
    pub(super) facts: Facts,
    pub(super) text: Option<&'a dyn fmt::Display>,
}

impl From<Kernel> for Zone<'_> {
    #[inline]
    fn from(kernel: Kernel) -> Self {
        Self(kernel.0.map(|&kernel| ZoneData {
            kernel,
            facts: Facts::default(),
            text: None,
        }))
    }
}

impl<'a> Zone<'a> {
    #[inline]
    fn change(mut self, change: impl FnOnce(&mut ZoneData<'a>)) -> Self {
        if let Some(data) = self.0.get_mut() {
            change(data);
        }
        self
    }

    /// The workgroup count, for the trace file and other sinks.
    #[inline]
    pub fn workgroups(self, count: [u32; 3]) -> Self {
        self.change(|data| data.facts.workgroups = Some(count))
    }

    /// The floating-point operations that the launch does, which give GFLOP/s in the statistics.
    #[inline]
    pub fn flops(self, flops: u64) -> Self {
        self.change(|data| data.facts.work.flops = flops)
    }

    /// The bytes that the launch reads and writes, which give GB/s in the statistics.
    #[inline]
    pub fn bytes(self, bytes: u64) -> Self {
        self.change(|data| data.facts.work.bytes = bytes)
    }

    /// Text for the host zone in Tracy, such as shapes. It is formatted only if Tracy gets the zone,
    /// and cut at 4,096 bytes.
    #[inline]
    pub fn text(self, text: &'a dyn fmt::Display) -> Self {
        self.change(|data| data.text = Some(text))
    }

    /// The device and queue that the capture filter sees. Both are 0 by default, and a timer or a
    /// timeline puts its own in their place.
    #[inline]
    pub fn on(self, device_ordinal: u32, queue: u32) -> Self {
        self.change(|data| {
            data.facts.place.device_ordinal = device_ordinal;
            data.facts.place.queue = queue;
        })
    }

    /// The command buffer and the index in it, for the capture filter and the sinks.
    #[inline]
    pub fn command(self, buffer_id: u64, index: u32) -> Self {
        self.change(|data| data.facts.place.command = Some((buffer_id, index)))
    }

    /// The same launch without its text, so that it can be kept.
    #[inline]
    pub fn without_text(self) -> Zone<'static> {
        Zone(self.0.map(|data| ZoneData {
            kernel: data.kernel,
            facts: data.facts,
            text: None,
        }))
    }

    /// Records `launch` as a zone on this thread, and returns its result.
    #[inline(always)]
    pub fn run<R>(self, launch: impl FnOnce() -> R) -> R {
        let _guard = self.enter();
        launch()
    }

    /// Opens a zone that lasts until the guard drops, for code that cannot use [`run`](Self::run).
    #[inline(always)]
    pub fn enter(self) -> ZoneGuard {
        ZoneGuard::new(self.0.map(|&data| data.open()))
    }
}

impl fmt::Debug for Zone<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Zone")
            .field(&Kernel(self.0.map(|data| data.kernel)))
            .finish()
    }
}

impl ZoneData<'_> {
    #[inline(always)]
    fn open(self) -> Open {
        let kernel = self.kernel;
        let engine = kernel.engine;
        let slot = engine.slot();
        match kernel.mode {
            Mode::Excluded => {
                slot.filtered.add(1);
                Open::Nothing
            }
            Mode::Plain if self.text.is_none() => {
                if engine.admit() {
                    slot.recorded.add(1);
                    Open::Plain {
                        _zone: kernel.location.begin(),
                    }
                } else {
                    slot.lost(Loss::NoViewer).add(1);
                    Open::Nothing
                }
            }
            Mode::Timed if self.text.is_none() => {
                let zone = engine.admit().then(|| kernel.location.begin());
                let (work, start) = (self.facts.work, engine.tracy.ticks());
                Open::Timed {
                    _timed: Timed {
                        zone,
                        kernel,
                        slot,
                        work,
                        start,
                    },
                }
            }
            // A copy made here keeps the other arms from having to put `self` in memory.
            _ => Open::detailed(ZoneData { ..self }, Role::Kernel),
        }
    }
}

/// An open zone. Dropping it ends the zone.
pub(super) enum Open {
    Nothing,
    Plain { _zone: HostZone },
    Timed { _timed: Timed },
    Detailed { _detailed: Detailed },
}

impl Open {
    #[inline(always)]
    pub(super) fn detailed(data: ZoneData<'_>, role: Role) -> Self {
        match Detailed::open(&data, role) {
            Some(detailed) => Self::Detailed {
                _detailed: detailed,
            },
            None => Self::Nothing,
        }
    }
}

pub(super) struct Timed {
    zone: Option<HostZone>,
    kernel: &'static KernelData,
    slot: &'static Slot,
    work: Work,
    start: i64,
}

impl Drop for Timed {
    #[inline]
    fn drop(&mut self) {
        let engine = self.kernel.engine;
        let ticks = engine.tracy.ticks() - self.start;
        self.slot
            .settle(self.zone.take().is_some(), true, Loss::NoViewer);
        let ns = (ticks as f64 * engine.ns_per_tick) as u64;
        self.slot
            .statistics
            .lock()
            .record(&self.kernel.info, Clock::Host, ns, self.work, None);
    }
}

/// Ends a zone when it drops. See [`Zone::enter`].
///
/// Drop guards in the reverse of the order in which they were made, and hold none across an `.await`
/// or `process::exit`. A guard cannot leave its thread:
///
/// ```compile_fail,E0277
/// let guard = kernelscope::global().kernel("gemm").zone().enter();
/// std::thread::spawn(move || drop(guard));
/// ```
#[must_use = "the zone ends as soon as this drops"]
pub struct ZoneGuard {
    _open: Live<Open>,
    _not_send: PhantomData<*mut ()>,
}

impl ZoneGuard {
    #[inline(always)]
    pub(super) fn new(open: Live<Open>) -> Self {
        Self {
            _open: open,
            _not_send: PhantomData,
        }
    }
}

impl fmt::Debug for ZoneGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZoneGuard").finish_non_exhaustive()
    }
}
