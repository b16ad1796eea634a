//! Kernels that IREE did not compile reach a capture with their names, lines and source.

use std::path::Path;

use kernelscope::Options;
use testkit::{Capture, Scenario};

use crate::support::{assert_mentions, fixture, profiler};

fn text(name: &str) -> Vec<u8> {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::read(fixtures.join(name)).unwrap()
}

/// The kernel has one zone, whose line of source holds `text`.
#[track_caller]
fn assert_one_zone_at(capture: &Capture, name: &str, text: &str) {
    let [zone] = capture.zones_of(name)[..] else {
        panic!("{name}")
    };
    assert_mentions(capture.source_line(zone).unwrap(), &[text]);
}

#[test]
fn shaders_called_main_are_told_apart_and_show_their_source() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let plain = fixture("spirv/softmax-plain.spv");
        let attached = plain
            .clone()
            .with_export_name(0, "chosen")
            .with_source("a.comp", text("spirv/softmax.comp"));
        for (identifier, executable) in [
            ("unused", fixture("spirv/softmax-gVS.spv")),
            ("unused", fixture("spirv/activations-g.spv")),
            ("unused", attached),
            ("given", plain),
        ] {
            profiler
                .load(identifier, &executable)
                .by_name("main")
                .zone()
                .run(|| ());
        }
    });
    for (name, line) in [
        ("softmax", "void main() {"),
        ("activations", "fn main("),
        ("chosen", "void main() {"),
    ] {
        assert_one_zone_at(&run.capture, name, line);
    }
    assert_eq!(run.capture.zones_of("given").len(), 1);
}

#[test]
fn ptx_shows_attached_cuda_c_and_otherwise_itself() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let plain = fixture("ptx/kernels-plain.ptx");
        let lines = fixture("ptx/kernels-lineinfo.ptx");
        let source = text("ptx/kernels.cu");
        for (executable, entry_point) in [
            (plain.clone(), "relu"),
            (lines.clone(), "negate_f64"),
            (
                plain.with_source("kernels.cu", &source),
                "_ZN3ops5scaleIfLi2EEEvPT_",
            ),
            (lines.with_source("kernels.cu", &source), "_Z5clearPi"),
        ] {
            profiler
                .load("ptx", &executable)
                .by_name(entry_point)
                .zone()
                .run(|| ());
        }
    });
    for (name, line) in [
        ("relu", ".entry relu("),
        ("negate_f64", ".entry negate_f64("),
        ("ops::scale<float, 2>", "__global__ void scale(T *x)"),
        ("clear(int*)", "__global__ void clear(int *x)"),
    ] {
        assert_one_zone_at(&run.capture, name, line);
    }
}
