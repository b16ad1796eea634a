//! Colours that are easy to tell apart, given out in the order in which names first appear.
//!
//! Hashes of names collide, so hues are dealt in turn instead, each far from the one before. Kernels are
//! bright and regions dark, so that no region looks like a kernel.

use foldhash::HashMap;
use once_cell::sync::Lazy;
use xxhash_rust::xxh3::xxh3_64;

use crate::process::Inherited;

/// For the zones that kernelscope adds by itself.
pub(super) const GREY: u32 = 0x70_70_78;

const HUES: u32 = 12;

#[derive(Clone, Copy)]
pub(super) enum Palette {
    Kernels,
    /// Calls on the host have these colours too.
    Regions,
}

/// The colour of `name`, which it keeps.
pub(super) fn colour(palette: Palette, name: &str) -> u32 {
    /// For each palette, the turn of each name, by its hash.
    static TURNS: Lazy<Inherited<[HashMap<u64, u32>; 2]>> = Lazy::new(Inherited::default);
    let turn = TURNS.write(|palettes| {
        let turns = &mut palettes[palette as usize];
        let next = turns.len() as u32;
        *turns.entry(xxh3_64(name.as_bytes())).or_insert(next)
    });
    nth(palette, turn)
}

fn nth(palette: Palette, turn: u32) -> u32 {
    // Five steps at a time visit all twelve hues. Each later dozen lies between the earlier ones.
    let step = turn % HUES * 5 % HUES;
    let degrees = (step * 30 + turn / HUES * 11 % 30 + 220) % 360;
    // Hues that lie next to each other also differ in how light they are.
    let (low, high) = match (palette, step % 2) {
        (Palette::Kernels, 0) => (0x38, 0xc8),
        (Palette::Kernels, _) => (0x80, 0xf0),
        (Palette::Regions, 0) => (0x18, 0x60),
        (Palette::Regions, _) => (0x30, 0x84),
    };
    // The hue goes round a hexagon, on each side of which one channel rises or falls.
    let channel = |peak: u32| {
        let away = degrees.abs_diff(peak).min(360 - degrees.abs_diff(peak));
        high - (high - low) * (away.clamp(60, 120) - 60) / 60
    };
    channel(0) << 16 | channel(120) << 8 | channel(240)
}

#[cfg(test)]
mod tests {
    use super::{Palette, nth};

    /// The sum of the channels' differences.
    fn distance(a: u32, b: u32) -> u32 {
        let channels = a.to_be_bytes().into_iter().zip(b.to_be_bytes());
        channels.map(|(a, b)| u32::from(a.abs_diff(b))).sum()
    }

    #[test]
    fn a_dozen_kernels_differ_from_each_other_and_from_every_region() {
        for turn in 0..12 {
            let kernels = (0..turn).map(|other| nth(Palette::Kernels, other));
            for other in kernels.chain((0..100).map(|other| nth(Palette::Regions, other))) {
                let kernel = nth(Palette::Kernels, turn);
                assert!(
                    distance(kernel, other) >= 64,
                    "{kernel:06x} and {other:06x}"
                );
            }
        }
    }

    #[test]
    fn each_region_differs_from_the_next() {
        for turn in 0..1000 {
            let [a, b] = [turn, turn + 1].map(|turn| nth(Palette::Regions, turn));
            assert!(distance(a, b) >= 100, "{turn}: {a:06x} and {b:06x}");
        }
    }
}
