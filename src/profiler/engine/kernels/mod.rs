//! The slow work that is done once for each kernel, so that a launch need not.
//!
//! [`load`] reads an executable's exports, with the help of [`stage`] and [`source_dir`]. The
//! [`catalog`] makes one kernel for each identity, and [`names`] keeps their names distinct.

pub(super) mod catalog;
pub(super) mod load;
mod names;
pub(super) mod source_dir;
pub(super) mod stage;
