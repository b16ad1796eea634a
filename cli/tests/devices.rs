//! `kernelscope run` on Vulkan, and on the stand-in for CUDA's driver, which imitates `axpy`.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[path = "../../support/libcuda/install.rs"]
mod install;

use std::process::Command;

use install::{with_stand_in, without_driver};
use testkit::{Run, Scenario};

const AXPY_NAME: &str = "axpy_dispatch_0_elementwise_D_f32";
const AXPY: &str = "--export 0 --workgroups 4 --binding 100xf32=2 --binding 100xf32=3 \
                    --binding 100xf32 --constant 100,0,100,0";

/// Runs the fixture `{model}-g3.vmfb` in the scenario's directory, under the validation layer.
fn run(scenario: Scenario, model: &str, arguments: &str) -> Run {
    let file = format!(
        "{}/../tests/fixtures/{model}-g3.vmfb",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_kernelscope"));
    command.current_dir(scenario.dir()).args(["run", &file]);
    command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
    let run = scenario.command(command.args(arguments.split_whitespace()));
    assert!(!run.stdout.contains("Validation"), "{}", run.stdout);
    run
}

#[track_caller]
fn assert_fails(scenario: Scenario, model: &str, arguments: &str, status: i32, words: &str) {
    let run = run(scenario.without_server().may_fail(), model, arguments);
    assert_eq!(run.status.code(), Some(status), "{}", run.stderr);
    assert!(
        run.stderr.contains(words) && !run.stderr.contains("panicked"),
        "{}",
        run.stderr
    );
}

fn output<T: npyz::Deserialize>(run: &Run) -> Vec<T> {
    let file = std::fs::File::open(run.dir().join("out.npy")).unwrap();
    npyz::NpyFile::new(file).unwrap().into_vec().unwrap()
}

fn statistics(run: &Run) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(run.dir().join("stats.json")).unwrap()).unwrap()
}

#[test]
fn one_export_has_the_same_name_file_line_and_result_on_every_device() {
    for (target, device) in [
        ("cpu", "cpu"),
        ("vulkan", "vulkan"),
        ("vulkan_bda", "vulkan"),
        ("cuda", "cuda"),
    ] {
        let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures");
        let scenario = with_stand_in().env("KERNELSCOPE_SOURCE_DIR", sources);
        let arguments =
            format!("{AXPY} --device {device} --repeat 3 --stage main --output 2=out.npy");
        let run = run(scenario, &format!("small-{target}"), &arguments);
        assert_eq!(output::<f32>(&run), [7.0; 100], "{target}");
        assert!(
            run.stderr.contains("elementwise_D_f32"),
            "no table: {}",
            run.stderr
        );

        let zones = match device {
            "cpu" => run.capture.zones_of(AXPY_NAME),
            _ => run.capture.gpu_zones_of(AXPY_NAME),
        };
        assert_eq!(zones.len(), 3, "{target}");
        let zone = zones[0];
        assert_eq!(
            (&*zone.name, zone.line),
            (&*format!("elementwise_D_f32 #0 | {AXPY_NAME}"), 2),
            "{target}"
        );
        assert!(zone.file.ends_with("/small.mlir"), "{zone:?}");
        assert!(run.capture.source_line(zone).unwrap().contains("@axpy"));
    }
}

#[test]
fn a_later_executable_of_a_vulkan_module_runs_and_counts_its_invocations() {
    let arguments = "--export 1 --workgroups 1 --binding 16x64xi32=3 --binding 16xi32 --repeat 10 \
                     --output 1=out.npy --counters invocations --stats stats.json";
    let run = run(Scenario::new().without_server(), "small-vulkan", arguments);
    assert_eq!(output::<i32>(&run), [192; 16]);
    let kernel = &statistics(&run)["kernels"][0];
    assert_eq!(kernel["name"], "row_sum_dispatch_0_reduction_16x64_i32");
    assert_eq!(
        (&kernel["clock"], &kernel["count"]),
        (&"device".into(), &10.into())
    );
    assert_eq!(kernel["counters"]["invocations"], 640);
}

#[test]
fn a_filtered_kernel_still_gives_its_result() {
    for model in ["small-vulkan", "small-cuda"] {
        let arguments = format!("{AXPY} --filter other* --output 2=out.npy");
        let run = run(with_stand_in(), model, &arguments);
        assert_eq!(output::<f32>(&run), [7.0; 100]);
        assert!(run.capture.gpu_tracks.is_empty());
    }
}

#[test]
fn wrong_bindings_are_named() {
    for model in ["small-vulkan", "small-vulkan_bda", "small-cuda"] {
        let extra = format!("{AXPY} --binding 1xf32");
        assert_fails(with_stand_in(), model, &extra, 2, "takes 3 bindings, not 4");
        let short = AXPY.replace("100x", "90x");
        assert_fails(
            with_stand_in(),
            model,
            &short,
            1,
            "wrote outside binding 2 (360 bytes)",
        );
    }
}

#[test]
fn a_missing_driver_is_a_clear_error() {
    assert_fails(without_driver(), "small-cuda", AXPY, 1, "no CUDA driver");
    let scenario = Scenario::new();
    let nowhere = scenario.dir().join("no-driver.json");
    let scenario = scenario
        .env("VK_ICD_FILENAMES", &nowhere)
        .env("VK_DRIVER_FILES", &nowhere);
    assert_fails(scenario, "small-vulkan", AXPY, 1, "no Vulkan driver");
}
