//! Arithmetic on lists of durations.

/// The sum, which a damaged trace's durations cannot overflow.
pub fn total(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// The median by nearest rank, or 0 if there are no values. It reorders them.
pub fn median(values: &mut [u64]) -> u64 {
    match values.len() {
        0 => 0,
        count => *values.select_nth_unstable((count - 1) / 2).1,
    }
}
