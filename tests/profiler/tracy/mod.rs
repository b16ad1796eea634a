//! What a capture holds.

mod backlog;
mod cache;
mod endurance;
mod naming;
mod other_compilers;
mod regions;
mod source_dir;
mod sources;
mod timeline_batches;
mod timeline_safety;
mod viewer;
