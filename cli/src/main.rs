//! The `kernelscope` command.

fn main() {}
