//! Histograms of durations whose percentiles are within 0.8%.
//!
//! Each power of two has 64 buckets, on a page that exists once a value falls there. A kernel's
//! durations span few powers, so 40,000 kernels cost megabytes where dense tables cost a gigabyte.

const BITS: u32 = 6;
const BUCKETS: usize = 1 << BITS;
const OCTAVES: usize = (u64::BITS - BITS + 1) as usize;

/// Room for this many more pages is kept per histogram, so that an outlier allocates nothing...
const SPARE_EACH: usize = 32;
/// ...up to this many in all. Room that is not used is never touched.
const MAX_SPARE: usize = 4096;

/// The counts of many histograms.
#[derive(Default)]
pub(super) struct Pages {
    pages: Vec<[u64; BUCKETS]>,
    histograms: usize,
}

/// For each power of two, one more than its page's position, or 0.
pub(super) struct Histogram([u32; OCTAVES]);

/// The number of `value`'s bucket, counted through all the pages.
#[inline]
fn position(value: u64) -> usize {
    if value < 2 * BUCKETS as u64 {
        return value as usize;
    }
    // A float's exponent and leading digits are just that, and quicker to get than leading zeros.
    // Halved, the value converts in one instruction, and 64.0 starts the third page.
    let leading = |half: i64| (half as f64).to_bits() >> (f64::MANTISSA_DIGITS - 1 - BITS);
    let position = leading((value / 2) as i64) - leading(BUCKETS as i64) + 2 * BUCKETS as u64;
    (position as usize).min(OCTAVES * BUCKETS - 1)
}

impl Pages {
    pub(super) fn new_histogram(&mut self) -> Histogram {
        self.histograms += 1;
        self.pages
            .reserve((self.histograms * SPARE_EACH).min(MAX_SPARE));
        Histogram([0; OCTAVES])
    }

    #[inline]
    fn page(&mut self, histogram: &mut Histogram, octave: usize) -> &mut [u64; BUCKETS] {
        if histogram.0[octave] == 0 {
            histogram.0[octave] = self.new_page();
        }
        &mut self.pages[histogram.0[octave] as usize - 1]
    }

    #[cold]
    fn new_page(&mut self) -> u32 {
        self.pages.push([0; BUCKETS]);
        self.pages.len() as u32
    }

    fn used(&self, histogram: &Histogram) -> impl Iterator<Item = (usize, &[u64; BUCKETS])> {
        let numbers = histogram
            .0
            .iter()
            .enumerate()
            .filter(|&(_, &number)| number > 0);
        numbers.map(|(octave, &number)| (octave, &self.pages[number as usize - 1]))
    }

    #[inline]
    pub(super) fn record(&mut self, histogram: &mut Histogram, value: u64) {
        let position = position(value);
        self.page(histogram, position / BUCKETS)[position % BUCKETS] += 1;
    }

    /// Adds `other`, whose counts are in `other_pages`, to `histogram`.
    pub(super) fn merge(
        &mut self,
        histogram: &mut Histogram,
        other_pages: &Self,
        other: &Histogram,
    ) {
        for (octave, counts) in other_pages.used(other) {
            for (sum, count) in self.page(histogram, octave).iter_mut().zip(counts) {
                *sum += count;
            }
        }
    }

    /// The middle of the bucket that holds the `rank`th smallest value, counted from 1.
    pub(super) fn value_at(&self, histogram: &Histogram, rank: u64) -> u64 {
        let mut seen = 0;
        for (octave, counts) in self.used(histogram) {
            for (bucket, count) in (0_u64..).zip(counts) {
                seen += count;
                if seen >= rank {
                    return match octave.checked_sub(1) {
                        Some(shift) => ((BUCKETS as u64 + bucket) << shift) + (1 << shift) / 2,
                        None => bucket,
                    };
                }
            }
        }
        u64::MAX
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rank_is_within_one_percent_over_the_whole_range() {
        let rising = std::iter::successors(Some(0_u64), |&value| value.checked_add(value / 37 + 1));
        let values: Vec<_> = rising.chain([u64::MAX]).collect();
        let mut pages = Pages::default();
        let mut histogram = pages.new_histogram();
        for &value in values.iter().rev() {
            pages.record(&mut histogram, value);
        }
        for (rank, &value) in (1..).zip(&values) {
            let found = pages.value_at(&histogram, rank);
            assert!(found.abs_diff(value) <= value / 128, "{found} for {value}");
        }
    }
}
