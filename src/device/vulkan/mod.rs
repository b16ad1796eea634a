//! Times launches on a device.
