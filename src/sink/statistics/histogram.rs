//! Histograms of durations whose percentiles are within 0.8%.
//!
//! Each power of two has 64 buckets. That makes 3,776, of which a kernel uses few, so a histogram is
//! a tree of three levels whose nodes exist once a duration falls there. Its first few durations
//! need no tree at all. The nodes of all a thread's histograms lie in one [`Forest`], which keeps
//! room to spare, so that an outlier allocates nothing.

const BITS: u32 = 6;
const BRANCHES: usize = 16;

/// The spare nodes for each histogram, which cover 32 powers of two...
const SPARE_EACH: usize = 144;
/// ...and the most for all of them. Room that is not used is never touched.
const MAX_SPARE: usize = 16_384;

fn bucket_of(ns: u64) -> u16 {
    let shift = (ns | 1 << BITS).ilog2() - BITS;
    ((u64::from(shift) << BITS) + (ns >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (bucket >> BITS).saturating_sub(1);
    (u64::from(bucket - (shift << BITS)) << shift) + (1 << shift) / 2
}

#[derive(Default)]
pub(super) struct Histogram {
    /// The buckets of `few` early durations.
    first: [u16; 10],
    few: u8,
    /// The number of the root node, or 0.
    root: u32,
    /// The leaf of the latest duration, or 0, and the way to it. The next is likely to fall there too.
    latest_leaf: u32,
    latest_path: u16,
}

/// A node holds the numbers of its children, which count from 1. A leaf holds counts.
#[derive(Default)]
pub(super) struct Forest {
    nodes: Vec<[u64; BRANCHES]>,
    spare: usize,
}

impl Forest {
    pub(super) fn new_histogram(&mut self) -> Histogram {
        self.spare = (self.spare + SPARE_EACH).min(MAX_SPARE);
        self.nodes.reserve(self.spare);
        Histogram::default()
    }

    fn new_node(&mut self) -> usize {
        self.nodes.push([0; BRANCHES]);
        self.nodes.len()
    }

    #[inline]
    pub(super) fn add(&mut self, histogram: &mut Histogram, ns: u64, count: u64) {
        let bucket = bucket_of(ns);
        let (path, twig) = (bucket / BRANCHES as u16, usize::from(bucket) % BRANCHES);
        if histogram.latest_leaf == 0 || histogram.latest_path != path {
            if let (Some(free), 1) = (histogram.first.get_mut(usize::from(histogram.few)), count) {
                *free = bucket;
                histogram.few += 1;
                return;
            }
            self.move_to_leaf(histogram, path);
        }
        self.nodes[histogram.latest_leaf as usize - 1][twig] += count;
    }

    fn move_to_leaf(&mut self, histogram: &mut Histogram, path: u16) {
        if histogram.root == 0 {
            histogram.root = self.new_node() as u32;
        }
        let mut node = histogram.root as usize;
        for branch in [usize::from(path) / BRANCHES, usize::from(path) % BRANCHES] {
            if self.nodes[node - 1][branch] == 0 {
                self.nodes[node - 1][branch] = self.new_node() as u64;
            }
            node = self.nodes[node - 1][branch] as usize;
        }
        (histogram.latest_path, histogram.latest_leaf) = (path, node as u32);
    }

    /// The middle and the count of each bucket in use, in no order, and perhaps more than once.
    pub(super) fn buckets(&self, histogram: &Histogram) -> Vec<(u64, u64)> {
        let children = |(path, node): (u16, u64)| {
            let numbered = (path * BRANCHES as u16..).zip(self.nodes[node as usize - 1]);
            numbered.filter(|&(_, value)| value > 0)
        };
        let root = (histogram.root > 0).then_some((0, histogram.root.into()));
        let leaves = root.into_iter().flat_map(children).flat_map(children);
        let first = histogram.first[..histogram.few.into()].iter();
        let counts = first
            .map(|&bucket| (bucket, 1))
            .chain(leaves.flat_map(children));
        counts
            .map(|(bucket, count)| (middle_of(bucket), count))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_duration_comes_back_within_one_percent_and_stays_in_its_bucket() {
        let rising = std::iter::successors(Some(0_u64), |&ns| ns.checked_add(ns / 37 + 1));
        let durations: Vec<_> = rising.chain([u64::MAX]).collect();
        let mut forest = Forest::default();
        let mut histogram = forest.new_histogram();
        for &ns in &durations {
            forest.add(&mut histogram, ns, 1);
        }
        let buckets = forest.buckets(&histogram);
        assert_eq!(buckets.len(), durations.len());
        for (ns, (middle, count)) in durations.into_iter().zip(buckets) {
            assert!(middle.abs_diff(ns) <= ns / 128, "{middle} for {ns}");
            assert_eq!((bucket_of(middle), count), (bucket_of(ns), 1));
        }
    }
}
