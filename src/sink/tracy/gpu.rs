//! GPU tracks. One unmatched event crashes the server, so a zone is only ever sent whole, by the
//! one owner of its track.

use std::ops::Range;

use foldhash::HashMap;
use parking_lot::Mutex;
use tracy_client::sys;

use super::gate::{Pass, Tracy};
use super::location::{Location, shortened};
use super::state::State;
use crate::clock;
use crate::event::{DeviceApi, Lane, Shape};

/// We take context ids from 255 downwards. The application's own count up from 0.
const MAX_TRACKS: u8 = 192;

/// Tracy's clock and ours drift apart, so a track is tied to it again this often...
const SYNC_EVERY_NS: u64 = 100_000_000;
/// ...in a gap this wide, so that the correction cannot make zones overlap...
const SYNC_GAP_NS: u64 = 50_000;
/// ...unless the queue has had no gap for this long.
const SYNC_AT_LATEST_NS: u64 = 10_000_000_000;

/// A track remembers the locations of this many shapes.
const MAX_KNOWN_SHAPES: usize = 4096;

/// What a GPU zone takes in Tracy's queue.
const ZONE_BYTES: usize = 128;

const SHARED_NAME: &str = "several queues";

/// The GPU contexts that were announced and are not in use. Tracy never frees one, so they are reused.
struct Pool {
    made: u8,
    free: Vec<Context>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    made: 0,
    free: Vec::new(),
});

#[derive(Default)]
struct Context {
    id: u8,
    name: String,
    last_end: u64,
    synced_at: u64,
}

/// The sole right to emit zones on one of Tracy's GPU contexts.
pub(crate) struct GpuTrack {
    context: Context,
    shapes: HashMap<(u64, Shape), Option<Location>>,
}

impl Tracy {
    /// A track for zones from `start` on. `None` means that all are in use.
    pub(crate) fn gpu_track(self, _: &Pass, lane: &Lane, start: u64) -> Option<GpuTrack> {
        let queue = lane.queue.as_ref()?;
        let context = POOL.lock().take(&shortened(&lane.name), queue.api, start)?;
        self.describe(&format!("device queue: {}", queue.name));
        let shapes = HashMap::default();
        Some(GpuTrack { context, shapes })
    }
}

/// The beginning of a zone at a location, or the end of the innermost one.
pub(super) struct Edge {
    pub(super) begins: Option<Location>,
    pub(super) ns: u64,
}

/// Sends a whole tree of zones on the track called `name`, which is borrowed only for that long. So when
/// tracks run out, kernels can take it over, and the tree is not sent.
pub(super) fn send_nested(pass: Pass, name: &str, api: DeviceApi, edges: &[Edge]) {
    let start = edges.first().map_or(0, |edge| edge.ns);
    let Some(mut context) = POOL.lock().take_own_or_new(name, api, start) else {
        return;
    };
    pass.charge(ZONE_BYTES * edges.len() / 2);
    context.keep_in_step(start);
    for edge in edges {
        context.last_end = context.last_end.max(edge.ns);
        match edge.begins {
            Some(location) => context.begin(location, 0, context.last_end),
            None => context.end(1, context.last_end),
        }
    }
    POOL.lock().free.push(context);
}

impl Pool {
    /// An unused context of this name that has no zone after `start`, or else a new one.
    fn take_own_or_new(&mut self, name: &str, api: DeviceApi, start: u64) -> Option<Context> {
        let is_own = |free: &Context| free.last_end <= start && free.name == name;
        if let Some(at) = self.free.iter().rposition(is_own) {
            return Some(self.free.swap_remove(at));
        }
        (self.made < MAX_TRACKS).then(|| {
            self.made += 1;
            Context::announce(u8::MAX - (self.made - 1), api, name.to_owned())
        })
    }

    /// The same, or else any unused context.
    fn take(&mut self, name: &str, api: DeviceApi, start: u64) -> Option<Context> {
        if let Some(context) = self.take_own_or_new(name, api, start) {
            return Some(context);
        }
        let usable = (self.free.iter().enumerate()).filter(|(_, free)| free.last_end <= start);
        let (at, _) = usable.max_by_key(|(_, free)| free.name == SHARED_NAME)?;
        let mut context = self.free.swap_remove(at);
        context.rename(SHARED_NAME.to_owned());
        Some(context)
    }
}

impl GpuTrack {
    /// Sends one zone, and inside it one that names its shape, if it has one. Times are moved forward
    /// if they would step back, which Tracy takes for a counter's wrap.
    #[inline]
    pub(crate) fn send(&mut self, pass: Pass, kernel: Location, shape: &Shape, times: Range<u64>) {
        let inner = (!shape.is_empty()).then(|| self.shape_location(kernel, shape));
        let (inner, context) = (inner.flatten(), &mut self.context);
        let start = times.start.max(context.last_end);
        let end = times.end.max(start);
        context.keep_in_step(start);
        context.last_end = end;
        pass.charge(ZONE_BYTES << u8::from(inner.is_some()));

        context.begin(kernel, 0, start);
        if let Some(inner) = inner {
            context.begin(inner, 1, start);
            context.end(2, end);
        }
        context.end(3, end);
    }

    fn shape_location(&mut self, kernel: Location, shape: &Shape) -> Option<Location> {
        let key = (kernel.for_gpu(), *shape);
        if let Some(&known) = self.shapes.get(&key) {
            return known;
        }
        let has_room = self.shapes.len() < MAX_KNOWN_SHAPES;
        has_room.then(|| *self.shapes.entry(key).or_insert(kernel.of_shape(shape)))?
    }
}

impl Context {
    fn announce(id: u8, api: DeviceApi, name: String) -> Self {
        let type_ = match api {
            DeviceApi::Vulkan => 2,
            DeviceApi::Metal => 6,
            DeviceApi::Other => 7,
            DeviceApi::Cuda => 8,
            DeviceApi::Hip => 9,
            DeviceApi::WebGpu => 10,
        };
        let data = sys::___tracy_gpu_new_context_data {
            gpuTime: clock::now_ns().cast_signed(),
            period: 1.0,
            context: id,
            flags: 0,
            type_,
        };
        // SAFETY: the caller holds a pass, and the pool gives out each id once.
        unsafe { sys::___tracy_emit_gpu_new_context_serial(data) };
        let mut context = Self {
            id,
            ..Self::default()
        };
        context.rename(name);
        context.sync();
        context
    }

    fn rename(&mut self, name: String) {
        if name == self.name {
            return;
        }
        let data = sys::___tracy_gpu_context_name_data {
            context: self.id,
            name: name.as_ptr().cast(),
            len: name.len() as u16,
        };
        // SAFETY: the context was announced. Tracy copies the name, whose length was limited.
        unsafe { sys::___tracy_emit_gpu_context_name_serial(data) };
        self.name = name;
    }

    /// Ties the track to Tracy's clock again if that is due, before a zone that begins at `start`.
    #[inline]
    fn keep_in_step(&mut self, start: u64) {
        let (unsynced, gap) = (start.saturating_sub(self.synced_at), start - self.last_end);
        if unsynced > SYNC_EVERY_NS && (gap > SYNC_GAP_NS || unsynced > SYNC_AT_LATEST_NS) {
            self.sync();
            self.synced_at = self.synced_at.max(start);
        }
    }

    /// Tells Tracy what our clock reads now, and again if the thread was interrupted in between.
    fn sync(&mut self) {
        for _ in 0..4 {
            self.synced_at = clock::now_ns();
            let data = sys::___tracy_gpu_time_sync_data {
                gpuTime: self.synced_at.cast_signed(),
                context: self.id,
            };
            // SAFETY: the context was announced, and has no zone that waits for a time.
            unsafe { sys::___tracy_emit_gpu_time_sync_serial(data) };
            if clock::now_ns().saturating_sub(self.synced_at) < 5_000 {
                break;
            }
        }
    }

    #[inline]
    fn begin(&mut self, location: Location, query: u16, ns: u64) {
        let data = sys::___tracy_gpu_zone_begin_data {
            srcloc: location.for_gpu(),
            queryId: query,
            context: self.id,
        };
        // SAFETY: the context was announced, the location lives for ever, and the query is free.
        unsafe { sys::___tracy_emit_gpu_zone_begin_serial(data) };
        self.answer(query, ns);
    }

    #[inline]
    fn end(&mut self, query: u16, ns: u64) {
        let data = sys::___tracy_gpu_zone_end_data {
            queryId: query,
            context: self.id,
        };
        // SAFETY: the caller has begun a zone on this context, and the query is free.
        unsafe { sys::___tracy_emit_gpu_zone_end_serial(data) };
        self.answer(query, ns);
    }

    #[inline]
    fn answer(&mut self, query: u16, ns: u64) {
        let data = sys::___tracy_gpu_time_data {
            gpuTime: ns.cast_signed(),
            queryId: query,
            context: self.id,
        };
        // SAFETY: the query has just been made, and is free again after this.
        unsafe { sys::___tracy_emit_gpu_time_serial(data) };
    }
}

impl Drop for GpuTrack {
    fn drop(&mut self) {
        if !State::Forked.is_current() {
            POOL.lock().free.push(std::mem::take(&mut self.context));
        }
    }
}
