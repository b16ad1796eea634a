//! What the IREE compiler emits: modules, GPU tables and CPU libraries.

mod container;
mod cpu;
#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    unsafe_op_in_unsafe_fn,
    unused_imports,
    reason = "written by flatc: see scripts/schemas"
)]
mod generated;
mod image;
mod interface;
mod module;
mod pipeline;
mod tables;
mod verifier;

pub use module::{Entry, Module};
pub use pipeline::Pipeline;

use super::budget::Budget;
use super::kind::Kind;
use super::{Executable, ParseError};

/// Reads bytes of one of IREE's kinds.
pub(super) fn parse(
    kind: Kind,
    bytes: &[u8],
    budget: &mut Budget,
) -> Result<Executable, ParseError> {
    match kind {
        Kind::Tables { format, header } => tables::parse(format, header, bytes, budget),
        Kind::Elf => cpu::parse(bytes, budget),
        _ => Module::parse(bytes)?.into_executable(),
    }
}
