//! Finds the cycle in a sequence of kernels, from their order alone.
//!
//! Each kernel that was launched three times or more cuts the sequence before each of its launches.
//! Pieces with the same kernels, in any order, are of one kind. The cycle is the kind that covers the
//! most launches. A piece's fingerprint is the sum of a random number for each of its kernels, which
//! is the difference of two running sums. So the search takes time in proportion to the launches,
//! however many kernels there are.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use itertools::Itertools;

/// A kind needs this many pieces to be a cycle.
const MIN_TURNS: usize = 3;

/// How many runs of turns may suggest where a turn begins.
const MAX_RUNS_TRIED: usize = 16;

pub struct Sequence {
    pub kernels: Vec<u32>,
    /// `sums[n]` is the fingerprint of the first `n` launches.
    sums: Vec<u64>,
}

/// The best way to cut a sequence.
pub struct Cycle {
    /// The launches of the kernel that cuts it.
    cuts: Vec<usize>,
    /// Those of the cuts at which a piece of the largest kind begins.
    pub turns: Vec<usize>,
    /// The launches in such a piece.
    pub length: usize,
}

impl Sequence {
    pub fn new(kernels: Vec<u32>) -> Self {
        let mut sum = 0_u64;
        let sums = kernels.iter().map(|kernel| {
            sum = sum.wrapping_add(Self::fingerprint_of([*kernel]));
            sum
        });
        let sums = [0].into_iter().chain(sums).collect();
        Self { kernels, sums }
    }

    /// A number that is the same for two lists if they have the same kernels, in any order.
    pub fn fingerprint_of(kernels: impl IntoIterator<Item = u32>) -> u64 {
        let numbers = kernels
            .into_iter()
            .map(|it| FixedState::default().hash_one(it));
        numbers.fold(0, u64::wrapping_add)
    }

    pub fn fingerprint(&self, piece: Range<usize>) -> u64 {
        self.sums[piece.end].wrapping_sub(self.sums[piece.start])
    }

    /// The piece from each cut to the next, or to the end.
    pub fn pieces<'a>(&self, cuts: &'a [usize]) -> impl Iterator<Item = Range<usize>> + use<'a> {
        let ends = cuts.iter().skip(1).copied().chain([self.kernels.len()]);
        cuts.iter().zip(ends).map(|(&start, end)| start..end)
    }

    /// The cycle, if there is one that covers half of the launches.
    pub fn cycle(&self) -> Option<Cycle> {
        let mut launches = HashMap::<u32, Vec<usize>>::default();
        for (at, &kernel) in self.kernels.iter().enumerate() {
            launches.entry(kernel).or_default().push(at);
        }
        let candidates = launches.into_values().filter_map(|cuts| {
            let pieces = self.pieces(&cuts);
            let mut pieces =
                Vec::from_iter(pieces.map(|it| (self.fingerprint(it.clone()), it.len())));
            pieces.sort_unstable();
            let kinds = || pieces.chunk_by(|a, b| a == b);
            let repeating = kinds().filter(|kind| kind.len() >= MIN_TURNS);
            let largest = repeating.max_by_key(|kind| kind.len() * kind[0].1)?;
            let (fingerprint, length) = largest[0];
            let merit = (largest.len() * length, Reverse(kinds().count()), length);
            // A kernel that changes, as attention does when the context grows, splits one cycle into kinds.
            let is_like = |piece: &&(u64, usize)| piece.1.abs_diff(length) <= length / 10;
            let covered: usize = pieces.iter().filter(is_like).map(|piece| piece.1).sum();
            Some(((merit, Reverse(cuts[0])), fingerprint, covered, cuts))
        });
        let (((.., length), _), fingerprint, covered, cuts) = candidates.max_by_key(|it| it.0)?;
        let turns =
            (self.pieces(&cuts)).filter(|piece| self.fingerprint(piece.clone()) == fingerprint);
        (2 * covered >= self.kernels.len()).then(|| Cycle {
            turns: turns.map(|piece| piece.start).collect(),
            length,
            cuts: cuts.clone(),
        })
    }

    /// How far into a turn, from 1 to its length, the repeating begins, as far as the order alone can tell.
    /// Each unbroken run of turns suggests a place, and the one that leaves the most whole turns wins.
    pub fn natural_offset(&self, cycle: &Cycle) -> usize {
        let runs = cycle.turns.chunk_by(|a, b| a + cycle.length == *b);
        let offsets = runs.take(MAX_RUNS_TRIED).map(|run| {
            let before = (0..run[0]).rev().take(cycle.length - 1);
            let repeats = |&at: &usize| self.kernels[at] == self.kernels[at + cycle.length];
            cycle.length - before.take_while(repeats).count()
        });
        let turn = self.fingerprint(cycle.turns[0]..cycle.turns[0] + cycle.length);
        let most_turns = |&offset: &usize| {
            let cuts = self.turned(cycle, offset);
            let whole = self
                .pieces(&cuts)
                .filter(|piece| self.fingerprint(piece.clone()) == turn);
            Reverse(whole.count())
        };
        offsets
            .unique()
            .min_by_key(most_turns)
            .unwrap_or(cycle.length)
    }

    /// Moves every cut `offset` launches into its turn, and gives the new cuts, the first of which is 0.
    ///
    /// A piece of another kind, such as one with a prefill in it, is cut where it stops or starts to be
    /// like a turn. If it is like one at neither end, it is cut before the kernel that begins a turn, as
    /// near as may be to where a turn would be cut.
    pub fn turned(&self, cycle: &Cycle, offset: usize) -> Vec<usize> {
        let (turn, rest) = (cycle.turns[0], cycle.length - offset);
        let head = self.fingerprint(turn..turn + offset);
        let tail = self.fingerprint(turn + offset..turn + cycle.length);
        let first_kernel = self.kernels[turn + offset % cycle.length];
        let mut cuts = vec![0];
        let pieces = std::iter::once(0..cycle.cuts[0]).chain(self.pieces(&cycle.cuts));
        for piece in pieces {
            let after_head = Some(piece.start + offset)
                .filter(|&at| at <= piece.end && self.fingerprint(piece.start..at) == head);
            let before_tail = (piece.end.checked_sub(rest))
                .filter(|&at| at >= after_head.unwrap_or(piece.start))
                .filter(|&at| self.fingerprint(at..piece.end) == tail);
            let is_between_cuts = piece.start >= cycle.cuts[0] && piece.end < self.kernels.len();
            if after_head.or(before_tail).is_some() {
                cuts.extend(after_head.into_iter().chain(before_tail));
            } else if is_between_cuts {
                let expected = match offset <= rest {
                    true => piece.start + offset,
                    false => piece.end.saturating_sub(rest),
                };
                let beginnings = piece.filter(|&at| self.kernels[at] == first_kernel);
                cuts.extend(beginnings.min_by_key(|at| at.abs_diff(expected)));
            }
        }
        cuts.dedup();
        cuts.pop_if(|&mut last| last == self.kernels.len());
        cuts
    }
}
