//! Gets from bytes to a FlatBuffer that is safe to read.

use std::fmt::Write;

use flatbuffers::{
    ErrorTraceDetail, Follow, InvalidFlatbuffer, Vector, Verifiable, VerifierOptions,
};

use crate::executable::ParseError;
use crate::executable::budget::Budget;

const HEADER_SIZE: usize = 64;

/// The FlatBuffer of a GPU executable, which has a header before it from IREE 3.9.
pub(super) fn without_header(bytes: &[u8], header: bool) -> Result<&[u8], ParseError> {
    if !header {
        return Ok(bytes);
    }
    let fail = |cause: String| Err(ParseError::new(cause).at("header"));
    let Some((header, rest)) = bytes.split_first_chunk::<HEADER_SIZE>() else {
        return fail(format!(
            "cut off after {} of {HEADER_SIZE} bytes",
            bytes.len()
        ));
    };
    let number = |field: &[u8]| field.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte));
    let (version, length) = (number(&header[4..8]), number(&header[8..16]));
    if version != 0 {
        return fail(format!("version {version} cannot be read, only version 0"));
    }
    let Some(tables) = usize::try_from(length).ok().and_then(|n| rest.get(..n)) else {
        return fail(format!(
            "it promises {length} bytes, but only {} follow",
            rest.len()
        ));
    };
    if tables.get(4..8) != Some(&header[..4]) {
        return fail("the tables after it do not repeat its identifier".into());
    }
    Ok(tables)
}

/// Verifies every table that can be reached from the root, and returns the root.
pub(super) fn root<'a, T>(bytes: &'a [u8], budget: &Budget) -> Result<T::Inner, ParseError>
where
    T: 'a + Follow<'a> + Verifiable,
{
    flatbuffers::root_with_opts::<T>(&options(budget), bytes).map_err(explain)
}

/// As [`root`], for a FlatBuffer that starts with its size.
pub(super) fn size_prefixed_root<'a, T>(
    bytes: &'a [u8],
    budget: &Budget,
) -> Result<T::Inner, ParseError>
where
    T: 'a + Follow<'a> + Verifiable,
{
    flatbuffers::size_prefixed_root_with_opts::<T>(&options(budget), bytes).map_err(explain)
}

/// An element of a vector that may be absent or too short.
pub(super) fn optional<'a, T: Follow<'a> + 'a>(
    vector: Option<Vector<'a, T>>,
    index: usize,
) -> Option<T::Inner> {
    vector
        .filter(|vector| index < vector.len())
        .map(|vector| vector.get(index))
}

fn options(budget: &Budget) -> VerifierOptions {
    VerifierOptions {
        // Shared tables count each time that they are reached, so this bounds the time as well.
        max_apparent_size: budget.left(),
        max_tables: usize::MAX,
        ..VerifierOptions::default()
    }
}

/// Turns the verifier's lines into one, which starts with the path of the field.
fn explain(error: InvalidFlatbuffer) -> ParseError {
    use InvalidFlatbuffer as E;
    let (cause, trace) = match error {
        E::ApparentSizeTooLarge => return Budget::exceeded(),
        E::RangeOutOfBounds { range, error_trace } => (
            format!("bytes {range:?} of the tables lie past their end"),
            error_trace,
        ),
        E::SignedOffsetOutOfBounds {
            position,
            error_trace,
            ..
        } => (
            format!("the offset at byte {position} leads out of the tables"),
            error_trace,
        ),
        E::Unaligned {
            position,
            error_trace,
            ..
        } => (
            format!("the value at byte {position} is misaligned"),
            error_trace,
        ),
        E::Utf8Error {
            range, error_trace, ..
        } => (
            format!("the string at bytes {range:?} is not UTF-8"),
            error_trace,
        ),
        E::MissingNullTerminator { range, error_trace } => (
            format!("the string at bytes {range:?} has no terminator"),
            error_trace,
        ),
        other => return ParseError::new(other.to_string().trim_end()),
    };
    let mut path = String::new();
    for step in trace.as_ref().iter().rev() {
        let _ = match step {
            ErrorTraceDetail::VectorElement { index, .. } => write!(path, "[{index}]"),
            ErrorTraceDetail::TableField {
                field_name: name, ..
            }
            | ErrorTraceDetail::UnionVariant { variant: name, .. } => write!(path, ".{name}"),
        };
    }
    ParseError::new(cause).at(path.strip_prefix('.').unwrap_or("root table"))
}
