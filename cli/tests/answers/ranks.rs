//! The files of several profilers merge into what one would have written for all their work.

use kernelscope::{Options, Profiler};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::simulated::SimulatedDevice;
use crate::{Desk, kernel, run_of, with};

/// A launch's region, kernel, shape and duration.
type Launch = (u8, u8, usize, u64);

/// The file of a run with a frame for each of `launches`.
fn profile(launches: &[Launch]) -> String {
    let profiler = Profiler::new(Options::new().keep_statistics().tracy(false)).unwrap();
    let mut device = SimulatedDevice::named("q", &profiler);
    for &(region, kernel, shape, ns) in launches {
        let zone = profiler.kernel(&format!("k{kernel}")).zone();
        let zone = zone.shape(&[7, 7][..shape]).flops(ns % 3 * 100).bytes(ns);
        let region = profiler.region(&format!("r{region}")).zone();
        region.run(|| device.run(zone, ns));
        profiler.frame();
    }
    profiler.finish();
    profiler.statistics().to_json()
}

/// Says where two files differ, leaving out the order of rows and all that is about the host.
fn difference(merged: &Value, whole: &Value) -> Option<String> {
    const LABELS: [&str; 3] = ["name", "shape", "path"];
    const OF_A_REGION: [&str; 3] = ["count", "device_ns", "kernels"];
    match (merged, whole) {
        (Value::Object(merged), Value::Object(whole)) => whole.iter().find_map(|(key, value)| {
            let is_host = whole.contains_key("path") && !OF_A_REGION.contains(&key.as_str());
            let found = merged.get(key).unwrap_or(&Value::Null);
            let difference = match key.as_str() {
                _ if is_host || key == "wall_ns" || key == "date" => None,
                // Each file has rounded its own.
                "stddev_ns" if found.as_u64().unwrap().abs_diff(value.as_u64().unwrap()) <= 1 => {
                    None
                }
                _ => difference(found, value),
            };
            Some(format!("{key}: {}", difference?))
        }),
        (Value::Array(merged), Value::Array(whole)) if merged.len() == whole.len() => {
            let [merged, whole] = [merged, whole].map(|rows| {
                let mut rows = rows.clone();
                rows.sort_by_key(|row| LABELS.map(|key| row[key].to_string()));
                rows
            });
            merged
                .iter()
                .zip(&whole)
                .find_map(|(a, b)| difference(a, b))
        }
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() => None,
        _ => (merged != whole).then(|| format!("{merged} is not {whole}")),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(32) })]

    #[test]
    fn a_merge_equals_one_long_run(
        ranks in prop::collection::vec(
            prop::collection::vec((0..2_u8, 0..3_u8, 0..3_usize, 1..100_000_u64), 0..40),
            1..6,
        ),
    ) {
        let desk = Desk::new();
        for (at, launches) in ranks.iter().enumerate() {
            desk.write(&format!("ranks/{at}.json"), profile(launches));
        }
        let whole = serde_json::from_str(&profile(&ranks.concat())).unwrap();
        prop_assert_eq!(difference(&desk.json("report ranks"), &whole), None);
    }
}

#[test]
fn sixty_four_ranks_merge_exactly() {
    let histogram = Vec::from_iter((0..20).map(|at| (1000 + 8 * at, 5)));
    let spread = json!({"histogram": histogram, "min_ns": 1000, "max_ns": 1152});
    let kernels = (0..50).map(|at| with(kernel(&format!("k{at}"), 100, 1076), spread.clone()));
    let rank = run_of(1, kernels).to_string();
    let desk = Desk::new();
    for at in 0..64 {
        desk.write(&format!("ranks/{at}.json"), &rank);
    }
    let merged = desk.json("report ranks");
    let kernels = merged["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 50);
    for row in kernels {
        let figures = [&row["count"], &row["total_ns"], &row["p50_ns"]];
        assert_eq!(figures, [6_400, 6_400 * 1076, 1072]);
    }
}
