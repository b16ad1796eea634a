//! Runs IREE's CPU libraries, ABI versions 3 to 6, on 64-bit Linux.
//!
//! A [`Library`] is native code that is loaded into this process, and nothing in it checks the
//! length of a buffer, so loading and dispatching are `unsafe`. A dispatch runs its workgroups one
//! after another on the calling thread, under one zone.
//!
//! ```no_run
//! use kernelscope::run::cpu::{Binding, Dispatch, Library};
//!
//! #[repr(align(64))]
//! struct Matrix([f32; 64 * 32]);
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let bytes = std::fs::read("mlp.so")?;
//! // SAFETY: the file is the IREE compiler's output for this machine.
//! let library = unsafe { Library::load(kernelscope::global(), "mlp", &bytes) }?;
//!
//! let (logits, mut softmax) = (Matrix([1.0; 64 * 32]), Matrix([0.0; 64 * 32]));
//! let bindings = [Binding::read_only(&logits.0), Binding::new(&mut softmax.0)];
//! // SAFETY: with 8 workgroups, export 3 reads one 64x32 matrix and writes another.
//! unsafe { library.dispatch(3, &Dispatch::new([8, 1, 1]).bindings(&bindings)) }?;
//! # Ok(())
//! # }
//! ```

mod abi;
mod dispatch;
mod export;
mod image;
mod imports;
mod library;
mod processor;
mod tables;

pub use abi::ImportFn;
pub use dispatch::{Binding, Dispatch};
pub use export::{ExportInfo, Parameter, ParameterKind};
pub use imports::Import;
pub use library::{Library, Loader};
