//! Runs IREE executables on a CUDA device.
