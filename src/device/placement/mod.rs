//! Where a device's raw timestamps lie on the host's clock.

mod device_clock;
mod resolver;

pub(super) use device_clock::{DeviceClock, Raw};
pub(super) use resolver::{Completed, Resolver};
