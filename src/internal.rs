//! What the project's own crates need beyond the public API. Any release may change it, so they
//! depend on an exact version of this crate.

pub use crate::filter::NameFilter;

/// The layout of tables.
pub mod table {
    pub use crate::table::*;
}
