//! Device memory.

use cudarc::driver::{result, sys};

use super::device::{Device, failed};
use crate::run::{Error, gpu};

/// A buffer on a CUDA device, from [`Device::buffer`].
#[derive(Debug)]
pub struct Buffer<'a> {
    pub(super) device: &'a Device,
    pub(super) address: sys::CUdeviceptr,
    bytes: usize,
}

impl Device {
    /// Copies `contents` to a new buffer on the device.
    ///
    /// # Errors
    ///
    /// If it is empty, or the device has no room.
    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer<'_>, Error> {
        let bytes = contents.len();
        gpu::check_contents(contents)?;
        self.bind()?;
        let what = format!("cannot make a buffer of {bytes} bytes");
        // SAFETY: the context is current, and the memory is filled before anything reads it.
        let address = unsafe { result::malloc_sync(bytes) }.map_err(failed(&what))?;
        let buffer = Buffer {
            device: self,
            address,
            bytes,
        };
        // SAFETY: the buffer has room, and `contents` stays borrowed until the copy is done.
        unsafe { result::memcpy_htod_async(address, contents, self.stream.cu_stream()) }
            .and_then(|()| self.stream.synchronize())
            .map_err(failed(&what))?;
        Ok(buffer)
    }
}

impl Buffer<'_> {
    /// Fills `into` from the start of the buffer.
    ///
    /// # Errors
    ///
    /// If `into` is longer than the buffer, or the device fails.
    pub fn read(&self, into: &mut [u8]) -> Result<(), Error> {
        gpu::check_read(into.len(), self.bytes)?;
        self.device.bind()?;
        let stream = &self.device.stream;
        // SAFETY: the buffer holds that much, and `into` stays borrowed until the copy is done.
        unsafe { result::memcpy_dtoh_async(into, self.address, stream.cu_stream()) }
            .and_then(|()| stream.synchronize())
            .map_err(failed("cannot read a buffer"))
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        if self.device.bind().is_ok() {
            // SAFETY: the memory is ours, and every call that used it has waited for the device.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}
