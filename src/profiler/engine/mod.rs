//! The engine behind the public handles. Each of its three parts uses only those after it.
//!
//! - [`setup`] checks the options, and starts and ends a run.
//! - [`kernels`] turns exports and names into kernels, once, when they are loaded.
//! - [`launch`] turns each launch into an event, and hands that to the outputs.

mod kernels;
mod launch;
mod setup;

pub(crate) use kernels::load::Loaded;
pub(crate) use launch::context::{ContextData, EnteredContext, VisitData};
pub(crate) use launch::counters::available as available_counters;
pub(crate) use launch::gauge::Gauge;
pub(crate) use launch::host::{self, Entered};
pub(crate) use launch::kernel_data::{KernelData, Role};
pub(crate) use launch::late::{Late, LateLane, Measured};
pub(crate) use launch::recorder::{Finish, Recorder};
pub(crate) use launch::submission::SubmissionData;
pub(crate) use setup::lifecycle::Engine;
