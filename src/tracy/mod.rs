//! The only code that calls Tracy: locations, sources, host zones and GPU tracks.
//!
//! Everything hangs off a [`Client`], which proves that Tracy has started.

#[cfg(not(feature = "profile"))]
mod off;
#[cfg(feature = "profile")]
mod on;

#[cfg(not(feature = "profile"))]
pub(crate) use off::*;
#[cfg(feature = "profile")]
pub(crate) use on::*;

/// The most bytes of text that one zone carries. Tracy aborts the program at 64 KiB.
pub(crate) const MAX_TEXT: usize = 4096;

/// Whether Tracy takes a zone now, and for how many zones the thread need not ask again.
pub(crate) enum Answer {
    #[cfg_attr(not(feature = "profile"), expect(dead_code))]
    Yes(u64),
    No(u64),
}

/// What a zone's location says.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub(crate) name: &'a str,
    /// The file's published copy, if it has one.
    pub(crate) source: Option<&'a Published>,
    pub(crate) file: &'a str,
    pub(crate) line: u32,
}
