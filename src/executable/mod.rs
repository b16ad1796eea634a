//! Compiled kernels as plain data: their names, lines and source text.
//!
//! [`Executable::parse`] reads what a compiler wrote, and [`Executable::builder`] describes
//! kernels that have no such file. Either way everything is copied, so the result outlives the
//! bytes that it came from.
//!
//! ```
//! use kernelscope::executable::{Executable, Export};
//!
//! let executable = Executable::builder()
//!     .source("kernels.rs", "// Doubles each element.\nfn double(x: &mut [f32]) {}\n")
//!     .export(Export::new("double").in_file("kernels.rs"))
//!     .build();
//! assert_eq!(executable.exports()[0].location().unwrap().line(), 2);
//! ```

mod budget;
mod builder;
#[cfg(feature = "cubin")]
mod cubin;
mod data;
mod definitions;
mod demangle;
mod error;
mod export;
mod format;
#[cfg(feature = "iree")]
mod iree;
mod kind;
mod parse;
mod ptx;
mod source;
mod spirv;
mod verify;
mod wgsl;

pub use builder::ExecutableBuilder;
pub use data::Executable;
#[cfg(feature = "measure")]
#[doc(hidden)]
pub use demangle::display_name;
pub use error::{ParseError, VerifyError};
pub use export::{Export, Location, Stage};
pub use format::Format;
#[cfg(feature = "iree")]
#[doc(hidden)]
pub use iree::Pipeline;
#[cfg(feature = "iree")]
pub use iree::{Entry, Module};
pub use source::SourceFile;
#[cfg(feature = "measure")]
pub(crate) use source::{encoding_warning, safe_file_name};
