//! Statistics files, as `STATS=FILE.json` writes them: what they hold, and how to read, merge and
//! choose from them.

mod choice;
mod figures;
mod file;
mod merge;
mod run;

pub use choice::{By, Choice, Line};
pub use figures::{Figures, Shape};
pub use file::files_at;
pub use run::{Clock, Kernel, Run};
