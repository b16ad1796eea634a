//! The right CUPTI is found, and when none works the user is told why.

use std::path::Path;

use serde_json::json;

use crate::rig::{BUILT, alone, assert_mentions, record_in, shell};
use crate::tape::Tape;

fn install(root: &Path, file: &str) {
    let path = root.join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::copy(BUILT.join("libcupti.so.13"), path).unwrap();
}

/// The stand-in refuses, so that the message names the copy that was taken.
#[test]
fn the_users_choice_comes_first_and_then_the_loaded_one_the_environments_and_the_toolkits() {
    const IN_ENVIRONMENT: &str =
        "venv/lib/python3.12/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12";
    const IN_TOOLKIT: &str = "toolkit/extras/CUPTI/lib64/libcupti.so.13";
    let in_environment =
        "mkdir venv/bin; ln -s $player venv/bin/python; PATH=$PWD/venv/bin; python";
    for (flags, line, expected) in [
        ("--cupti chosen.so", "play tape", "chosen.so"),
        (
            "",
            &format!("{in_environment} $cupti play tape"),
            "debug/libcupti.so.13",
        ),
        ("", &format!("{in_environment} init"), IN_ENVIRONMENT),
        ("", "cd /; $player init", IN_TOOLKIT),
    ] {
        let scenario = alone().env("STAND_IN_REFUSES", "15");
        let dir = scenario.dir().to_owned();
        ["chosen.so", IN_ENVIRONMENT, IN_TOOLKIT]
            .iter()
            .for_each(|file| install(&dir, file));
        Tape::new().save(&dir.join("tape"));
        let run = shell(scenario.env("CUDA_HOME", dir.join("toolkit")), flags, line);
        let parts = [
            "cuptiSubscribe failed with error 15",
            expected,
            "version 130001",
            "nvidia-smi",
        ];
        assert_mentions(&run.stderr, &parts);
    }
}

/// On a machine that has a toolkit, that one is found. So this hides every file from the search but ours.
#[test]
fn with_none_the_message_says_where_it_looked() {
    let hidden =
        "for dir in /usr/local/cuda /opt/cuda; do [ ! -e $dir ] || mount -t tmpfs none $dir; done";
    let has_toolkit = ["/usr/local/cuda", "/opt/cuda"]
        .iter()
        .any(|it| Path::new(it).exists());
    let line = match has_toolkit {
        true => format!("unshare --map-root-user --mount sh -c '{hidden}; $player init'"),
        false => "$player init".to_owned(),
    };
    let run = shell(
        alone()
            .env("LD_LIBRARY_PATH", "")
            .env("VIRTUAL_ENV", "/no/venv"),
        "",
        &line,
    );
    let parts = [
        "no libcupti was found",
        "pip install nvidia-cuda-cupti",
        "/no/venv",
        "/usr/local/cuda",
    ];
    assert_mentions(&run.stderr, &parts);
    assert!(!run.stderr.contains("Vulkan"), "{}", run.stderr);
}

#[test]
fn a_wrong_choice_is_refused_with_its_cause() {
    let run = shell(alone().may_fail(), "--cupti missing.so", "echo ran");
    assert_eq!((run.status.success(), &*run.stdout), (false, ""));
    assert_mentions(&run.stderr, &["--cupti", "missing.so", "No such file"]);

    let scenario = alone();
    std::fs::write(scenario.dir().join("text.so"), "text").unwrap();
    let run = shell(scenario, "--cupti text.so", "$player init");
    assert_mentions(&run.stderr, &["text.so cannot be used as CUPTI"]);
}

#[test]
fn another_profiler_that_came_first_is_named_and_left_alone() {
    let (scenario, mut tape) = (alone(), Tape::new());
    tape.lines.insert(0, json!({"is": "subscribe"}));
    tape.launch(1, "k").save(&scenario.dir().join("tape"));
    let run = shell(scenario, "", "play tape");
    assert_mentions(&run.stderr, &["error 39", "Another profiler"]);
}

#[test]
fn a_callback_that_is_refused_costs_no_kernel() {
    let scenario = alone().env("STAND_IN_LACKS", "17");
    let recorded = record_in(
        scenario,
        Tape::new().push("step").launch(1, "k"),
        "",
        "play tape",
    );
    assert_eq!(recorded.counts_by_region(), ["step: 1"]);
    assert_mentions(&recorded.run.stderr, &["cuptiEnableCallback failed"]);
}

#[test]
fn a_users_own_injection_stays_and_the_user_is_told() {
    for name in ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"] {
        let run = shell(
            alone().env(name, "/own/tool.so"),
            "",
            &format!("echo ${name}"),
        );
        assert_eq!(run.stdout, "/own/tool.so\n");
        assert_mentions(&run.stderr, &[name, "/own/tool.so"]);
    }
}

#[test]
fn a_program_that_starts_cuda_and_launches_nothing_is_told_so() {
    let scenario = alone();
    Tape::new().save(&scenario.dir().join("tape"));
    assert_mentions(
        &shell(scenario, "", "play tape").stderr,
        &["CUDA", "launched nothing"],
    );
}
