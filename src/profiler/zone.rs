//! One launch, and the two quick ways of recording it on the host. `detailed` has the third.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::detailed::{self, Role, State};
use super::kernel::{Kernel, KernelData, Mode};
use super::slot::Slot;
use crate::event::{Clock, Facts, Loss, Work};
use crate::live::Live;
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
        let guard = self.enter();
        let result = launch();
        // The compiler is free not to inline a drop, which would cost a third of a zone.
        if let Some(open) = guard.open.into_inner() {
            ManuallyDrop::new(open).close();
        }
        result
    }

    /// Opens a zone that lasts until the guard drops, for code that cannot use [`run`](Self::run).
    #[inline(always)]
    pub fn enter(self) -> ZoneGuard {
        ZoneGuard::new(self.0.map(
            #[inline(always)]
            |&data| data.open(),
        ))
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
        let Self {
            kernel,
            facts,
            text,
        } = self;
        let engine = kernel.engine;
        let slot = engine.slot();
        let plain = || Open {
            zone: Some(kernel.location.begin()),
            rest: Rest::Count(Some(slot)),
        };
        if kernel.mode == Mode::Plain && text.is_none() && slot.is_admitted() {
            return plain();
        }
        // The rest is not rare, but only the plain zone is so short that a jump shows in it.
        std::hint::cold_path();
        let (zone, rest) = match kernel.mode {
            Mode::Plain if text.is_none() => {
                if slot.admit_more(engine) {
                    return plain();
                }
                slot.lost(Loss::NoViewer).add(1);
                (None, Rest::Count(None))
            }
            Mode::Timed if text.is_none() => {
                let is_admitted = slot.is_admitted() || slot.admit_more(engine);
                let zone = is_admitted.then(|| kernel.location.begin());
                (
                    zone,
                    Rest::Timed {
                        kernel,
                        slot,
                        work: facts.work,
                        start: engine.tracy.ticks(),
                    },
                )
            }
            _ if kernel.is_excluded => {
                slot.filtered.add(1);
                (None, Rest::Count(None))
            }
            _ => {
                return Open::detailed(kernel, facts, text, Role::Kernel);
            }
        };
        Open { zone, rest }
    }
}

/// An open zone. Dropping it ends the zone. What follows Tracy's end is kept out of line, so that
/// what each launch site inlines is small.
pub(super) struct Open {
    zone: Option<HostZone>,
    rest: Rest,
}

/// What there is to do at the end, besides ending Tracy's zone.
enum Rest {
    /// Count the launch as recorded, if there is a slot. Before the zone, that store would hold up
    /// Tracy's atomic addition.
    Count(Option<&'static Slot>),
    Timed {
        kernel: &'static KernelData,
        slot: &'static Slot,
        work: Work,
        start: i64,
    },
    /// Never dropped in place: `detailed::close` takes it back for the next zone.
    Detailed(ManuallyDrop<Box<State>>),
}

impl Open {
    #[inline(always)]
    pub(super) fn detailed(
        kernel: &'static KernelData,
        facts: Facts,
        text: Option<&dyn fmt::Display>,
        role: Role,
    ) -> Self {
        let (zone, state) = detailed::open(kernel, &facts, text, role);
        Self {
            zone,
            rest: state.map_or(Rest::Count(None), |state| {
                Rest::Detailed(ManuallyDrop::new(state))
            }),
        }
    }

    #[inline(always)]
    fn close(&mut self) {
        let zone = self.zone.take();
        match std::mem::replace(&mut self.rest, Rest::Count(None)) {
            Rest::Count(slot) => {
                drop(zone);
                if let Some(slot) = slot {
                    slot.recorded.add(1);
                }
            }
            Rest::Timed {
                kernel,
                slot,
                work,
                start,
            } => {
                let ticks = kernel.engine.tracy.ticks() - start;
                let in_tracy = zone.map(drop).is_some();
                record_timed(kernel, slot, work, ticks, in_tracy);
            }
            Rest::Detailed(state) => detailed::close(zone, ManuallyDrop::into_inner(state)),
        }
    }
}

impl Drop for Open {
    #[inline(always)]
    fn drop(&mut self) {
        self.close();
    }
}

#[inline(never)]
fn record_timed(kernel: &'static KernelData, slot: &Slot, work: Work, ticks: i64, in_tracy: bool) {
    let ns = kernel.engine.ns_per_tick.of(ticks.max(0)) as u64;
    super::engine::record_plain(
        &mut slot.statistics.lock(),
        &kernel.info,
        Clock::Host,
        ns,
        work,
    );
    slot.settle(in_tracy, true, Loss::NoViewer);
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
    open: Live<Open>,
    _not_send: PhantomData<*mut ()>,
}

impl ZoneGuard {
    #[inline(always)]
    pub(super) fn new(open: Live<Open>) -> Self {
        Self {
            open,
            _not_send: PhantomData,
        }
    }
}

impl fmt::Debug for ZoneGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ZoneGuard").finish_non_exhaustive()
    }
}
