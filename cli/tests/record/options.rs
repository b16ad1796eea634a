//! The options, and the outputs that they choose.

use std::process::Command;

use crate::rig::{KERNELSCOPE, Recorded, alone, files_in, json, record, shell, validated};

#[test]
fn the_table_goes_to_standard_error_by_default() {
    let run = shell(alone(), "", "vulkan-programs plain 3");
    assert_eq!(run.stdout, "executed 3\n");
    let row = run.stderr.lines().find(|line| line.starts_with("count "));
    assert_eq!(row.unwrap().split_whitespace().nth(1), Some("3"));
}

#[test]
fn filters_work_as_flags_and_as_variables() {
    let by_flag = record(validated(), "--filter from_entry,count", "names");
    assert_eq!(by_flag.kernels(), [("from_entry", 3), ("count", 4)]);
    assert_eq!(by_flag.stats["filtered"], 29);
    let with_variable = || alone().env("KERNELSCOPE_COMMAND_INDEX", "1");
    let by_variable = record(with_variable(), "", "names");
    assert_eq!(by_variable.kernels(), [("from module", 1)]);
    let by_both = record(with_variable(), "--command-index 3", "names");
    assert_eq!(by_both.kernels(), [("from_entry", 1)]);
}

#[test]
fn delay_and_duration_apply_when_work_is_submitted() {
    let recorded = record(alone(), "--delay 1.5s --duration 3", "paced");
    assert_eq!(recorded.executed(), 7);
    recorded.expect(2, &[]);
    assert_eq!(recorded.stats["filtered"], 5);
}

#[test]
fn invocations_are_counted_however_the_program_lists_its_features() {
    for (program, invocations) in [("forms", 30), ("vulkan-1.0 3", 3)] {
        let recorded = record(validated(), "--counters invocations", program);
        let counters = &recorded.list("kernels")[0]["counters"];
        assert_eq!(counters["invocations"], invocations);
    }
}

#[test]
fn the_programs_own_query_of_statistics_comes_first() {
    let counting = record(validated(), "--counters invocations", "own-statistics 3");
    counting.expect(1, &[("no_timestamps", 3)]);
    record(validated(), "", "own-statistics 3").expect(4, &[]);
}

#[test]
fn a_switch_or_a_misspelt_variable_gets_the_librarys_warning() {
    let scenario = alone().env("KERNELSCOPE_FILTR", "count");
    let run = record(scenario, "--trace 1", "plain 1").run;
    assert!(run.stderr.contains("did you mean KERNELSCOPE_FILTER?"));
    assert!(run.stderr.contains("TRACE: ignoring `1`"));
    assert!(!run.dir().join("1").exists());
}

#[test]
fn statistics_can_stay_apart() {
    let scenario = alone();
    let (home, line) = (scenario.dir().join("home"), "vulkan-programs plain 2");
    std::fs::create_dir(&home).unwrap();
    let twice = format!("{line}; {line}");
    let _run = shell(scenario.env("HOME", &home), "--stats=~/%p.json", &twice);
    let counts = files_in(&home).into_iter();
    let counts = counts.map(|file| json(file)["recorded"].clone());
    assert_eq!(Vec::from_iter(counts), [2, 2]);
}

#[test]
fn the_file_is_this_runs_while_the_program_goes_on_and_a_link_stays_a_link() {
    let scenario = alone();
    std::fs::write(scenario.dir().join("real.json"), "earlier").unwrap();
    std::os::unix::fs::symlink("real.json", scenario.dir().join("stats.json")).unwrap();
    let line = r#"vulkan-programs plain 2; until grep -q '"recorded": 2' real.json; do sleep 0.1; done; cp real.json live.json"#;
    let recorded = Recorded::of(shell(scenario, "--stats stats.json", line));
    let dir = recorded.run.dir();
    assert_eq!(json(dir.join("live.json"))["complete"], false);
    assert_eq!(recorded.stats["complete"], true);
    assert!(dir.join("stats.json").is_symlink());
}

#[test]
fn a_file_that_the_program_writes_itself_is_left_to_it() {
    let scenario = alone().env("KERNELSCOPE_STATS", "own.json");
    let line = "vulkan-programs plain 2; echo mine >draft; mv draft $KERNELSCOPE_STATS";
    let run = shell(scenario, "", line);
    assert_eq!(
        std::fs::read(run.dir().join("own.json")).unwrap(),
        b"mine\n"
    );
    assert!(run.stderr.contains("the program has written it"));
    assert!(run.stderr.contains("\ncount "), "{}", run.stderr);
}

#[test]
fn report_and_compare_read_the_results() {
    let runs = [(); 2].map(|()| record(alone(), "", "reused").run);
    let [old, new] = runs.each_ref().map(|run| run.dir().join("stats.json"));
    let answer = |command| {
        let mut kernelscope = Command::new(KERNELSCOPE);
        let output = kernelscope
            .args([command, "--format", "json"])
            .args([&old, &new]);
        serde_json::from_slice::<serde_json::Value>(&output.output().unwrap().stdout).unwrap()
    };
    assert_eq!(answer("report")["kernels"][0]["count"], 600);
    let compared = &answer("compare")["kernels"][0];
    assert!(compared["name"] == "count" && compared["change"].is_number());
}
