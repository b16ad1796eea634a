//! An open device. Its methods that make buffers, load functions and run them are beside those types.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError, sys};

use crate::device::cuda::CudaTimer;
use crate::run::{Error, ErrorKind};
use crate::{Counter, Profiler};

/// A CUDA device with one timed stream.
#[derive(Debug)]
pub struct Device {
    pub(super) profiler: Profiler,
    pub(super) timer: CudaTimer,
    pub(super) stream: Arc<CudaStream>,
    name: String,
}

impl Device {
    /// Opens the device with that ordinal.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NoDevice`] without a driver or such a device, and [`ErrorKind::Unsupported`] if
    /// the profiler asks for `invocations`.
    pub fn open(profiler: &Profiler, ordinal: u32) -> Result<Self, Error> {
        if profiler.counters().contains(&Counter::Invocations) {
            let message = "the counter `invocations` is Vulkan's; CUDA offers no counters";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let missing = |message| Error::new(ErrorKind::NoDevice, message);
        if !driver_is_present() {
            let message = "no CUDA driver: its library (libcuda, or nvcuda on Windows) cannot be \
                           loaded. It comes with NVIDIA's display driver";
            return Err(missing(message.to_owned()));
        }
        let count = CudaContext::device_count().map_err(|DriverError(code)| {
            missing(format!("no CUDA device: the driver said {code:?}"))
        })?;
        if i64::from(ordinal) >= count.into() {
            return Err(missing(format!(
                "no CUDA device {ordinal}: there are {count}"
            )));
        }
        let opening = failed("cannot open the CUDA device");
        let context = CudaContext::new(ordinal as usize).map_err(opening)?;
        let stream = context.new_stream().map_err(opening)?;
        Ok(Self {
            profiler: profiler.clone(),
            timer: CudaTimer::new(profiler, &stream),
            name: context.name().map_err(opening)?,
            stream,
        })
    }

    /// The device's name, as its driver gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn bind(&self) -> Result<(), Error> {
        let context = self.stream.context();
        (context.bind_to_thread()).map_err(failed("cannot use the CUDA device"))
    }
}

pub(super) fn failed(what: &str) -> impl Fn(DriverError) -> Error + Copy {
    move |DriverError(code)| Error::new(ErrorKind::Device, format_args!("{what}: {code:?}"))
}

/// cudarc panics at its first call if the driver cannot be loaded.
fn driver_is_present() -> bool {
    /// cudarc's own check exists only with dynamic loading, and then shadows this one. A program that
    /// is linked to the driver does not start without it.
    #[allow(dead_code)]
    unsafe fn is_culib_present() -> bool {
        true
    }
    {
        #[allow(unused_imports)]
        use sys::*;
        // SAFETY: it only tries to load the driver.
        unsafe { is_culib_present() }
    }
}
