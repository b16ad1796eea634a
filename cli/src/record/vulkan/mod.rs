//! The side of `record` that knows Vulkan: how the loader finds the probe, and what its records mean.

mod executables;
mod layer;
mod listing;
mod naming;
mod source;
mod symbols;
mod variants;
mod visits;

pub use layer::{publish_layer, why_nothing};
pub use naming::Namer;
pub use source::VulkanSource;
