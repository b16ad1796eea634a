//! Forked children, daemons and subprocesses.

use std::process::{Command, exit};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use testkit::peak_memory;

use crate::case::{Trial, assert_mentions, cases, counted, json, launch, run, traced, until};

cases! {
    it_forks_workers => each_is_counted_by_itself,
    it_daemonises => the_daemon_takes_the_files_over,
    it_starts_a_subprocess => that_inherits_nothing,
}

const WORKERS: usize = 8;

/// The child's id in the parent, and 0 in the child.
fn fork() -> i32 {
    // SAFETY: the child uses only the allocator, which glibc keeps usable, and the profiler.
    unsafe { libc::fork() }
}

/// Another thread is always inside the profiler when it forks.
fn it_forks_workers() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    launch("parent", 10);
    let meddler = std::thread::spawn(|| {
        for turn in (0..).take_while(|_| !IS_DONE.load(Relaxed)) {
            launch(&format!("meddler {}", turn % 50), 1);
            kernelscope::global().statistics();
        }
    });
    for worker in 0..WORKERS {
        let open = kernelscope::global().region("forking").zone().enter();
        let child = fork();
        drop(open);
        if child == 0 {
            launch("worker", if worker == 0 { 200_000 } else { 100 });
            assert!(peak_memory() < 100 << 20);
            exit(3);
        }
        let mut status = 0;
        // SAFETY: this only waits for the child.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 3 << 8);
        println!("{child}");
    }
    IS_DONE.store(true, Relaxed);
    meddler.join().unwrap();
}

fn each_is_counted_by_itself(trial: Trial) {
    let scenario = trial.scenario().env("KERNELSCOPE_STATS", "stats-%p.json");
    let apart = run(scenario.env("KERNELSCOPE_TRACE", "trace-%p.json"), "");
    assert_eq!(apart.stdout.lines().count(), WORKERS);
    for (worker, id) in apart.stdout.lines().enumerate() {
        let stats = json(apart.dir().join(format!("stats-{id}.json")));
        let trace = json(apart.dir().join(format!("trace-{id}.json")));
        let expected = if worker == 0 { 200_000 } else { 100 };
        assert_eq!(
            [counted(&stats, "worker"), traced(&trace, "worker")],
            [expected; 2]
        );
        assert_eq!(
            (&stats["launched"], &stats["complete"]),
            (&expected.into(), &true.into())
        );
    }
    assert_eq!(
        apart.capture.zones_of("parent").len(),
        10 * usize::from(trial.has_viewer)
    );

    let shared = run(trial.with_files(), "");
    let stats = json(shared.dir().join("stats.json"));
    let trace = json(shared.dir().join("trace.json"));
    assert_eq!(
        [counted(&stats, "parent"), traced(&trace, "parent")],
        [10; 2]
    );
    assert_eq!(
        [counted(&stats, "worker"), traced(&trace, "worker")],
        [0; 2]
    );
    assert_mentions(&shared.stderr, "`%p` in the path");
}

fn it_daemonises() {
    launch("parent", 10);
    let parent = std::process::id();
    if fork() != 0 {
        exit(0);
    }
    launch("daemon", 20);
    until(|| std::os::unix::process::parent_id() != parent);
    launch("daemon", 20);
}

fn the_daemon_takes_the_files_over(trial: Trial) {
    let run = run(trial.with_files(), "");
    let is_complete = || {
        let stats = json(run.dir().join("stats.json"));
        counted(&stats, "daemon") == 40 && stats["complete"] == true
    };
    let mut polls = 0..12_000;
    until(|| is_complete() || polls.next().is_none());
    assert!(is_complete());
    assert_eq!(traced(&json(run.dir().join("trace.json")), "daemon"), 40);
}

fn it_starts_a_subprocess() {
    launch("k", 1);
    let status = Command::new("ls").args(["-l", "/proc/self/fd"]).status();
    assert!(status.unwrap().success());
}

fn that_inherits_nothing(trial: Trial) {
    let run = run(
        trial.with_files().env("KERNELSCOPE_COUNTERS", "task-clock"),
        "",
    );
    // The test's own caller may have left descriptors open, which any program inherits.
    let bare = Command::new("ls").args(["-l", "/proc/self/fd"]).output();
    let bare = String::from_utf8(bare.unwrap().stdout).unwrap();
    assert_eq!(
        run.stdout.lines().count(),
        bare.lines().count(),
        "{}",
        run.stdout
    );
}
