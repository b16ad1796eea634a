//! What a caller says about one launch.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::subjects::{Region, VisitMarks};

/// The most bytes of text that one launch carries. Tracy aborts the program at 64 KiB.
pub(crate) const MAX_TEXT: usize = 4096;

/// Everything that the caller said about one launch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Details<'a> {
    pub(crate) facts: Facts,
    /// The innermost region that the caller named. With none, it lies in those that are open at the launch.
    pub(crate) region: Option<&'static Region>,
    /// The visits to those regions, if they were open when the launch was recorded.
    pub(crate) visits: VisitMarks,
    pub(crate) text: Option<&'a dyn fmt::Display>,
}

/// The numbers that the caller gave about a launch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    pub(crate) work: Work,
    pub(crate) workgroups: Option<[u32; 3]>,
    pub(crate) shape: Shape,
    pub(crate) place: Place,
}

/// The work that one launch does. Zero means that it was not given.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Work {
    pub(crate) flops: u64,
    pub(crate) bytes: u64,
}

/// Where a launch happens.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub(crate) device_ordinal: u32,
    pub(crate) queue: u32,
    /// The buffer means something only if there is an index. One `Option` of both would take 8 bytes more.
    pub(crate) command_buffer: u64,
    pub(crate) command_index: Option<u32>,
}

impl Place {
    /// The command buffer's id, and the command's index in it.
    pub(crate) fn command(&self) -> Option<(u64, u32)> {
        Some((self.command_buffer, self.command_index?))
    }
}

/// The size of a launch's problem, such as a matrix product's three extents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    rank: usize,
    /// Zero beyond the rank.
    extents: [usize; Self::MAX_RANK],
}

impl Shape {
    pub(crate) const MAX_RANK: usize = 8;

    /// Copies the first [`MAX_RANK`](Self::MAX_RANK) of `given`.
    #[inline]
    pub(crate) fn new(given: &[usize]) -> Self {
        Self {
            rank: given.len().min(Self::MAX_RANK),
            extents: std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(0)),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.rank == 0
    }

    #[inline]
    pub(crate) fn extents(&self) -> &[usize] {
        &self.extents[..self.rank]
    }
}

/// A shape's extents where they lie, so that a launch can look its shape up without copying it.
#[derive(Clone, Copy)]
pub(crate) struct Extents<'a>(pub(crate) &'a [usize]);

/// Hashes one word however many extents there are. They are small, so they seldom collide in it.
impl Hash for Extents<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let add = |word: u64, &extent: &usize| word.rotate_left(21).wrapping_add(extent as u64);
        hasher.write_u64(self.0.iter().fold(0, add));
    }
}

impl Hash for Shape {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Extents(self.extents()).hash(hasher);
    }
}

/// As in `8x384x384`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (axis, extent) in self.extents().iter().enumerate() {
            write!(f, "{}{extent}", if axis == 0 { "" } else { "x" })?;
        }
        Ok(())
    }
}
