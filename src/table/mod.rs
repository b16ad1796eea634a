//! Lays out the tables that kernelscope and its command print, so that both look the same.
//!
//! A table is a heading and an iterator of [`Row`]s. [`Page`] goes over the rows once to measure
//! them and once to write them, so a table of 400,000 kernels is never held in memory.

mod cell;
mod excerpt;
mod markdown;
mod names;
mod page;
mod row;
mod text;

pub use cell::Cell;
pub use excerpt::{ROWS, SHAPES, outline, top, tree};
pub use page::{Page, Style};
pub use row::{Row, whole_of_tree};
pub use text::printable;
