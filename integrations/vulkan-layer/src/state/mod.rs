//! What the layer knows of the program's objects.

pub mod buffers;
pub mod commands;
pub mod device;
pub mod heaps;
pub mod queue;
pub mod recorded;
pub mod shaders;
