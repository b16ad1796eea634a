//! What the timer adds to a program's commands, as a layer beneath wgpu logs it.

use std::process::Command;

use kernelscope::Options;
use serde_json::json;
use testkit::Scenario;

use super::api::wgpu::Features;
use super::rig::{Rig, assert_counts};

/// The commands that reach Vulkan while `part` runs, and its own lines that start with `command`.
#[track_caller]
fn commands(part: impl FnOnce()) -> String {
    let scenario = Scenario::new().without_server();
    let directory = scenario.dir().to_owned();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/timer/log_layer.c");
    let library = directory.join("liblog.so");
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", source, "-o"]);
    assert!(compile.arg(&library).status().unwrap().success());
    let manifest = json!({"file_format_version": "1.1.0", "layer": {
        "name": "VK_LAYER_TEST_log", "type": "GLOBAL", "library_path": library,
        "api_version": "1.3.0", "implementation_version": "1", "description": "Logs commands",
        "functions": {
            "vkGetInstanceProcAddr": "log_find_for_instance",
            "vkGetDeviceProcAddr": "log_find_for_device",
        },
    }});
    std::fs::write(directory.join("log.json"), manifest.to_string()).unwrap();
    let scenario = scenario.env("VK_LAYER_PATH", &directory);
    let run = (scenario.env("VK_INSTANCE_LAYERS", "VK_LAYER_TEST_log")).run(part);
    let lines = run.stderr.lines();
    Vec::from_iter(lines.filter_map(|line| line.strip_prefix("command "))).join(" ")
}

#[test]
fn no_query_is_reset_during_the_only_dispatch_of_a_pass() {
    let commands = commands(|| {
        let rig = Rig::plain();
        rig.submit(&rig.count, 1);
        assert_counts(&rig.finish(), 1, 0);
    });
    assert_eq!(commands, "reset timestamp dispatch timestamp resolve");
}

#[test]
fn one_timestamp_stands_between_two_dispatches() {
    let commands = commands(|| {
        let rig = Rig::plain();
        rig.submit(&rig.count, 3);
        assert_counts(&rig.finish(), 3, 0);
    });
    let each = "reset timestamp dispatch ".repeat(3);
    assert_eq!(commands, each + "timestamp resolve");
}

#[test]
fn a_device_like_apples_resolves_only_once_the_work_is_done() {
    let commands = commands(|| {
        let rig = Rig::new(Features::TIMESTAMP_QUERY, Options::new());
        let encoder = rig.record(&rig.churn, 1);
        encoder.on_submitted_work_done(|| eprintln!("command done"));
        rig.timer.submit([encoder.finish()]);
        assert_counts(&rig.finish(), 1, 0);
    });
    assert_eq!(commands, "reset timestamp dispatch timestamp done resolve");
}
