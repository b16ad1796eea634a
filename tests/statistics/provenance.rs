//! The statistics say what was measured, when, and on what.

use std::time::{Duration, SystemTime};

use kernelscope::{Options, Profiler};
use serde_json::json;

use crate::{json, profiler};

#[test]
fn they_have_the_label_the_date_of_the_start_and_each_kind_of_device_once() {
    let before = SystemTime::now() - Duration::from_millis(1);
    let options = Options::new().keep_statistics().label("fp8 \"q\"\n");
    let profiler = Profiler::new(options).unwrap();
    let after = SystemTime::now();
    for name in ["H200", "A100", "H200"] {
        profiler.describe_device(name, "580.1");
    }
    let devices = json!([{"name": "A100", "driver": "580.1"}, {"name": "H200", "driver": "580.1"}]);
    for statistics in [profiler.statistics(), profiler.take_statistics()] {
        let document = json(&statistics);
        assert_eq!(document["label"], "fp8 \"q\"");
        assert_eq!(document["devices"], devices);
        let date = humantime::parse_rfc3339(document["date"].as_str().unwrap());
        assert!((before..=after).contains(&date.unwrap()));
    }
}

#[test]
fn there_is_no_label_unless_one_is_given_and_a_huge_one_is_an_error() {
    assert_eq!(json(&profiler().statistics()).get("label"), None);
    let error = Profiler::new(Options::new().label(&"x".repeat(4097))).unwrap_err();
    assert!(error.to_string().contains("4096 bytes"), "{error}");
}
