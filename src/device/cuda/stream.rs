//! What the clones of a timer share: the stream's tracks, and the steps of a timed launch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use cudarc::driver::DriverError;
use parking_lot::{Mutex, RwLock};

use super::CudaTimerBuilder;
use super::driver::Target;
use super::lane::{Lane, Pair};
use crate::device::{DeviceApi, Timeline};
use crate::{Counter, Loss, Profiler, Zone};

const DEFAULT_MAX_PENDING: u32 = 16_384;
/// The most entries that one launch collects, so that none pays for a long backlog.
const POLL_BATCH: usize = 64;

/// The device ordinal and queue number of every live timer.
static PLACES: Mutex<Vec<(u32, u32)>> = Mutex::new(Vec::new());

thread_local! {
    /// Identifies a thread, and shows when it has ended.
    static THREAD: Arc<()> = Arc::new(());
}

struct Track {
    timeline: Timeline,
    lane: Mutex<Lane>,
}

pub(super) struct Stream {
    profiler: Profiler,
    target: Target,
    name: String,
    place: (u32, u32),
    max_pending: u32,
    /// One track, or for the per-thread stream one per thread, with that thread.
    tracks: RwLock<Vec<(Weak<()>, Arc<Track>)>>,
    warned: AtomicBool,
}

impl Stream {
    pub fn new(settings: CudaTimerBuilder, profiler: &Profiler, target: Target) -> Self {
        let device = settings
            .device_ordinal
            .or_else(|| target.bind().ok()?.device_ordinal())
            .unwrap_or(0);
        let mut places = PLACES.lock();
        let unused = || (0..u32::MAX).find(|&queue| !places.contains(&(device, queue)));
        let queue = settings.queue.or_else(unused).unwrap_or(0);
        places.push((device, queue));
        drop(places);
        if profiler.counters().contains(&Counter::Invocations) {
            profiler.warn("CUDA launches have no `invocations` counter: only Vulkan offers it");
        }
        Self {
            profiler: profiler.clone(),
            target,
            name: (settings.name).unwrap_or_else(|| format!("CUDA {device} stream {queue}")),
            place: (device, queue),
            max_pending: settings.max_pending.unwrap_or(DEFAULT_MAX_PENDING),
            tracks: RwLock::default(),
            warned: AtomicBool::new(false),
        }
    }

    pub fn launch<T, E>(&self, zone: Zone, launch: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let Some(track) = self.track() else {
            return launch();
        };
        let ((result, events), ticket) = track.timeline.launch(zone, |timed| {
            let started = timed.then(|| self.start(&track));
            let result = launch();
            let events = started.map(|started| match result {
                Ok(_) => self.stop(started?),
                Err(_) => Err(Loss::LaunchFailed),
            });
            (result, events)
        });
        if let Some((events, ticket)) = events.zip(ticket) {
            match events.map(|mut events| events.pair.take()) {
                Ok(Some(pair)) => track.lane.lock().push(pair, ticket),
                Ok(None) => drop(ticket),
                Err(loss) => track.timeline.abandon(ticket, loss),
            }
            if track.lane.lock().poll_is_due() {
                self.poll(&track, POLL_BATCH);
            }
        }
        result
    }

    fn start<'a>(&self, track: &'a Track) -> Result<Borrowed<'a>, Loss> {
        let failed = |error| self.failed(error);
        let driver = self.target.bind().map_err(failed)?;
        if driver.is_capturing().map_err(failed)? {
            return Err(Loss::GraphCapture);
        }
        let pair = track.lane.lock().take(&driver);
        let events = Borrowed {
            track,
            pair: pair.map_err(failed)?,
        };
        let pair = events.pair.as_ref().ok_or(Loss::Capacity)?;
        driver.record(&pair.start).map_err(failed)?;
        Ok(events)
    }

    fn stop<'a>(&self, events: Borrowed<'a>) -> Result<Borrowed<'a>, Loss> {
        let failed = |error| self.failed(error);
        let driver = self.target.bind().map_err(failed)?;
        // The closure may have begun a capture.
        if driver.is_capturing().map_err(failed)? {
            return Err(Loss::GraphCapture);
        }
        if let Some(pair) = &events.pair {
            driver.record(&pair.end).map_err(failed)?;
        }
        Ok(events)
    }

    fn poll(&self, track: &Track, most: usize) {
        let (any, error) = match self.target.bind() {
            Ok(driver) => {
                let mut lane = track.lane.lock();
                (lane.poll(&driver, &track.timeline, most), lane.error.take())
            }
            Err(error) => (false, Some(error)),
        };
        if let Some(error) = error {
            self.failed(error);
        }
        if any {
            track.timeline.flush();
        }
    }

    pub fn collect(&self) {
        for track in self.each_track() {
            self.poll(&track, usize::MAX);
        }
    }

    pub fn finish(&self) {
        for track in self.each_track() {
            if let Ok(driver) = self.target.bind() {
                Lane::wait(&track.lane, &driver, &track.timeline);
            }
            self.poll(&track, usize::MAX);
            track.timeline.flush();
        }
    }

    /// Visits the tracks without holding the list's lock.
    fn each_track(&self) -> impl Iterator<Item = Arc<Track>> {
        (0..).map_while(|index| Some(self.tracks.read().get(index)?.1.clone()))
    }

    /// The calling thread's track.
    fn track(&self) -> Option<Arc<Track>> {
        let thread = match self.target.is_per_thread() {
            true => THREAD.try_with(Arc::downgrade).unwrap_or_default(),
            false => Weak::new(),
        };
        let find = |tracks: &[(Weak<()>, Arc<Track>)]| {
            let found = tracks.iter().find(|(owner, _)| owner.ptr_eq(&thread));
            found.map(|(_, track)| track.clone())
        };
        if let Some(track) = find(&self.tracks.read()) {
            return Some(track);
        }
        let mut tracks = self.tracks.write();
        find(&tracks).or_else(|| self.add_track(&mut tracks, thread.clone()))
    }

    /// Gives `thread` the track of a thread that has ended, or else a new one.
    #[cold]
    fn add_track(
        &self,
        tracks: &mut Vec<(Weak<()>, Arc<Track>)>,
        thread: Weak<()>,
    ) -> Option<Arc<Track>> {
        if let Some((owner, track)) = tracks.iter_mut().find(|(t, _)| t.strong_count() == 0) {
            *owner = thread;
            return Some(track.clone());
        }
        let name = match self.target.is_per_thread() {
            true => format!("{} thread {}", self.name, tracks.len()),
            false => self.name.clone(),
        };
        let timeline = Timeline::builder(&name)
            .api(DeviceApi::Cuda)
            .device_ordinal(self.place.0)
            .queue(self.place.1)
            .build(&self.profiler)
            .inspect_err(|error| self.profiler.warn(format!("{name} is not timed: {error}")))
            .ok()?;
        let lane = Mutex::new(Lane::new(self.max_pending));
        let track = Arc::new(Track { timeline, lane });
        tracks.push((thread, track.clone()));
        Some(track)
    }

    #[cold]
    fn failed(&self, DriverError(code): DriverError) -> Loss {
        if !self.warned.swap(true, Ordering::Relaxed) {
            let name = &self.name;
            let message = format!("launches on {name} lose their times: the driver said {code:?}");
            self.profiler.warn(message);
        }
        Loss::DeviceError
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.collect();
        if let Ok(driver) = self.target.bind() {
            for track in self.each_track() {
                track.lane.lock().destroy(&driver);
            }
        }
        let mut places = PLACES.lock();
        if let Some(index) = places.iter().position(|&place| place == self.place) {
            places.swap_remove(index);
        }
    }
}

/// Events in the hands of a launch. They return to the pool if it fails or panics.
struct Borrowed<'a> {
    track: &'a Track,
    pair: Option<Pair>,
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        if let Some(pair) = self.pair.take() {
            self.track.lane.lock().give_back(pair);
        }
    }
}
