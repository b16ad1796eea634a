//! One export, loaded on a device.

use std::ffi::CString;

use cudarc::driver::{DriverError, result, sys};

use super::device::{Device, failed};
use crate::Kernel;
use crate::executable::{Format, Pipeline};
use crate::run::{Error, ErrorKind, gpu};

/// An export that is ready to launch, from [`Device::load`].
#[derive(Debug)]
pub struct Function<'a> {
    pub(super) device: &'a Device,
    pub(super) signature: gpu::Signature,
    pub(super) shared_bytes: u32,
    pub(super) kernel: Kernel,
    pub(super) handle: sys::CUfunction,
    pub(super) block: [u32; 3],
    module: sys::CUmodule,
}

impl Device {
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
        let (pipeline, kernel) = gpu::load(
            &self.profiler,
            [Format::Cuda, Format::CudaLegacy],
            identifier,
            bytes,
            ordinal,
        )?;
        let name = CString::new(pipeline.entry_point()).map_err(gpu::invalid)?;
        let block =
            (pipeline.workgroup_size()).ok_or_else(|| gpu::invalid("it has no block size"))?;
        let signature = signature(&pipeline)
            .ok_or_else(|| gpu::invalid(format_args!("its code has no kernel {name:?}")))?;

        self.bind()?;
        let image = [pipeline.code(), b"\0"].concat();
        // SAFETY: the context is current, and the image ends in NUL, as PTX must.
        let module = unsafe { result::module::load_data(image.as_ptr().cast()) };
        let mut function = Function {
            module: module.map_err(|error| refused(self, error))?,
            handle: std::ptr::null_mut(),
            kernel,
            device: self,
            signature,
            shared_bytes: pipeline.shared_memory_bytes(),
            block,
        };
        // SAFETY: the module is loaded.
        function.handle = unsafe { result::module::get_function(function.module, name.clone()) }
            .map_err(|_| gpu::invalid(format_args!("its code has no kernel {name:?}")))?;
        function.reserve_shared_memory()?;
        Ok(function)
    }
}

impl Function<'_> {
    /// A kernel must ask for more than 48 KiB.
    fn reserve_shared_memory(&self) -> Result<(), Error> {
        use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as LIMIT;
        let bytes = self.shared_bytes;
        if bytes == 0 {
            return Ok(());
        }
        let limit = i32::try_from(bytes).unwrap_or(i32::MAX);
        // SAFETY: the function is loaded.
        unsafe { result::function::set_function_attribute(self.handle, LIMIT, limit) }.map_err(
            |_| {
                let device = self.device.name();
                let message = format!("{device} lacks the {bytes} bytes of shared memory it needs");
                Error::new(ErrorKind::Unsupported, message)
            },
        )
    }
}

impl Drop for Function<'_> {
    fn drop(&mut self) {
        if self.device.bind().is_ok() {
            // SAFETY: the module is ours, and every call that used it has waited for the device.
            let _ = unsafe { result::module::unload(self.module) };
        }
    }
}

/// What the tables say. The legacy format says nothing, so there it is what the PTX declares.
fn signature(pipeline: &Pipeline) -> Option<gpu::Signature> {
    let name = pipeline.entry_point();
    let (bindings, constants) = match pipeline.binding_count().zip(pipeline.constant_count()) {
        Some((bindings, constants)) => (bindings as usize, constants as usize),
        None => {
            let ptx = str::from_utf8(pipeline.code()).ok()?;
            let (_, rest) = ptx.split_once(&format!(".entry {name}("))?;
            let (list, _) = rest.split_once(')')?;
            let addresses = list.matches(".param .u64").count();
            (addresses, list.matches(".param ").count() - addresses)
        }
    };
    Some(gpu::Signature {
        name: name.to_owned(),
        bindings: Some(bindings),
        constants,
    })
}

/// Explains why the driver would not load a module.
fn refused(device: &Device, error: DriverError) -> Error {
    use sys::CUresult as Code;
    let reason = match error.0 {
        Code::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => "its PTX is newer than the driver",
        Code::CUDA_ERROR_INVALID_PTX | Code::CUDA_ERROR_NO_BINARY_FOR_GPU => {
            "it was compiled for another GPU, or is damaged"
        }
        _ => return failed("cannot load the code")(error),
    };
    let (name, code) = (device.name(), error.0);
    let target = match device.stream.context().compute_capability() {
        Ok((major, minor)) => format!(" (sm_{major}{minor})"),
        Err(_) => String::new(),
    };
    let message = format!("{name}{target} cannot run this code: {reason} ({code:?})");
    Error::new(ErrorKind::Unsupported, message)
}
