//! The accumulator of a build that measures nothing, so that its callers are still type-checked.

use super::snapshot::{Overview, Statistics};
use crate::event::Event;

#[derive(Default)]
pub(crate) struct Accumulator(());

impl Accumulator {
    pub(crate) fn record(&mut self, _: &Event<'_>) {}

    pub(crate) fn merge(&mut self, _: &Self) {}

    pub(crate) fn merge_in_pieces<Mutex>(&mut self, _: &Mutex) {}

    pub(crate) fn into_statistics(self, _: Overview) -> Statistics {
        Statistics::default()
    }
}
