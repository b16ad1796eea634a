//! Many large files merge.

use std::time::Instant;

use serde_json::json;

use crate::{Desk, kernel, run_of, with};

/// With `--release` and `--nocapture`, this says how long that takes.
#[test]
fn sixty_four_ranks_of_five_thousand_kernels_merge_exactly() {
    let histogram = Vec::from_iter((0..20).map(|at| (1000 + 8 * at, 5)));
    let spread = json!({"histogram": histogram, "min_ns": 1000, "max_ns": 1152});
    let kernels = (0..5_000).map(|at| with(kernel(&format!("k{at}"), 100, 1076), spread.clone()));
    let rank = run_of(1, kernels).to_string();
    let desk = Desk::new();
    for at in 0..64 {
        desk.write(&format!("ranks/{at}.json"), &rank);
    }
    let start = Instant::now();
    let merged = desk.json("report ranks");
    println!(
        "{} MB in {:.1?}",
        64 * rank.len() / 1_000_000,
        start.elapsed()
    );
    let kernels = merged["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 5_000);
    for row in kernels {
        let figures = [&row["count"], &row["total_ns"], &row["p50_ns"]];
        assert_eq!(figures, [6_400, 6_400 * 1076, 1072]);
    }
}
