//! What only `record` knows about a kernel survives a file and a merge.

use kernelscope::internal::statistics::Resources;
use kernelscope::sink::Statistics;
use serde_json::json;

use crate::{json, profiler};

#[test]
fn a_merge_keeps_the_first_resources_and_a_group_has_none() {
    let profiler = profiler();
    profiler.kernel("k").zone().run(|| ());
    let stored = |registers: Option<u16>| {
        let mut statistics = profiler.statistics();
        statistics.kernels[0].resources = registers.map(|registers| {
            Box::new(Resources {
                block: [128, 1, 1],
                registers,
                shared_bytes: 4096,
            })
        });
        serde_json::from_str::<Statistics>(&statistics.to_json()).unwrap()
    };
    let mut merged = Statistics::merge([None, Some(32), Some(64)].map(stored));
    let expected = json!({"block": [128, 1, 1], "registers": 32, "shared_bytes": 4096});
    assert_eq!(json(&merged)["kernels"][0]["resources"], expected);
    merged.group(|_| Some("all".to_owned()));
    assert_eq!(json(&merged)["kernels"][0].get("resources"), None);
}
