//! What the project's own crates need beyond the public API. Any release may change it, so they
//! depend on an exact version of this crate.

pub use crate::event::NOT_RECORDED;
pub use crate::executable::display_name;
pub use crate::filter::NameFilter;
pub use crate::process::speak_for;

/// The layout of tables.
pub mod table {
    pub use crate::table::*;
}

/// The parts of [`Statistics`](crate::sink::Statistics) that the command reads, fills in and shows.
pub mod statistics {
    pub use crate::sink::statistics::{
        Breakdown, CLOCKS, DeviceDescription, Figures, Format, KernelId, KernelInRegion, Resources,
        RunHeader, ShapeKey, Tables, VERSION, shape_name, steps,
    };
}
