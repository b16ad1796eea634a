//! A small transformer runtime.

fn main() {}
