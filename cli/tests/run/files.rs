//! No output replaces an input, and a wrong call replaces nothing.

use std::fs;
use std::os::unix::fs::symlink;

use crate::*;

const OWN_FILES: &str =
    "model.vmfb --export 3 --workgroups 8 --binding 64x32xf32=@x.npy --binding 64x32xf32";

/// A directory with `model.vmfb` and `x.npy`, and a symbolic and a hard link to each.
fn with_inputs() -> Scenario {
    let scenario = alone();
    let at = |name: &str| scenario.dir().join(name);
    fs::copy(format!("{FIXTURES}/mlp-cpu-g3.vmfb"), at("model.vmfb")).unwrap();
    npyz::to_file_1d(at("x.npy"), [1.0_f32; 16]).unwrap();
    for (file, stem) in [("model.vmfb", "model"), ("x.npy", "x")] {
        symlink(file, at(&format!("{stem}-soft.json"))).unwrap();
        fs::hard_link(at(file), at(&format!("{stem}-hard.json"))).unwrap();
    }
    scenario
}

#[track_caller]
fn assert_refused(scenario: Scenario, extra: &str, text: &str) {
    let dir = scenario.dir().to_owned();
    let inputs = || ["model.vmfb", "x.npy"].map(|name| fs::read(dir.join(name)).unwrap());
    let before = inputs();
    let _run = assert_fails_in(scenario, &format!("{OWN_FILES} {extra}"), 2, text);
    assert!(inputs() == before, "{extra}");
}

#[test]
fn no_output_replaces_an_input_by_any_path_or_link() {
    let (model, input) = ("replace the file to run", "replace the input of binding 0");
    for (path, text) in [
        ("model.vmfb", model),
        ("./model-soft.json", model),
        ("model-hard.json", model),
        ("x.npy", input),
        ("x-soft.json", input),
        ("x-hard.json", input),
    ] {
        for flag in ["--trace ", "--stats ", "--output 1="] {
            assert_refused(with_inputs(), &format!("{flag}{path}"), text);
        }
        assert_refused(with_inputs().env("KERNELSCOPE_TRACE", path), "", text);
    }
    let scenario = with_inputs();
    let home = scenario.dir().to_owned();
    assert_refused(scenario.env("HOME", home), "--trace ~/model.vmfb", model);
}

#[test]
fn two_outputs_cannot_share_a_file() {
    for extra in [
        "--output 0=new.npy --output 1=./new.npy",
        "--trace new.json --output 1=new.json",
        "--output 0=x.npy --output 0=x-hard.json",
    ] {
        assert_refused(with_inputs(), extra, "named twice");
    }
}

#[test]
fn a_bad_trace_path_leaves_earlier_statistics_as_they_were() {
    let scenario = alone();
    fs::write(scenario.dir().join("stats.json"), "earlier").unwrap();
    let line = format!("{SOFTMAX} --stats stats.json --trace missing/t.json");
    let run = assert_fails_in(scenario, &line, 2, "--trace");
    assert_eq!(fs::read(run.dir().join("stats.json")).unwrap(), b"earlier");
}

#[test]
fn a_binding_may_be_saved_over_its_own_file() {
    let scenario = alone();
    compile_library(&scenario, &["-DVERSION=6"]);
    npyz::to_file_1d(scenario.dir().join("x.npy"), [3.0_f32]).unwrap();
    let line = "library.so --export 5 --workgroups 1 --binding 1xf32=@x.npy --output 0=./x.npy";
    let run = run_in(scenario, &format!("{line} --trace trace.json"));
    assert_eq!(read_npy::<f32>(&run, "x.npy").1, [1.5]);
}

#[test]
fn a_wrong_call_leaves_earlier_outputs_as_they_were() {
    const OUTPUTS: [&str; 3] = ["stats.json", "trace.json", "out.npy"];
    let vulkan = SOFTMAX.replace("cpu", "vulkan");
    for (line, text) in [
        (format!("{SOFTMAX} --binding f32"), "takes 2 bindings"),
        (format!("{SOFTMAX} --constant 1"), "takes 0 constants"),
        (format!("{SOFTMAX} --counters invocations"), "not available"),
        (format!("{SOFTMAX} --wait soon"), "--wait"),
        (format!("{SOFTMAX} --frames first"), "--frames"),
        (format!("{SOFTMAX} --stats missing/s.json"), "--stats"),
        (SOFTMAX.replace("groups 8", "groups 1,1,70000"), "the limit"),
        (format!("{vulkan} --binding f32"), "takes 2 bindings"),
        (vulkan.replace("groups 8", "groups 1,1,70000"), "the limit"),
    ] {
        let scenario = alone().env("KERNELSCOPE_STATS", "stats.json");
        for name in OUTPUTS {
            fs::write(scenario.dir().join(name), "earlier").unwrap();
        }
        let line = format!("{line} --trace trace.json --output 1=out.npy");
        let run = assert_fails_in(scenario, &line, 2, text);
        for name in OUTPUTS {
            let kept = fs::read_to_string(run.dir().join(name)).unwrap();
            assert_eq!(kept, "earlier", "{name} after {line}");
        }
    }
}
