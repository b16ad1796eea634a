//! However a program ends, it keeps its exit status and leaves this run's outputs.

use std::os::unix::process::ExitStatusExt;
use std::sync::Barrier;
use std::time::{Duration, SystemTime};

use crate::case::{
    Trial, assert_mentions, cases, counted, json, launch, run, traced, until, variant,
};

cases! {
    threads_outlive_main => exits_as_it_would_unprofiled,
    exit_is_called => leaves_complete_outputs,
    a_signal_ends_it => leaves_recent_outputs,
    it_waits_for_a_signal => gets_its_signal,
}

fn threads_outlive_main() {
    extern "C" fn handler() {
        launch("at exit", 1);
        println!("the handler ran");
    }
    static STARTED: Barrier = Barrier::new(3);
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(handler) };
    let busy = kernelscope::global().kernel("busy");
    let sits = variant().contains("sits");
    for _ in 0..2 {
        std::thread::spawn(move || {
            let _open = sits.then(|| busy.zone().enter());
            STARTED.wait();
            loop {
                (0..100).for_each(|_| busy.zone().run(|| ()));
                std::thread::sleep(Duration::from_micros(100));
            }
        });
    }
    STARTED.wait();
    launch("last", 10);
    if variant().contains("exit") {
        std::process::exit(7);
    }
}

fn exits_as_it_would_unprofiled(trial: Trial) {
    for (variant, status) in [("return", 0), ("exit", 7), ("sits, exit", 7)] {
        let run = run(trial.with_files().may_fail(), variant);
        assert_eq!(run.status.code(), Some(status), "{}", run.stderr);
        assert_mentions(&run.stdout, "the handler ran");
        let stats = json(run.dir().join("stats.json"));
        assert_eq!(
            (counted(&stats, "last"), &stats["complete"]),
            (10, &true.into())
        );
        assert_eq!(traced(&json(run.dir().join("trace.json")), "last"), 10);
        let in_tracy = if trial.has_viewer { 10 } else { 0 };
        assert_eq!(run.capture.zones_of("last").len(), in_tracy);
    }
}

fn exit_is_called() {
    let _open = kernelscope::global().region("main").zone().enter();
    launch("k", 5_000);
    std::process::exit(0);
}

fn leaves_complete_outputs(trial: Trial) {
    let scenario = trial.with_files();
    std::fs::write(scenario.dir().join("stats.json"), "an earlier run's").unwrap();
    let run = run(scenario, "");
    let stats = json(run.dir().join("stats.json"));
    assert_eq!(
        (counted(&stats, "k"), &stats["complete"]),
        (5_000, &true.into())
    );
    assert_eq!(traced(&json(run.dir().join("trace.json")), "k"), 5_000);
    if trial.has_viewer {
        assert_eq!(run.capture.zones_of("k").len(), 5_000);
        assert!(run.capture.zones_of("main")[0].duration() > 0);
    }
}

/// It goes on launching `later` until `k` is in both files, which needs no call of its own.
fn a_signal_ends_it() {
    launch("k", 300);
    let written = |name| std::fs::metadata(name).unwrap().modified().unwrap();
    let launched = SystemTime::now() + Duration::from_millis(600);
    until(|| {
        launch("later", 20);
        written("stats.json").min(written("trace.json")) > launched
    });
    match variant().parse().unwrap() {
        libc::SIGABRT => std::process::abort(),
        // SAFETY: these calls only end the process, as a shell's `kill` would.
        signal => unsafe {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::kill(libc::getpid(), signal);
        },
    }
    until(|| false);
}

fn leaves_recent_outputs(trial: Trial) {
    for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGKILL, libc::SIGABRT] {
        let run = run(trial.with_files().may_fail(), &signal.to_string());
        assert_eq!(run.status.signal(), Some(signal), "{}", run.stderr);
        let stats = json(run.dir().join("stats.json"));
        assert_eq!(
            (counted(&stats, "k"), &stats["complete"]),
            (300, &false.into())
        );
        let trace = std::fs::read_to_string(run.dir().join("trace.json")).unwrap();
        assert_eq!(traced(&serde_json::from_str(&trace).unwrap(), "k"), 300);
    }
}

/// The profiler's threads start before the signal is blocked.
fn it_waits_for_a_signal() {
    launch("k", 1);
    let mut taken = 0;
    // SAFETY: the set is initialised before it is used, and the signal goes to this process.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        libc::kill(libc::getpid(), libc::SIGTERM);
        libc::sigwait(&set, &mut taken);
    }
    println!("took {taken}");
}

fn gets_its_signal(trial: Trial) {
    assert_eq!(run(trial.with_files(), "").stdout, "took 15\n");
}
