//! The CPU runner, on the IREE compiler's output and on a C library of our own.

#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod compiled;
mod dispatch;
mod loading;
mod sample;
mod zones;
