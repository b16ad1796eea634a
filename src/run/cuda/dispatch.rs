//! The arguments of one dispatch, and its launch.

use std::ffi::c_void;

use cudarc::driver::{DriverError, result, sys};

use super::buffer::Buffer;
use super::device::{Device, failed};
use super::function::Function;
use crate::Zone;
use crate::run::{Error, gpu};

/// The largest grid, on every device since compute capability 3.0.
const MAX_GRID: [u32; 3] = [(1 << 31) - 1, 65_535, 65_535];

impl Device {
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
        // SAFETY: the caller says that each kernel stays within its bindings.
        unsafe { self.run_with(dispatches, repeat, || ()) }
    }

    /// As [`run`](Self::run), but calls `after_round` after each repetition, as for ending a frame.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[doc(hidden)]
    pub unsafe fn run_with(
        &self,
        dispatches: &[Dispatch],
        repeat: u64,
        mut after_round: impl FnMut(),
    ) -> Result<(), Error> {
        let launches = dispatches.iter().map(|dispatch| dispatch.prepare(self));
        let mut launches = launches.collect::<Result<Vec<_>, _>>()?;
        self.bind()?;
        let launched = (0..repeat).try_for_each(|_| -> Result<(), DriverError> {
            // SAFETY: the caller says that each kernel stays within its bindings.
            (launches.iter_mut()).try_for_each(|launch| unsafe { launch.enqueue(self) })?;
            after_round();
            Ok(())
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
}

/// One dispatch for [`Device::run`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Dispatch<'a> {
    function: &'a Function<'a>,
    workgroups: [u32; 3],
    constants: &'a [u32],
    bindings: &'a [&'a Buffer<'a>],
    zone: Zone<'static>,
}

impl<'a> Dispatch<'a> {
    /// That many workgroups in x, y and z, with no constants and no bindings.
    pub fn new(function: &'a Function<'a>, workgroups: [u32; 3]) -> Self {
        Self {
            function,
            workgroups,
            constants: &[],
            bindings: &[],
            zone: function.kernel.zone().workgroups(workgroups),
        }
    }

    /// Sets the constants.
    pub fn constants(self, constants: &'a [u32]) -> Self {
        Self { constants, ..self }
    }

    /// Sets the bindings.
    pub fn bindings(self, bindings: &'a [&'a Buffer<'a>]) -> Self {
        Self { bindings, ..self }
    }

    /// Says how many floating-point operations it does, for the statistics.
    pub fn flops(self, flops: u64) -> Self {
        let zone = self.zone.flops(flops);
        Self { zone, ..self }
    }

    /// Says how many bytes it reads and writes, for the statistics.
    pub fn bytes(self, bytes: u64) -> Self {
        let zone = self.zone.bytes(bytes);
        Self { zone, ..self }
    }

    /// Checks the dispatch, and lays out its parameters: the addresses, then the constants.
    fn prepare(&self, device: &Device) -> Result<Launch<'a>, Error> {
        let owners = self.bindings.iter().map(|buffer| buffer.device);
        gpu::check_owners(device, owners.chain([self.function.device]))?;
        (self.function.signature).check(self.bindings.len(), self.constants.len())?;
        gpu::check_workgroups(self.workgroups, MAX_GRID)?;
        let addresses = self.bindings.iter().map(|buffer| pointer(&buffer.address));
        Ok(Launch {
            dispatch: *self,
            parameters: addresses
                .chain(self.constants.iter().map(pointer))
                .collect(),
        })
    }
}

fn pointer<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

/// A checked dispatch, with pointers into what it borrows.
struct Launch<'a> {
    dispatch: Dispatch<'a>,
    parameters: Vec<*mut c_void>,
}

impl Launch<'_> {
    /// # Safety
    ///
    /// That of [`Device::run`], and the device's context is current.
    unsafe fn enqueue(&mut self, device: &Device) -> Result<(), DriverError> {
        let Dispatch {
            function,
            workgroups,
            zone,
            ..
        } = self.dispatch;
        // CUDA refuses an empty grid, which other devices take for no work.
        if workgroups.contains(&0) {
            return Ok(());
        }
        // SAFETY: the parameters are as many as the executable declares, and the driver only reads
        // them. The caller vouches for the kernel.
        device.timer.launch(zone, || unsafe {
            result::launch_kernel(
                function.handle,
                workgroups.into(),
                function.block.into(),
                function.shared_bytes,
                device.stream.cu_stream(),
                &mut self.parameters,
            )
        })
    }
}
