//! What the layer remembers between calls.

pub mod buffers;
pub mod commands;
pub mod device;
pub mod execution;
mod heaps;
mod labels;
mod libraries;
pub mod queue;
pub mod recorded;
mod saver;
pub mod shaders;
mod streak;
