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
mod device;
mod dispatch;
mod function;

pub use self::buffer::Buffer;
pub use self::device::Device;
pub use self::dispatch::Dispatch;
pub use self::function::Function;
