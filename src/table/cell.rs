//! One value of a table, and how a person sees it.

use std::fmt;

use super::text::printable;

/// The width of a bar, and of a sparkline.
const PICTURE: usize = 8;

/// One value. It keeps its number, so that rows can be added up, and written as CSV.
#[derive(Clone, Debug)]
pub enum Cell<'a> {
    /// No value. A column that has none is left out.
    Empty,
    /// Text, which may be a user's.
    Text(String),
    /// A number of things.
    Count(u64),
    /// Nanoseconds that add up from row to row.
    Total(u64),
    /// Nanoseconds that do not, such as a median.
    Time(u64),
    /// A measurement, to three digits.
    Number(f64),
    /// A part of a whole, from 0 to 1.
    Share(f64),
    /// A signed fraction that adds up from row to row.
    Effect(f64),
    /// A signed fraction that does not.
    Change(f64),
    /// How far a fraction may be off, either way.
    Noise(f64),
    /// A share as a picture.
    Bar(f64),
    /// A histogram as a picture. Its entries are durations and counts, the shortest first.
    Sparkline(&'a [(u64, u64)]),
}

impl Cell<'_> {
    /// Whether only a terminal shows it.
    pub(super) fn is_picture(&self) -> bool {
        matches!(self, Self::Bar(_) | Self::Sparkline(_))
    }

    /// Adds `other` to a sum, which begins empty, and stays so if such cells do not add up.
    pub(super) fn add(&mut self, other: Self) {
        match (self, other) {
            (Self::Count(sum), Self::Count(more)) | (Self::Total(sum), Self::Total(more)) => {
                *sum = sum.saturating_add(more);
            }
            (Self::Share(sum), Self::Share(more))
            | (Self::Effect(sum), Self::Effect(more))
            | (Self::Bar(sum), Self::Bar(more)) => *sum += more,
            (sum, first @ (Self::Count(_) | Self::Total(_))) => *sum = first,
            (sum, first @ (Self::Share(_) | Self::Effect(_) | Self::Bar(_))) => *sum = first,
            _ => {}
        }
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Empty => f.write_str("-"),
            Self::Text(ref text) => f.write_str(&printable(text)),
            Self::Count(count @ ..1_000_000_000) => write!(f, "{count}"),
            Self::Count(count) => three_digits(f, count as f64 / 1e9, "G"),
            Self::Total(ns) | Self::Time(ns) => match ns {
                ..1_000 => write!(f, "{ns}ns"),
                1_000..999_500 => three_digits(f, ns as f64 / 1e3, "us"),
                999_500..999_500_000 => three_digits(f, ns as f64 / 1e6, "ms"),
                _ => three_digits(f, ns as f64 / 1e9, "s"),
            },
            Self::Number(value) => three_digits(f, value, ""),
            Self::Share(share) => write!(f, "{:.1}%", share * 100.0),
            Self::Effect(change) | Self::Change(change) => write!(f, "{:+.1}%", change * 100.0),
            Self::Noise(noise) => write!(f, "±{:.1}%", noise * 100.0),
            Self::Bar(share) => f.write_str(&bar(share)),
            Self::Sparkline(histogram) => f.write_str(&sparkline(histogram)),
        }
    }
}

fn three_digits(f: &mut fmt::Formatter<'_>, value: f64, unit: &str) -> fmt::Result {
    match value {
        ..9.995 => write!(f, "{value:.2}{unit}"),
        ..99.95 => write!(f, "{value:.1}{unit}"),
        ..1e7 => write!(f, "{value:.0}{unit}"),
        _ => write!(f, "{value:.1e}{unit}"),
    }
}

fn bar(share: f64) -> String {
    const EIGHTHS: [char; 9] = [' ', '▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'];
    let eighths = (share * (8 * PICTURE) as f64).round() as usize;
    let column = |at: usize| EIGHTHS[eighths.saturating_sub(8 * at).min(8)];
    (0..PICTURE).map(column).collect()
}

/// The counts on a logarithmic axis from the shortest duration to the longest. The axis spans at
/// least a factor of two, so that steady durations make one narrow peak.
fn sparkline(histogram: &[(u64, u64)]) -> String {
    const HEIGHTS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let position = |entry: &(u64, u64)| (entry.0.max(1) as f64).log2();
    let first = histogram.first().map_or(0.0, position);
    let span = (histogram.last().map_or(0.0, position) - first).max(1.0);
    let mut columns = [0.0; PICTURE];
    for entry in histogram {
        let at = (position(entry) - first) / span * PICTURE as f64;
        columns[(at as usize).min(PICTURE - 1)] += entry.1 as f64;
    }
    let tallest = columns.into_iter().fold(1.0, f64::max);
    let height = |count: f64| HEIGHTS[(count / tallest * 8.0).ceil() as usize];
    columns.into_iter().map(height).collect()
}
