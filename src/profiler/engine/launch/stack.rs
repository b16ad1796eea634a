//! The zones that are open on a thread, which give regions their launches and launches their self time.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;

use foldhash::HashMap;
use once_cell::unsync::OnceCell;

use super::counters::Counts;
use super::kernel_data::{KernelData, Role};
use super::recorder::Recorder;
use super::regions::MAX_REGIONS;
use crate::event::{Facts, Lane, Loss, Region, VisitMarks};

/// The most zones that a thread may have open. Only a program that leaks guards comes near it.
const MAX_OPEN_ZONES: usize = 65_536;

pub(super) struct OpenZone {
    pub(super) number: NonZeroU64,
    pub(super) kernel: &'static KernelData,
    pub(super) role: Role,
    pub(super) facts: Facts,
    /// The region that its event reports. For a region's own zone, that region.
    pub(super) region: Option<&'static Region>,
    /// The region that zones opened inside it belong to. It differs from `region` once an outer zone
    /// has closed out of order.
    pub(super) inside: Option<&'static Region>,
    /// The visits to `inside` and the regions around it.
    pub(super) visits: VisitMarks,
    /// `None` for a region that was opened during a pause, until something is launched in it, and for
    /// a context whose time nothing needs.
    pub(super) start_ns: Option<u64>,
    /// The time of the launches inside it.
    nested_ns: u64,
    pub(super) call: u64,
    pub(super) in_tracy: Result<(), Loss>,
    /// Whether it is on the thread's second lane, because it overlaps a zone that it is not inside.
    is_aside: bool,
    pub(super) text: String,
    pub(super) counts: Vec<Option<Counts>>,
}

/// Tells an open zone from those of every thread: the address of its stack, and its number there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ZoneId(usize, NonZeroU64);

#[derive(Default)]
pub(super) struct Stack {
    /// The first `depth` are open, outermost first. The rest have closed, and are kept so that the next
    /// zones can reuse their buffers.
    zones: Vec<OpenZone>,
    depth: usize,
    lanes: [OnceCell<Lane>; 2],
    /// This thread's copy of the region tree, by the addresses of a parent and a region. It spares a
    /// visit the tree's lock.
    known_regions: HashMap<(usize, usize), Option<&'static Region>>,
}

/// A thread's stack, which is freed when the thread ends, and the counter that numbers its zones, which is not.
struct Thread {
    stack: Option<Stack>,
    next_number: NonZeroU64,
    is_ending: bool,
}

/// Frees the stack when its thread ends.
struct Sweeper;

thread_local! {
    /// It has no destructor, so that a guard in another thread-local still finds it.
    static THREAD: RefCell<ManuallyDrop<Thread>> = const {
        RefCell::new(ManuallyDrop::new(Thread { stack: None, next_number: NonZeroU64::MIN, is_ending: false }))
    };
    static SWEEPER: Sweeper = const { Sweeper };
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        THREAD.with(|thread| {
            thread
                .try_borrow_mut()
                .map(|mut it| it.is_ending = true)
                .ok()
        });
        with(|_, _| ());
    }
}

/// Lends out the calling thread's stack, with the number for a new zone. `None` means that it is lent
/// out already, because a sink or a text has called back into the profiler.
#[inline(always)]
pub(super) fn with<R>(act: impl FnOnce(&mut Stack, NonZeroU64) -> R) -> Option<R> {
    // Unlike `with`, this is inlined.
    let result = THREAD.try_with(|thread| {
        let thread = &mut **thread.try_borrow_mut().ok()?;
        let stack = thread.stack.get_or_insert_with(|| {
            std::hint::cold_path();
            let _ = SWEEPER.try_with(|_| ());
            Stack::default()
        });
        thread.next_number = thread.next_number.saturating_add(1);
        let result = act(stack, thread.next_number);
        if thread.is_ending && stack.depth == 0 {
            thread.stack = None;
        }
        Some(result)
    });
    result.ok().flatten()
}

impl Stack {
    /// The innermost open zone of one profiler.
    #[inline]
    pub(super) fn innermost(&mut self, recorder: &Recorder) -> Option<&mut OpenZone> {
        innermost(&mut self.zones[..self.depth], recorder)
    }

    #[inline]
    pub(super) fn open_region(&mut self, recorder: &Recorder) -> Option<&'static Region> {
        self.innermost(recorder)?.inside
    }

    /// The visits to one profiler's open regions.
    #[inline]
    pub(super) fn visits(&mut self, recorder: &Recorder) -> VisitMarks {
        self.innermost(recorder)
            .map(|zone| zone.visits)
            .unwrap_or_default()
    }

    /// The name of the innermost region that one profiler has open.
    pub(super) fn region_name(&self, recorder: &Recorder) -> Option<&'static KernelData> {
        let is_region = |zone: &&OpenZone| zone.role == Role::Region || zone.role.is_context();
        let mut regions = self.zones[..self.depth].iter().filter(is_region);
        Some(regions.rfind(|zone| zone.is_of(recorder))?.kernel)
    }

    #[inline]
    pub(super) fn innermost_launch(&self) -> Option<ZoneId> {
        let launch = self.zones[..self.depth]
            .iter()
            .rfind(|zone| zone.role.is_kernel())?;
        Some(ZoneId(std::ptr::from_ref(self).addr(), launch.number))
    }

    /// The kernel or region of the innermost open zone of any profiler.
    #[inline]
    pub(super) fn top_kernel(&self) -> Option<&'static KernelData> {
        Some(self.zones[..self.depth].last()?.kernel)
    }

    /// The thread's first lane.
    pub(super) fn lane(&self) -> &Lane {
        self.lanes[0].get_or_init(thread_lane)
    }

    /// Opens a zone whose clock has not started. `fill` may panic, and the zone is then not open.
    #[inline]
    pub(super) fn push(
        &mut self,
        number: NonZeroU64,
        (kernel, mut role): (&'static KernelData, Role),
        mut region: Option<&'static Region>,
        fill: impl FnOnce(&mut OpenZone),
    ) -> Result<&mut OpenZone, Loss> {
        let mut visits = self.visits(kernel.recorder);
        if role == Role::Region {
            match self.child_region(region, kernel) {
                Some(child) => (region, visits) = (Some(child), visits.with(child, number.get())),
                None => role = Role::Call,
            }
        }
        if self.depth == self.zones.len() {
            self.grow(kernel)?;
        }
        let zone = &mut self.zones[self.depth];
        (zone.number, zone.kernel, zone.role) = (number, kernel, role);
        (zone.region, zone.inside, zone.visits) = (region, region, visits);
        (zone.start_ns, zone.nested_ns, zone.call, zone.is_aside) = (None, 0, 0, false);
        zone.text.clear();
        fill(zone);
        self.depth += 1;
        Ok(&mut self.zones[self.depth - 1])
    }

    #[cold]
    fn grow(&mut self, kernel: &'static KernelData) -> Result<(), Loss> {
        if self.zones.len() == MAX_OPEN_ZONES {
            return Err(Loss::Capacity);
        }
        self.zones.push(OpenZone {
            number: NonZeroU64::MIN,
            kernel,
            role: Role::Call,
            facts: Facts::default(),
            region: None,
            inside: None,
            visits: VisitMarks::default(),
            start_ns: None,
            nested_ns: 0,
            call: 0,
            in_tracy: Ok(()),
            is_aside: false,
            text: String::new(),
            counts: Vec::new(),
        });
        Ok(())
    }

    /// The node for the region `name` inside `parent`, unless the tree is at its limits.
    pub(super) fn child_region(
        &mut self,
        parent: Option<&'static Region>,
        name: &'static KernelData,
    ) -> Option<&'static Region> {
        if self.known_regions.len() >= MAX_REGIONS {
            self.known_regions.clear();
        }
        let parent_address = parent.map_or(0, |parent| std::ptr::from_ref(parent).addr());
        let key = (parent_address, std::ptr::from_ref(name).addr());
        let find = || {
            warn_if_repeated_on_a_pool(parent, name);
            name.recorder.regions.child(parent, &name.info)
        };
        *self.known_regions.entry(key).or_insert_with(find)
    }

    /// The innermost zone around a launch that is made now. Regions that were opened during a pause
    /// start their clocks here, at their first launch.
    #[inline]
    pub(super) fn around_launch(&mut self, recorder: &Recorder) -> Option<&mut OpenZone> {
        let open = &mut self.zones[..self.depth];
        let at = open.iter().rposition(|zone| zone.is_of(recorder))?;
        if open[at].start_ns.is_none() && !open[at].role.is_context() {
            std::hint::cold_path();
            let now_ns = crate::clock::now_ns();
            for zone in &mut *open {
                if zone.is_of(recorder) && !zone.role.is_context() {
                    zone.start_ns.get_or_insert(now_ns);
                }
            }
        }
        Some(&mut open[at])
    }

    /// The region that a launch made now belongs to.
    #[inline]
    pub(super) fn region_for_launch(&mut self, recorder: &Recorder) -> Option<&'static Region> {
        self.around_launch(recorder)?.inside
    }

    /// Closes the zone with this number at `end_ns`. Gives it, its lane and its self time.
    #[inline]
    pub(super) fn pop(
        &mut self,
        number: NonZeroU64,
        end_ns: u64,
    ) -> Option<(&mut OpenZone, &Lane, u64)> {
        let at = (self.zones[..self.depth].iter()).rposition(|zone| zone.number == number)?;
        self.depth -= 1;
        let alone_until_ns = match at < self.depth {
            true => self.take_out(at).unwrap_or(end_ns),
            false => end_ns,
        };
        let (open, [zone, ..]) = self.zones.split_at_mut(self.depth) else {
            return None;
        };
        let alone_ns = alone_until_ns.saturating_sub(zone.start_ns.unwrap_or(end_ns));
        if let Some(parent) = innermost(&mut open[..at], zone.kernel.recorder) {
            parent.nested_ns += match zone.role {
                Role::Launch | Role::Enqueue | Role::Context { is_foreign: true } => alone_ns,
                _ => zone.nested_ns,
            };
        }
        let lane = self.lanes[usize::from(zone.is_aside)].get_or_init(thread_lane);
        let own_ns = alone_ns.saturating_sub(zone.nested_ns);
        Some((zone, lane, own_ns))
    }

    /// Takes out the zone at `at`, which is closing while later ones are still open. Those then belong
    /// to the regions around it. Returns the time at which the first of them began.
    #[cold]
    fn take_out(&mut self, at: usize) -> Option<u64> {
        self.zones[at..=self.depth].rotate_left(1);
        let closed = &self.zones[self.depth];
        let (recorder, was_aside) = (closed.kernel.recorder, closed.is_aside);
        let mut inside = innermost(&mut self.zones[..at], recorder).and_then(|zone| zone.inside);
        let mut first_start_ns = None;
        for later in at..self.depth {
            self.zones[later].is_aside = !was_aside;
            let OpenZone { kernel, role, .. } = self.zones[later];
            if !self.zones[later].is_of(recorder) {
                continue;
            }
            if role == Role::Region {
                inside = self
                    .child_region(inside, kernel)
                    .or(self.zones[later].region);
                self.zones[later].region = inside;
            } else if role.is_context() {
                inside = self.zones[later].region;
            }
            self.zones[later].inside = inside;
            first_start_ns = first_start_ns.or(self.zones[later].start_ns);
        }
        first_start_ns
    }
}

impl OpenZone {
    /// A context without regions hides those of every profiler, and so counts as a zone of each.
    #[inline]
    fn is_of(&self, recorder: &Recorder) -> bool {
        std::ptr::eq(self.kernel.recorder, recorder)
            || (self.role.is_context() && self.region.is_none())
    }
}

#[inline]
fn innermost<'a>(zones: &'a mut [OpenZone], recorder: &Recorder) -> Option<&'a mut OpenZone> {
    zones.iter_mut().rfind(|zone| zone.is_of(recorder))
}

/// A pool's thread takes up other jobs while it waits, and their regions then nest in its own by accident.
/// A pool is known by its threads' names: rayon gives none, and others call them workers.
#[cold]
fn warn_if_repeated_on_a_pool(parent: Option<&Region>, name: &KernelData) {
    let mut outer = parent.into_iter().flat_map(Region::ancestry);
    let is_pool = |thread: String| {
        ["worker", "pool", "rayon"]
            .iter()
            .any(|it| thread.contains(it))
    };
    if outer.any(|region| std::ptr::eq(region.info, &name.info))
        && thread_name().is_none_or(is_pool)
    {
        name.warn_once(
            "was opened inside itself on a pool's thread; if the pool took up another job while it \
             waited, run each job in a `Context`",
        );
    }
}

fn thread_name() -> Option<String> {
    // A thread that is being torn down may have lost its handle.
    let name = SWEEPER.try_with(|_| std::thread::current().name().map(str::to_owned));
    name.ok().flatten()
}

#[cold]
fn thread_lane() -> Lane {
    let name = thread_name();
    Lane::new(|id| name.unwrap_or_else(|| format!("thread {id}")), None)
}
