//! Output paths that are shared, odd or unusable.

use std::process::Command;

use crate::case::{Trial, assert_mentions, cases, counted, json, launch, run, traced, variant};

cases! {
    two_share_their_paths => each_leaves_whole_files,
    it_names_an_odd_path => runs_on_and_writes_what_it_can,
    its_files_are_limited => runs_on_with_a_warning,
}

fn two_share_their_paths() {
    launch(&variant(), 3_000);
    if variant() == "first" {
        let mut second = Command::new(std::env::current_exe().unwrap());
        second
            .env("SURVIVAL_VARIANT", "second")
            .env_remove("KERNELSCOPE_WAIT");
        let mut second = second.spawn().unwrap();
        launch("first", 3_000);
        assert!(second.wait().unwrap().success());
        print!("{}", second.id());
    }
}

fn each_leaves_whole_files(trial: Trial) {
    let run = run(trial.with_files(), "first");
    let file = |name: &str| json(run.dir().join(name.replace("ID", &run.stdout)));
    assert_eq!(traced(&file("trace.json"), "first"), 6_000);
    assert_eq!(counted(&file("stats.json"), "first"), 6_000);
    assert_eq!(traced(&file("trace.ID.json"), "second"), 3_000);
    assert_eq!(counted(&file("stats.ID.json"), "second"), 3_000);
    assert_mentions(&run.stderr, "TRACE: another profiler is writing");
}

fn it_names_an_odd_path() {
    launch("k", 20_000);
    println!("{}", kernelscope::global().finish().not_in_trace());
}

fn runs_on_and_writes_what_it_can(trial: Trial) {
    let with_fifos = || {
        let scenario = trial.with_files();
        let mut mkfifo = Command::new("mkfifo");
        mkfifo
            .args(["stats.json", "trace.json"])
            .current_dir(scenario.dir());
        assert!(mkfifo.status().unwrap().success());
        scenario
    };
    let unread = run(with_fifos(), "");
    assert_eq!(unread.stdout, "20000\n");
    assert_mentions(&unread.stderr, "trace.json has no reader");
    assert_mentions(&unread.stderr, "kernel (host time)");

    let scenario = with_fifos();
    let readers = ["stats.json", "trace.json"].map(|name| {
        let path = scenario.dir().join(name);
        std::thread::spawn(|| json(path))
    });
    let read = run(scenario, "");
    let [stats, trace] = readers.map(|reader| reader.join().unwrap());
    assert_eq!(
        [counted(&stats, "k"), traced(&trace, "k")],
        [20_000; 2],
        "{}",
        read.stderr
    );

    let scenario = trial.scenario();
    let home = scenario.dir().join("home");
    std::fs::create_dir(&home).unwrap();
    std::os::unix::fs::symlink("target.json", home.join("link.json")).unwrap();
    let scenario = scenario
        .env("HOME", &home)
        .env("KERNELSCOPE_STATS", "~/link.json");
    let _run = run(scenario, "");
    assert!(home.join("link.json").is_symlink());
    assert_eq!(counted(&json(home.join("target.json")), "k"), 20_000);
}

/// The limit is that of `ulimit -f`, whose signal ends a program that passes it.
fn its_files_are_limited() {
    let limit = libc::rlimit {
        rlim_cur: 20_000,
        rlim_max: 20_000,
    };
    // SAFETY: this only changes how this process's later writes fail.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
    let source = kernelscope::executable::Executable::builder().source("k.rs", "x".repeat(30_000));
    kernelscope::global().load("m", &source.build());
    launch("k", 20_000);
}

fn runs_on_with_a_warning(trial: Trial) {
    let run = run(trial.with_files(), "");
    assert_mentions(&run.stderr, "trace.json` is dropped");
    let stats = json(run.dir().join("stats.json"));
    let trace = std::fs::read_to_string(run.dir().join("trace.json")).unwrap();
    let in_trace = traced(&serde_json::from_str(&trace).unwrap(), "k");
    assert_eq!(counted(&stats, "k"), 20_000);
    assert_eq!(stats["not_in_trace"], 20_000 - in_trace);
}
