//! Two one-thread CUDA kernels, launched as an application would. The crate's tests use them too.

use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::time::Duration;

use kernelscope::device::cuda::cudarc::driver::{
    CudaContext, CudaGraph, CudaStream, DriverError, result, sys,
};

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");

/// The kernels and a counter, which stay on the device until the process ends.
pub struct Kernels {
    context: Arc<CudaContext>,
    spin: sys::CUfunction,
    increment: sys::CUfunction,
    pub counter: sys::CUdeviceptr,
}

// SAFETY: the driver accepts its handles from any thread.
unsafe impl Sync for Kernels {}

impl Kernels {
    pub fn load(context: &Arc<CudaContext>) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        let stream = context.default_stream();
        // SAFETY: the PTX ends in NUL, and the counter has four bytes.
        unsafe {
            let module = result::module::load_data(PTX.as_ptr().cast())?;
            let function = |name: &CStr| result::module::get_function(module, name.into());
            let counter = result::malloc_sync(4)?;
            result::memset_d8_async(counter, 0, 4, stream.cu_stream())?;
            stream.synchronize()?;
            Ok(Self {
                context: context.clone(),
                spin: function(c"spin")?,
                increment: function(c"increment")?,
                counter,
            })
        }
    }

    /// Launches a kernel that runs for `length`.
    pub fn spin(&self, stream: &CudaStream, length: Duration) -> Result<(), DriverError> {
        self.launch(stream, self.spin, length.as_nanos() as u64)
    }

    /// Launches a kernel that adds 1 to the counter.
    pub fn increment(&self, stream: &CudaStream) -> Result<(), DriverError> {
        self.launch(stream, self.increment, self.counter)
    }

    /// Waits for the device, and reads the counter.
    pub fn count(&self) -> Result<u32, DriverError> {
        let mut count = [0];
        self.context.synchronize()?;
        // SAFETY: the counter has four bytes, and `count` lives until the copy is done.
        unsafe { result::memcpy_dtoh_async(&mut count, self.counter, std::ptr::null_mut()) }?;
        self.context.synchronize()?;
        Ok(count[0])
    }

    fn launch(
        &self,
        stream: &CudaStream,
        kernel: sys::CUfunction,
        mut argument: u64,
    ) -> Result<(), DriverError> {
        self.context.bind_to_thread()?;
        let mut arguments = [(&raw mut argument).cast::<c_void>()];
        // SAFETY: each kernel takes one 64-bit argument.
        unsafe {
            result::launch_kernel(
                kernel,
                (1, 1, 1),
                (1, 1, 1),
                0,
                stream.cu_stream(),
                &mut arguments,
            )
        }
    }
}

/// Captures what `launches` puts on the stream, in the strictest mode.
pub fn capture(
    stream: &Arc<CudaStream>,
    launches: impl FnOnce() -> Result<(), DriverError>,
) -> Result<CudaGraph, DriverError> {
    stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let launched = launches();
    let graph = stream.end_capture(sys::CUgraphInstantiate_flags(0));
    launched?;
    graph?.ok_or(DriverError(
        sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
    ))
}
