//! The engine behind the public handles.
//!
//! At load, the [`catalog`] turns exports into kernels. At launch, [`host`] and [`device`] turn zones
//! into events, and the [`recorder`] hands those to the outputs. [`lifecycle`] starts and ends a run.

mod catalog;
mod counters;
mod device;
mod gauge;
pub(crate) mod host;
mod kernel_data;
mod ledger;
mod lifecycle;
mod listeners;
mod load;
mod names;
mod notes;
mod place_filter;
mod recorder;
mod regions;
mod settings;
mod source_dir;
mod stack;
mod stage;
mod warnings;

pub(crate) use counters::available as available_counters;
pub(crate) use device::{DeviceLaunch, DeviceTrack, Measured, Submission};
pub(crate) use gauge::Gauge;
pub(crate) use host::Entered;
pub(crate) use kernel_data::{KernelData, Role};
pub(crate) use lifecycle::Engine;
pub(crate) use load::Loaded;
pub(crate) use recorder::{Flush, Recorder};
