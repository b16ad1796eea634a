//! Which launches are recorded, by their device, queue and place in a command buffer.

use crate::event::Place;

pub(crate) struct PlaceFilter {
    pub(crate) device_ordinal: Option<u32>,
    pub(crate) queue: Option<u32>,
    pub(crate) command_buffer: Option<u64>,
    pub(crate) command_index: Option<u32>,
}

impl PlaceFilter {
    #[inline(always)]
    pub(crate) fn admits(&self, place: Place) -> bool {
        let (buffer, index) = place.command().unzip();
        self.device_ordinal
            .is_none_or(|wanted| wanted == place.device_ordinal)
            && self.queue.is_none_or(|wanted| wanted == place.queue)
            && self
                .command_buffer
                .is_none_or(|wanted| Some(wanted) == buffer)
            && self
                .command_index
                .is_none_or(|wanted| Some(wanted) == index)
    }

    /// Whether it can leave out some of a device's launches, and keep others.
    pub(crate) fn divides_devices(&self) -> bool {
        self.queue.is_some() || self.command_buffer.is_some() || self.command_index.is_some()
    }

    /// The predicates that were given, as `NAME=value`.
    pub(crate) fn given(&self) -> Vec<String> {
        let predicates = [
            ("DEVICE_ORDINAL", self.device_ordinal.map(u64::from)),
            ("QUEUE", self.queue.map(u64::from)),
            ("COMMAND_BUFFER", self.command_buffer),
            ("COMMAND_INDEX", self.command_index.map(u64::from)),
        ];
        predicates
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}={}", value?)))
            .collect()
    }
}
