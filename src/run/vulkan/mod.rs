//! Runs IREE's Vulkan executables, with descriptor sets or with buffer addresses, on Vulkan 1.2 or
//! later.
//!
//! Nothing in a kernel checks the length of a buffer, and a driver trusts the SPIR-V that it is given,
//! so loading and running are `unsafe`.
//!
//! ```no_run
//! use kernelscope::run::vulkan::{Device, Dispatch};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let device = Device::open(kernelscope::global(), 0)?;
//! // SAFETY: the file is the IREE compiler's output.
//! let softmax = unsafe { device.load("mlp", &std::fs::read("softmax.fb")?, 0) }?;
//! let mut matrix = [0; 64 * 32 * 4];
//! let (input, output) = (device.buffer(&matrix)?, device.buffer(&matrix)?);
//!
//! let bindings = [&input, &output];
//! // SAFETY: with one workgroup, it reads one 64x32 matrix and writes another.
//! unsafe { device.run(&[Dispatch::new(&softmax, [1, 1, 1]).bindings(&bindings)], 1) }?;
//! output.read(&mut matrix)?;
//! # Ok(())
//! # }
//! ```

mod abilities;
mod buffer;
mod commands;
mod device;
mod dispatch;
mod function;
mod handles;
mod needs;

pub use self::buffer::Buffer;
pub use self::device::Device;
pub use self::dispatch::Dispatch;
pub use self::function::Function;
