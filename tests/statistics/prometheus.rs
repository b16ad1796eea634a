//! `STATS=FILE.prom`, as Prometheus's own `promtool` reads it.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use kernelscope::{Options, Profiler};

use crate::simulated::SimulatedDevice;

/// The file's samples, without the labels that all of them have, once `promtool` has passed it.
fn checked(path: &Path) -> Vec<String> {
    let verdict = Command::new("promtool")
        .args(["check", "metrics"])
        .stdin(File::open(path).unwrap())
        .output()
        .expect("scripts/setup installs promtool");
    let text = fs::read_to_string(path).unwrap();
    assert!(verdict.status.success(), "{verdict:?}\n{text}");
    let pid = format!("pid=\"{}\"", std::process::id());
    let sample = |line: &str| {
        let (name, labels) = line.split_once("{program=").unwrap();
        let own = labels.split_once(&pid).unwrap().1;
        format!("{name}{{{}", own.trim_start_matches(','))
    };
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    samples.map(sample).collect()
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
