//! The timer of one queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use kernelscope::device::{DeviceApi, Timeline, TimelineBuilder};
use kernelscope::{ENABLED, Profiler};
use parking_lot::Mutex;

use super::encoder::{CommandBuffer, CommandEncoder};
use super::queries::Pool;
use super::recording::{Context, Recording};
use super::submission::Finished;
use super::wgpu::{self, Features};

/// Times the compute work on a wgpu queue. Clones share everything, and any thread may use one.
///
/// Ask the device for [`features`](Self::features), take encoders from
/// [`create_command_encoder`](Self::create_command_encoder), and [`submit`](Self::submit) them
/// here. The times reach the profiler in whichever `Device::poll` or submission finds the work done.
///
/// At most 65,536 launches, or 16,384 on Metal, can be recorded and not yet read, and each encoder's
/// share is rounded up to 16. Further ones run untimed, and count as
/// [`Loss::Capacity`](kernelscope::Loss::Capacity).
#[derive(Clone, Debug)]
pub struct Timer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    state: Option<Arc<State>>,
}

#[derive(Debug)]
struct State {
    context: Arc<Context>,
    encoders: AtomicU64,
    /// How many command buffers have been submitted and not yet read.
    unread: Arc<AtomicUsize>,
}

impl Timer {
    /// The features to add to `required_features`: those that help, of the ones the adapter has.
    pub fn features(adapter: &wgpu::Adapter) -> Features {
        let wanted = Features::TIMESTAMP_QUERY | Features::TIMESTAMP_QUERY_INSIDE_PASSES;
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
            let context = Context {
                profiler: profiler.clone(),
                timeline,
                device: device.clone(),
                features,
                pool: Arc::new(Mutex::new(Pool::new(adapter.backend))),
            };
            Some(Arc::new(State {
                context: Arc::new(context),
                encoders: AtomicU64::new(0),
                unread: Arc::default(),
            }))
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
            Arc::new(Mutex::new(Recording::new(&state.context, id)))
        });
        CommandEncoder {
            encoder: self.device.create_command_encoder(descriptor),
            recording,
        }
    }

    /// Stands in for `Queue::submit`. The launches count from now, in whatever order they were recorded.
    pub fn submit(
        &self,
        command_buffers: impl IntoIterator<Item: Into<CommandBuffer>>,
    ) -> super::SubmitOutput {
        let mut submitted = Vec::new();
        let index = self.queue.submit(command_buffers.into_iter().map(|each| {
            let CommandBuffer { buffer, launches } = each.into();
            submitted.extend(launches.and_then(Finished::submit));
            buffer
        }));
        if let Some(state) = &self.state {
            for each in submitted {
                // A lost device's buffers cannot be mapped, which is no error of the program's.
                let _errors = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
                let unread = state.unread.clone();
                unread.fetch_add(1, Ordering::Relaxed);
                each.read_later(move || _ = unread.fetch_sub(1, Ordering::Release));
            }
        }
        index
    }

    /// Waits for the timed work that has been submitted, and reads its times. Call it before the
    /// profiler finishes, unless the program has itself waited for its last results.
    pub fn finish(&self) {
        let Some(state) = &self.state else {
            return;
        };
        let has_unread = || state.unread.load(Ordering::Acquire) > 0;
        // wgpu panics if the driver loses the device during a wait, which the program did not ask for.
        let wait = AssertUnwindSafe(|| self.device.poll(wgpu::PollType::wait_indefinitely()));
        if has_unread() && matches!(catch_unwind(wait), Ok(Ok(_))) {
            // Another thread's poll may have taken the callbacks, and still be running them.
            let deadline = Instant::now() + Duration::from_secs(1);
            while has_unread() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}
