//! Where a device's intervals lie on the host's clock, and on which track.

mod busy;
mod device_clock;
mod lanes;
mod resolver;

pub(super) use device_clock::{DeviceClock, Present, Raw};
pub(super) use resolver::{Completed, Resolver};
