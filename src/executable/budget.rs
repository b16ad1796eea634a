//! Keeps what a file expands to in proportion to its size.
//!
//! Every format lets many entries point at one string or table, so a small file can describe an
//! enormous executable. Each parser pays here for what it copies, before it copies it.

use super::{Export, Location, ParseError, SourceFile};

/// The bytes that each byte of input may expand to.
const EXPANSION: usize = 8;
/// The bytes that a file may expand to beyond that.
const ALLOWANCE: usize = 16 << 20;
/// The size of the largest executable, in bytes. A module's weights do not count.
pub(super) const MAX_SIZE: u64 = 1 << 30;
/// The size of the largest library. PyTorch's and NVIDIA's own reach a gigabyte or two.
pub(super) const MAX_LIBRARY_SIZE: u64 = 8 << 30;

/// The bytes that a parser may still allocate.
pub(super) struct Budget {
    left: usize,
}

impl Budget {
    /// The budget for `size` bytes, which are one of `shares` executables in their file.
    pub fn new(size: usize, shares: usize) -> Self {
        Self {
            left: size
                .saturating_mul(EXPANSION)
                .saturating_add(ALLOWANCE / shares.max(1)),
        }
    }

    #[cfg(feature = "iree")]
    pub fn left(&self) -> usize {
        self.left
    }

    /// Allows for bytes that were decompressed: one copy of them, and as much again in tables.
    #[cfg(feature = "cubin")]
    pub fn grant(&mut self, size: usize) {
        self.left = self.left.saturating_add(size.saturating_mul(2));
    }

    pub fn exceeded() -> ParseError {
        ParseError::new(format!(
            "the tables expand past the limit of {EXPANSION} times their size plus {} MiB",
            ALLOWANCE >> 20
        ))
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), ParseError> {
        self.left = self.left.checked_sub(bytes).ok_or_else(Self::exceeded)?;
        Ok(())
    }

    pub fn text(&mut self, bytes: &[u8]) -> Result<String, ParseError> {
        self.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }

    /// An export with nothing but its entry point.
    pub fn export(&mut self, entry_point: &[u8]) -> Result<Export, ParseError> {
        self.spend(size_of::<Export>())?;
        Ok(Export::parsed(self.text(entry_point)?))
    }

    /// A negative line, which C may have stored as unsigned, becomes 0.
    pub fn location(&mut self, file: &[u8], line: u32) -> Result<Location, ParseError> {
        Ok(Location::new(
            self.text(file)?,
            line.cast_signed().max(0).cast_unsigned(),
        ))
    }

    pub fn source(&mut self, path: &[u8], content: &[u8]) -> Result<SourceFile, ParseError> {
        self.spend(size_of::<SourceFile>() + content.len())?;
        Ok(SourceFile::new(self.text(path)?, content))
    }
}

/// Refuses an executable, or a module's tables, above [`MAX_SIZE`].
#[cfg(any(feature = "iree", feature = "cubin"))]
pub(super) fn check_size(size: u64) -> Result<(), ParseError> {
    check_limit(size, MAX_SIZE)
}

/// Refuses a size above `limit`, which is a whole number of gibibytes.
pub(super) fn check_limit(size: u64, limit: u64) -> Result<(), ParseError> {
    if size > limit {
        return Err(ParseError::new(format!(
            "the size is over the limit of {} GiB",
            limit >> 30
        )));
    }
    Ok(())
}
