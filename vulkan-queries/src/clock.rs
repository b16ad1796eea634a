//! Reads a device's clock through calibrated timestamps.

use std::ops::{Add, Sub};
use std::time::Duration;

use ash::vk;

/// The time between readings. Clocks that differ by 100 ppm part by 10 µs in it.
const PERIOD: Duration = Duration::from_millis(100);
/// A call that took longer than this was interrupted, and says too little about when it read.
const WINDOW: Duration = Duration::from_micros(500);

/// A device's clock, beside a clock of the host's whose moments have the type `T`.
#[derive(Debug)]
pub struct Clock<T> {
    device: vk::Device,
    get: vk::PFN_vkGetCalibratedTimestampsKHR,
    now: fn() -> T,
    next: T,
}

impl<T: Copy + Ord + Add<Duration, Output = T> + Sub<Output = Duration>> Clock<T> {
    /// `None` if neither form of the extension is enabled on `device`.
    ///
    /// # Safety
    ///
    /// `find` gives the functions of `device`, which has the device time domain if it has the
    /// extension, and outlives every reading.
    pub unsafe fn new(
        find: vk::PFN_vkGetDeviceProcAddr,
        device: vk::Device,
        now: fn() -> T,
    ) -> Option<Self> {
        type Untyped = unsafe extern "system" fn();
        let names = [
            c"vkGetCalibratedTimestampsKHR",
            c"vkGetCalibratedTimestampsEXT",
        ];
        // SAFETY: the device is alive. A command of an extension that is not enabled gives null.
        let found = (names.iter()).find_map(|name| unsafe { find(device, name.as_ptr()) })?;
        // SAFETY: both commands have this signature.
        let get =
            unsafe { std::mem::transmute::<Untyped, vk::PFN_vkGetCalibratedTimestampsKHR>(found) };
        let next = now();
        Some(Self {
            device,
            get,
            now,
            next,
        })
    }

    /// The device's ticks and the moment at which they were read, if a reading is due.
    ///
    /// The host's clock need be none of Vulkan's time domains, since the quickest of three calls is
    /// taken to have read the ticks halfway through.
    pub fn read(&mut self) -> Option<(u64, T)> {
        if (self.now)() < self.next {
            return None;
        }
        let info = vk::CalibratedTimestampInfoKHR::default().time_domain(vk::TimeDomainKHR::DEVICE);
        let attempt = |_| {
            let (mut ticks, mut deviation) = (0, 0);
            let before = (self.now)();
            // SAFETY: the device is alive, and there is room for the one timestamp asked for.
            let result = unsafe { (self.get)(self.device, 1, &info, &mut ticks, &mut deviation) };
            let took = (self.now)() - before;
            (result == vk::Result::SUCCESS && took <= WINDOW).then_some((took, ticks, before))
        };
        let best = (0..3).filter_map(attempt).min();
        self.next = (self.now)() + PERIOD;
        best.map(|(took, ticks, before)| (ticks, before + took / 2))
    }
}
