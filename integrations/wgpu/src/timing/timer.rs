//! The timer of one queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use kernelscope::device::{DeviceApi, Timeline, TimelineBuilder};
use kernelscope::{ENABLED, Profiler};
use parking_lot::Mutex;

use super::encoder::{CommandBuffer, CommandEncoder};
use super::queries::Pool;
use super::recording::Recording;
use super::shared::Shared;
use super::submission::read_later;
use super::wgpu::{self, Features};

/// Times the compute work on a wgpu queue. Clones share everything, and any thread may use one.
///
/// Ask the device for [`features`](Self::features), take encoders from
/// [`create_command_encoder`](Self::create_command_encoder), and [`submit`](Self::submit) them
/// here. The times reach the profiler in whichever `Device::poll` or submission finds the work done.
///
/// A launch takes one query, and its pass one more. At most 131,072 queries, or 32,768 on Metal, can
/// be recorded and not yet read, and each encoder's share is rounded up to 32. Further launches
/// run untimed, and count as [`Loss::Capacity`](kernelscope::Loss::Capacity).
#[derive(Clone, Debug)]
pub struct Timer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    state: Option<Arc<State>>,
}

#[derive(Debug)]
struct State {
    shared: Arc<Shared>,
    encoders: AtomicU64,
    /// Each command buffer that has been submitted and not yet read holds a copy.
    unread: Arc<()>,
}

impl Timer {
    /// The features to add to `required_features`: those that help, of the ones the adapter has.
    pub fn features(adapter: &wgpu::Adapter) -> Features {
        let wanted = Features::TIMESTAMP_QUERY
            | Features::TIMESTAMP_QUERY_INSIDE_ENCODERS
            | Features::TIMESTAMP_QUERY_INSIDE_PASSES;
        if ENABLED {
            adapter.features() & wanted
        } else {
            Features::empty()
        }
    }

    /// Makes a timer whose track is called `wgpu queue`. If the device has no timestamps, work
    /// still runs, and counts as [`Loss::NoTimestamps`](kernelscope::Loss::NoTimestamps).
    pub fn new(profiler: &Profiler, device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::with_timeline(profiler, device, queue, Timeline::builder("wgpu queue"))
    }

    /// Like [`new`](Self::new), with the track's name and numbers from `timeline`, as a program
    /// with several devices needs. The timer sets the API and the period.
    pub fn with_timeline(
        profiler: &Profiler,
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        timeline: TimelineBuilder<'_>,
    ) -> Self {
        let state = || {
            let timeline = timeline.api(DeviceApi::WebGpu);
            let build = |period_ns| timeline.period_ns(period_ns).build(profiler).ok();
            let (timeline, features) = match build(queue.get_timestamp_period().into()) {
                Some(timeline) => (timeline, device.features()),
                None => (build(1.0)?, Features::empty()),
            };
            let adapter = device.adapter_info();
            let driver = format!("{} {}", adapter.driver, adapter.driver_info);
            profiler.describe_device(&adapter.name, &driver);
            // Apple's GPUs, which need this, are known under any API by their lack of this feature.
            let is_like_metal = adapter.backend == wgpu::Backend::Metal
                || !features.contains(Features::TIMESTAMP_QUERY_INSIDE_PASSES);
            // On the web, the browser resolves them.
            let resolves_late = is_like_metal && cfg!(not(target_family = "wasm"));
            let shared = Shared {
                profiler: profiler.clone(),
                timeline,
                device: device.clone(),
                features,
                resolves_late,
                pool: Arc::new(Mutex::new(Pool::new(adapter.backend))),
            };
            let state = Arc::new(State {
                shared: Arc::new(shared),
                encoders: AtomicU64::new(0),
                unread: Arc::default(),
            });
            #[cfg(not(target_family = "wasm"))]
            if resolves_late {
                // The program's own last wait only starts the resolving.
                profiler.before_finish(&state, State::finish);
            }
            Some(state)
        };
        Self {
            device: device.clone(),
            queue: queue.clone(),
            state: ENABLED.then(state).flatten(),
        }
    }

    /// Stands in for `Device::create_command_encoder`.
    pub fn create_command_encoder(
        &self,
        descriptor: &wgpu::CommandEncoderDescriptor<'_>,
    ) -> CommandEncoder {
        let recording = self.state.as_ref().map(|state| {
            let id = state.encoders.fetch_add(1, Ordering::Relaxed);
            Recording::new(&state.shared, id)
        });
        let encoder = self.device.create_command_encoder(descriptor);
        CommandEncoder::new(encoder, descriptor.label, recording)
    }

    /// Stands in for `Queue::submit`. The launches count from now, in whatever order they were recorded.
    pub fn submit(
        &self,
        command_buffers: impl IntoIterator<Item: Into<CommandBuffer>>,
    ) -> super::SubmitOutput {
        let mut submitted = Vec::new();
        let buffers = command_buffers.into_iter().flat_map(|each| {
            let CommandBuffer { buffers, launches } = each.into();
            if let (Some(launches), Some(state)) = (launches, &self.state) {
                submitted.extend(launches.submit(&state.unread));
            }
            buffers.into_iter().flatten()
        });
        let index = self.queue.submit(buffers);
        if let Some(state) = self.state.as_ref().filter(|_| !submitted.is_empty()) {
            read_later(submitted, &state.shared, &self.queue);
        }
        index
    }

    /// Waits for the timed work that has been submitted, and reads its times. Call it before the
    /// profiler finishes, unless the program has itself waited for its last results.
    pub fn finish(&self) {
        if let Some(state) = &self.state {
            state.finish();
        }
    }
}

impl State {
    fn finish(&self) {
        let wait = || self.shared.device.poll(wgpu::PollType::wait_indefinitely());
        // wgpu panics if the driver loses the device during a wait, which the program did not ask for.
        let wait = || matches!(catch_unwind(AssertUnwindSafe(wait)), Ok(Ok(_)));
        let has_unread = || Arc::strong_count(&self.unread) > 1;
        let is_unread_after_wait = || has_unread() && wait() && has_unread();
        if is_unread_after_wait() {
            // That wait may only have started the resolving. Or another thread's poll has taken the
            // callbacks, and is still running them.
            let deadline = Instant::now() + Duration::from_secs(1);
            while is_unread_after_wait() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}

/// wgpu's queue waits for its work as it drops, which delivers the last times. But work that is
/// to be resolved late holds the queue, so it would never drop.
impl Drop for State {
    fn drop(&mut self) {
        if self.shared.resolves_late {
            self.finish();
        }
    }
}
