//! The profiler as users meet it. What goes to Tracy is judged by what its real server saves.

mod allocations;
mod counters;
mod filter;
mod options;
mod outputs;
mod sinks;
mod support;
mod timeline;

#[cfg(feature = "profile")]
mod tracy;
