//! The part that the records of every API have in common.

use serde::{Deserialize, Serialize};

/// A call into a driver.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Call<'a> {
    /// The function's name.
    pub name: &'a str,
    /// The thread that made it, from [`Probe::thread`](crate::Probe::thread).
    pub thread: u32,
    /// When it began.
    pub start_ns: u64,
    /// When it returned.
    pub end_ns: u64,
}
