//! Reads a device's clock through calibrated timestamps.

use std::time::{Duration, Instant};

use ash::vk;

use crate::SetupError;

/// The time between readings. Clocks that differ by 100 ppm part by 10 µs in it.
const PERIOD: Duration = Duration::from_millis(100);
/// A call that took longer than this was interrupted, and says too little about when it read.
const WINDOW: Duration = Duration::from_micros(500);

pub(super) struct Clock {
    device: vk::Device,
    get: vk::PFN_vkGetCalibratedTimestampsKHR,
    next: Instant,
}

impl Clock {
    /// # Safety
    ///
    /// The device belongs to the instance, has the device time domain, and outlives every reading.
    pub unsafe fn new(instance: &ash::Instance, device: &ash::Device) -> Result<Self, SetupError> {
        let device = device.handle();
        let found = [
            c"vkGetCalibratedTimestampsKHR",
            c"vkGetCalibratedTimestampsEXT",
        ]
        .iter()
        // SAFETY: the device is valid. A command of an extension that is not enabled gives null.
        .find_map(|name| unsafe { instance.get_device_proc_addr(device, name.as_ptr()) })
        .ok_or_else(|| {
            let message = "neither VK_KHR_calibrated_timestamps nor VK_EXT_calibrated_timestamps \
                           is enabled on the device: enable one, or pass \
                           `calibrated_timestamps(false)`";
            SetupError::new("Vulkan timer", message)
        })?;
        type Untyped = unsafe extern "system" fn();
        Ok(Self {
            device,
            // SAFETY: both commands have this signature.
            get: unsafe {
                std::mem::transmute::<Untyped, vk::PFN_vkGetCalibratedTimestampsKHR>(found)
            },
            next: Instant::now(),
        })
    }

    /// The device's ticks and the moment they were read, if a reading is due.
    ///
    /// `Instant` is none of Vulkan's host domains, so the quickest of three calls is bracketed.
    pub fn read(&mut self) -> Option<(u64, Instant)> {
        if Instant::now() < self.next {
            return None;
        }
        let info = vk::CalibratedTimestampInfoKHR::default().time_domain(vk::TimeDomainKHR::DEVICE);
        let attempt = |_| {
            let (mut ticks, mut deviation) = (0, 0);
            let before = Instant::now();
            // SAFETY: the device is alive, and there is room for the one timestamp asked for.
            let result = unsafe { (self.get)(self.device, 1, &info, &mut ticks, &mut deviation) };
            let took = before.elapsed();
            (result == vk::Result::SUCCESS && took <= WINDOW).then_some((took, ticks, before))
        };
        let best = (0..3).filter_map(attempt).min();
        self.next = Instant::now() + PERIOD;
        best.map(|(took, ticks, before)| (ticks, before + took / 2))
    }
}
