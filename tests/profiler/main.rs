//! The profiler as users meet it, judged by what the real Tracy server saves.

mod allocations;
mod backlog;
mod cache;
mod counters;
mod endurance;
mod filter;
mod naming;
mod options;
mod other_compilers;
mod outputs;
mod sinks;
mod source_dir;
mod sources;
mod statistics;
mod support;
mod timeline;
mod timeline_batches;
mod timeline_safety;
