//! GPU tracks. One unmatched event crashes the server, so a zone is only ever sent whole, by the
//! one owner of its track.

use parking_lot::Mutex;
use tracy_client::sys;

use super::call::in_register;
use super::location::MAX_NAME;
use super::{Client, Location};
use crate::clock;
use crate::event::DeviceApi;
use crate::text::printable;

/// We take context ids from 255 downwards. The application's own count up from 0.
const MAX_TRACKS: u8 = 192;

/// Tracy's clock and ours drift apart, so a track is tied to it again this often...
const SYNC_EVERY_NS: i64 = 1_000_000_000;
/// ...in a gap this wide, so that the correction cannot make zones overlap...
const SYNC_GAP_NS: i64 = 50_000;
/// ...unless the queue has had no gap for this long.
const SYNC_AT_LATEST_NS: i64 = 60_000_000_000;

const SHARED_NAME: &str = "several queues";

/// Tracy never takes a context back, so those that are not in use wait here.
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
    last_end: i64,
    synced_at: i64,
}

/// The sole right to emit zones on one of Tracy's GPU contexts.
pub(crate) struct GpuTrack(Context);

impl Client {
    /// A track for zones from `start` on: an unused one of this name, else a new one, else any
    /// unused one. `None` means that all are in use.
    pub(crate) fn gpu_track(self, name: &str, api: DeviceApi, start: i64) -> Option<GpuTrack> {
        let name = printable(name, MAX_NAME);
        let mut pool = POOL.lock();
        let mut take = |wanted: &dyn Fn(&str) -> bool| {
            let fits = |free: &Context| free.last_end <= start && wanted(&free.name);
            let at = pool.free.iter().position(fits)?;
            Some(GpuTrack(pool.free.swap_remove(at)))
        };
        if let Some(track) = take(&|free| free == name) {
            return Some(track);
        }
        if pool.made < MAX_TRACKS {
            let track = GpuTrack::announce(u8::MAX - pool.made, api, name);
            pool.made += 1;
            return Some(track);
        }
        let usable = pool
            .free
            .iter()
            .enumerate()
            .filter(|(_, free)| free.last_end <= start);
        let (at, _) = usable.max_by_key(|(_, free)| free.name == SHARED_NAME)?;
        let mut track = GpuTrack(pool.free.swap_remove(at));
        track.rename(SHARED_NAME.to_owned());
        Some(track)
    }
}

impl GpuTrack {
    fn announce(id: u8, api: DeviceApi, name: String) -> Self {
        let type_ = match api {
            DeviceApi::Vulkan => 2,
            DeviceApi::Metal => 6,
            DeviceApi::Other => 7,
            DeviceApi::Cuda => 8,
            DeviceApi::Hip => 9,
            DeviceApi::WebGpu => 10,
        };
        let context = sys::___tracy_gpu_new_context_data {
            gpuTime: clock::now_ns(),
            period: 1.0,
            context: id,
            flags: 0,
            type_,
        };
        // SAFETY: the caller holds a `Client`, and the pool gives out each id once.
        unsafe { sys::___tracy_emit_gpu_new_context_serial(context) };
        let mut track = Self(Context {
            id,
            ..Context::default()
        });
        track.rename(name);
        track.sync();
        track
    }

    fn rename(&mut self, name: String) {
        if name == self.0.name {
            return;
        }
        let data = sys::___tracy_gpu_context_name_data {
            context: self.0.id,
            name: name.as_ptr().cast(),
            len: name.len() as u16,
        };
        // SAFETY: the context was announced. Tracy copies the name, whose length was limited.
        unsafe { sys::___tracy_emit_gpu_context_name_serial(data) };
        self.0.name = name;
    }

    /// Tells Tracy what our clock reads now, and again if the thread was interrupted in between.
    fn sync(&mut self) {
        for _ in 0..4 {
            self.0.synced_at = clock::now_ns();
            let data = sys::___tracy_gpu_time_sync_data {
                gpuTime: self.0.synced_at,
                context: self.0.id,
            };
            // SAFETY: the context was announced, and has no zone that waits for a time.
            unsafe { sys::___tracy_emit_gpu_time_sync_serial(data) };
            if clock::now_ns() - self.0.synced_at < 5_000 {
                break;
            }
        }
    }

    /// Sends zones that [`Client::admits_many`] has just admitted. Their times must not step back.
    #[inline(always)]
    pub(crate) fn emit_all(&mut self, mut zones: impl Iterator<Item = (Location, i64, i64)>) {
        let Some((location, start, mut last_end)) = zones.next() else {
            return;
        };
        self.emit(location, start, last_end);
        for (location, start, end) in zones {
            debug_assert!(last_end <= start && start <= end);
            self.send(location, start, end);
            last_end = end;
        }
        self.0.last_end = self.0.last_end.max(last_end);
    }

    /// Sends one zone, which [`Client::admit`] has just admitted. Times are on the host's axis, and
    /// are moved forward if they would step back, which Tracy takes for a counter's wrap.
    #[inline(always)]
    pub(crate) fn emit(&mut self, location: Location, start: i64, end: i64) {
        let start = start.max(self.0.last_end);
        let end = end.max(start);
        let unsynced = start - self.0.synced_at;
        if unsynced > SYNC_EVERY_NS
            && (start - self.0.last_end > SYNC_GAP_NS || unsynced > SYNC_AT_LATEST_NS)
        {
            self.sync();
            self.0.synced_at = self.0.synced_at.max(start);
        }
        self.0.last_end = end;
        self.send(location, start, end);
    }

    #[inline(always)]
    fn send(&mut self, location: Location, start: i64, end: i64) {
        let context = self.0.id;
        let srcloc = location.as_ptr() as u64;
        let begin = sys::___tracy_gpu_zone_begin_data {
            srcloc,
            queryId: 0,
            context,
        };
        let finish = sys::___tracy_gpu_zone_end_data {
            queryId: 1,
            context,
        };
        let time = |query, ns| sys::___tracy_gpu_time_data {
            gpuTime: ns,
            queryId: query,
            context,
        };
        let send_begin = in_register!(sys::___tracy_emit_gpu_zone_begin_serial, fn(_));
        let send_end = in_register!(sys::___tracy_emit_gpu_zone_end_serial, fn(_));
        let send_time = in_register!(sys::___tracy_emit_gpu_time_serial, fn(_));
        // SAFETY: the context was announced, the location lives for ever, and `&mut self` keeps
        // these four calls together, so that both queries are answered before they are used again.
        unsafe {
            send_begin(begin);
            send_end(finish);
            send_time(time(0, start));
            send_time(time(1, end));
        }
    }
}

impl Drop for GpuTrack {
    fn drop(&mut self) {
        POOL.lock().free.push(std::mem::take(&mut self.0));
    }
}
