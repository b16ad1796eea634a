//! `STATS=FILE.prom`, as Prometheus's own `promtool` reads it.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use kernelscope::past::{Batch, Track};
use kernelscope::{Options, Profiler};

use crate::profiler;
use crate::simulated::SimulatedDevice;

/// The file's samples, without the labels that all of them have, once `promtool` has passed it.
fn checked(path: &Path) -> Vec<String> {
    let pid = format!("pid=\"{}\"", std::process::id());
    let sample = |line: String| {
        let (name, labels) = line.split_once("{program=").unwrap();
        let own = labels.split_once(&pid).unwrap().1;
        format!("{name}{{{}", own.trim_start_matches(','))
    };
    valid_samples(path).into_iter().map(sample).collect()
}

fn valid_samples(path: &Path) -> Vec<String> {
    let verdict = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(File::open(path).unwrap())
        .output()
        .expect("scripts/setup installs promtool");
    let text = fs::read_to_string(path).unwrap();
    assert!(verdict.status.success(), "{verdict:?}\n{text}");
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    samples.map(String::from).collect()
}

#[test]
fn it_has_each_kernel_region_queue_and_memory_once_whatever_their_names() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("model.prom");
    let profiler = Profiler::new(Options::new().stats(&path)).unwrap();
    let mut device = SimulatedDevice::named("queue 0", &profiler);
    let region = |name| profiler.region(name).zone();
    let odd = profiler.kernel("a\"b\\c\n} 1 é");
    region("a").run(|| region("b").run(|| device.run(odd, 250_000_000)));
    region("a/b").run(|| device.run(odd, 1_250_000_000));
    profiler.memory("device 0").allocated(4096);
    profiler.memory("device 0").freed(1024);
    profiler.frame();
    profiler.finish();

    let samples = checked(&path);
    for expected in [
        r#"kernelscope_complete{} 1"#,
        r#"kernelscope_frames_total{} 1"#,
        r#"kernelscope_kernel_launches_total{kernel="a\"b\\c\n} 1 é",clock="device"} 2"#,
        r#"kernelscope_kernel_seconds_total{kernel="a\"b\\c\n} 1 é",clock="device"} 1.5"#,
        r#"kernelscope_region_visits_total{region="a"} 1"#,
        r#"kernelscope_region_seconds_total{region="a/b",clock="device"} 0.25"#,
        r#"kernelscope_region_seconds_total{region="a%2Fb",clock="device"} 1.25"#,
        r#"kernelscope_queue_busy_seconds_total{queue="queue 0"} 1.5"#,
        r#"kernelscope_memory_bytes{memory="device 0"} 3072"#,
        r#"kernelscope_memory_peak_bytes{memory="device 0"} 4096"#,
    ] {
        let found = samples.iter().filter(|sample| *sample == expected);
        assert_eq!(found.count(), 1, "{expected} in {samples:#?}");
    }
}

#[test]
fn it_is_valid_from_the_start_and_kept_current() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("model.prom");
    let profiler = Profiler::new(Options::new().stats(&path)).unwrap();
    assert!(checked(&path).contains(&"kernelscope_complete{} 0".to_owned()));
    profiler.kernel("k").zone().run(|| ());
    let launched = r#"kernelscope_kernel_launches_total{kernel="k",clock="host"} 1"#.to_owned();
    let deadline = Instant::now() + Duration::from_secs(60);
    while !checked(&path).contains(&launched) {
        assert!(Instant::now() < deadline, "the file was never replaced");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// The samples of a service's own page, once `promtool` has passed it.
fn page(profiler: &Profiler) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, profiler.statistics().to_prometheus()).unwrap();
    valid_samples(file.path())
}

/// The value of the one sample of `metric` whose labels end in `labels`.
#[track_caller]
fn value(samples: &[String], metric: &str, labels: &str) -> f64 {
    let (start, end) = (format!("kernelscope_{metric}{{"), format!("{labels}}} "));
    let samples = samples.iter().filter(|sample| sample.starts_with(&start));
    let values = Vec::from_iter(samples.filter_map(|sample| sample.split_once(&end)));
    assert_eq!(values.len(), 1, "{metric} {labels}");
    values[0].1.parse().unwrap()
}

#[test]
fn a_page_has_no_pid_and_a_histogram_for_each_region() {
    let profiler = profiler();
    let (thread, mut batch) = (Track::thread(&profiler, "t"), Batch::new(&profiler));
    let inside = profiler.submission().in_region(profiler.region("chat"));
    for (at, ms) in [(0, 2), (1, 2), (2, 30), (3, 200_000)] {
        let start = Duration::from_secs(at);
        batch.visit(&thread, start..start + Duration::from_millis(ms), inside);
    }
    batch.deliver();
    let samples = page(&profiler);
    assert!(samples.iter().all(|sample| !sample.contains("pid=")));
    for (bound, count) in [
        ("0.001", 0.0),
        ("0.0025", 2.0),
        ("0.05", 3.0),
        ("100", 3.0),
        ("+Inf", 4.0),
    ] {
        let labels = format!(r#"region="chat",le="{bound}""#);
        assert_eq!(
            value(&samples, "region_duration_seconds_bucket", &labels),
            count
        );
    }
    let of_chat = |metric| value(&samples, metric, r#"region="chat""#);
    assert_eq!(of_chat("region_duration_seconds_sum"), 200.034);
    assert_eq!(of_chat("region_duration_seconds_count"), 4.0);
}

#[test]
fn control_characters_are_escaped_and_make_no_two_names_alike() {
    let profiler = profiler();
    for name in ["a\x1b\r", r"a\u{1b}\u{d}"] {
        profiler.kernel(name).zone().run(|| ());
    }
    let samples = page(&profiler);
    assert!(!samples.concat().contains(char::is_control));
    for label in [r"a\\u{1b}\\u{d}", r"a\\u{5c}u{1b}\\u{5c}u{d}"] {
        let labels = format!(r#"kernel="{label}",clock="host""#);
        assert_eq!(value(&samples, "kernel_launches_total", &labels), 1.0);
    }
}

#[test]
fn self_time_and_shares_count_a_nested_zone_once() {
    let profiler = profiler();
    let inner = || std::thread::sleep(Duration::from_millis(5));
    (profiler.kernel("outer").zone()).run(|| profiler.kernel("inner").zone().run(inner));
    let samples = page(&profiler);
    let of = |metric, kernel| {
        value(
            &samples,
            metric,
            &format!(r#"kernel="{kernel}",clock="host""#),
        )
    };
    let [outer, inner] = ["outer", "inner"].map(|kernel| of("kernel_self_seconds_total", kernel));
    let whole = of("kernel_seconds_total", "outer");
    assert!((outer + inner - whole).abs() < 1e-12);
    let share = crate::row(&profiler.statistics(), "inner", kernelscope::Clock::Host).share();
    assert!((share - inner / whole).abs() < 1e-9, "{share}");
}
