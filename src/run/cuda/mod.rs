//! Runs IREE's CUDA executables.
//!
//! Nothing in a kernel checks the length of a buffer, so running one is `unsafe`.
//!
//! ```no_run
//! use kernelscope::run::cuda::{Device, Dispatch};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let device = Device::open(kernelscope::global(), 0)?;
//! let softmax = device.load("mlp", &std::fs::read("mlp.fb")?, 3)?;
//! let mut matrix = [0; 64 * 32 * 4];
//! let (input, output) = (device.buffer(&matrix)?, device.buffer(&matrix)?);
//!
//! let bindings = [&input, &output];
//! // SAFETY: with 64 workgroups, export 3 reads one 64x32 matrix and writes another.
//! unsafe { device.run(&[Dispatch::new(&softmax, [64, 1, 1]).bindings(&bindings)], 1) }?;
//! output.read(&mut matrix)?;
//! # Ok(())
//! # }
//! ```

mod buffer;
mod dispatch;
mod function;

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DriverError, sys};

pub use self::buffer::Buffer;
pub use self::dispatch::Dispatch;
pub use self::function::Function;
use crate::device::cuda::CudaTimer;
use crate::run::{Error, ErrorKind};
use crate::{Counter, Profiler};

/// A CUDA device with one timed stream.
#[derive(Debug)]
pub struct Device {
    profiler: Profiler,
    timer: CudaTimer,
    stream: Arc<CudaStream>,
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

    /// Loads the export `ordinal` of one executable, and makes it known to the profiler.
    ///
    /// # Errors
    ///
    /// If the bytes are no CUDA executable, have no such export, or cannot run on this device.
    pub fn load(
        &self,
        identifier: &str,
        bytes: &[u8],
        ordinal: usize,
    ) -> Result<Function<'_>, Error> {
        Function::new(self, identifier, bytes, ordinal)
    }

    /// Copies `contents` to a new buffer on the device.
    ///
    /// # Errors
    ///
    /// If it is empty, or the device has no room.
    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer<'_>, Error> {
        Buffer::new(self, contents)
    }

    /// Launches the dispatches in order, `repeat` times over, and waits for them.
    ///
    /// # Errors
    ///
    /// If a dispatch does not match its function or the device's limits, or if a kernel faults.
    ///
    /// # Safety
    ///
    /// Each kernel must stay within its bindings, given its constants and workgroup count.
    pub unsafe fn run(&self, dispatches: &[Dispatch], repeat: u64) -> Result<(), Error> {
        let launches = dispatches.iter().map(|dispatch| dispatch.prepare(self));
        let mut launches = launches.collect::<Result<Vec<_>, _>>()?;
        self.bind()?;
        let launched = (0..repeat).try_for_each(|_| {
            // SAFETY: the caller's promise is the same.
            (launches.iter_mut()).try_for_each(|launch| unsafe { launch.enqueue(self) })
        });
        let finished = self.stream.synchronize();
        self.timer.finish();
        launched.and(finished).map_err(|error| match error.0 {
            sys::CUresult::CUDA_ERROR_ILLEGAL_ADDRESS => failed(
                "a kernel went outside its bindings; check their shapes, the workgroups and the \
                 constants",
            )(error),
            _ => failed("a kernel failed")(error),
        })
    }

    fn bind(&self) -> Result<(), Error> {
        let context = self.stream.context();
        (context.bind_to_thread()).map_err(failed("cannot use the CUDA device"))
    }
}

fn failed(what: &str) -> impl Fn(DriverError) -> Error + Copy {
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
