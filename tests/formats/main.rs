//! Reading executables: real compiler output, files that the tests write, and damaged ones.

mod builder;
mod cpu_libraries;
#[cfg(feature = "cubin")]
mod cubins;
mod damaged_files;
mod file_names;
mod gpu_tables;
#[cfg(feature = "cubin")]
mod host_files;
mod interfaces;
mod iree_output;
mod limits;
mod modules;
mod names;
#[cfg(feature = "run")]
mod pipelines;
mod ptx;
mod spirv;
mod support;
mod wgsl;
