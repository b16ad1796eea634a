//! What happens at each launch.
//!
//! [`host`] times a zone on the calling thread. [`late`] takes an interval whose times were measured
//! elsewhere, with the [`submission`] that it came from. Both make an event, which the [`recorder`]
//! hands to the outputs and counts in the thread's [`ledger`]. A [`context`] carries regions between threads.

pub(super) mod context;
pub(super) mod counters;
pub(super) mod gauge;
pub(crate) mod host;
pub(super) mod kernel_data;
mod last_calls;
pub(super) mod late;
mod ledger;
pub(super) mod listeners;
pub(super) mod place_filter;
pub(super) mod provenance;
pub(super) mod recorder;
pub(super) mod regions;
mod stack;
pub(super) mod submission;
pub(super) mod warnings;
