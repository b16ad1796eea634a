//! The profiler as users meet it. What goes to Tracy is judged by what its real server saves.

mod allocations;
mod contexts;
mod counters;
mod faulty_clocks;
mod filter;
mod guards;
mod namesakes;
mod options;
mod outputs;
mod past;
mod sinks;
mod support;
mod timeline;
mod trace;
mod windows;

#[cfg(feature = "profile")]
mod tracy;
