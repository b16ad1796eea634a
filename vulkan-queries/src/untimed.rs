//! The ways in which a dispatch can go without its timestamps.

/// Why a dispatch has no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untimed {
    /// Its queue family cannot time anything.
    NoTimestamps,
    /// Too many queries or mirrors are in use.
    Capacity,
    /// The driver refused to make a query pool or a buffer.
    DeviceError,
}
