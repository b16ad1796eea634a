//! Times kernels on a device.

fn main() {}
