//! Runs IREE executables on a Vulkan device.
