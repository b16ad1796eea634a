//! Memory and descriptors stay bounded. `ENDURANCE=full` takes the shortened counts to their full size.

use std::sync::Barrier;

use kernelscope::executable::{Executable, Export};
use kernelscope::{Counter, Options, Profiler, global};
use testkit::{Viewer, peak_memory};

use crate::case::{Trial, assert_mentions, cases, launch, run, variant};

cases! {
    it_has_400_000_names => stays_under_450_mib,
    it_is_wasteful => stays_under_100_mib,
    its_viewer_stops => exits_and_counts_what_was_skipped,
    it_counts_on_many_threads => keeps_most_descriptors,
}

fn size(short: u64, full: u64) -> u64 {
    let is_full = std::env::var("ENDURANCE").is_ok_and(|size| size == "full");
    if is_full { full } else { short }
}

fn finish_under(mib: u64) {
    let report = global().finish();
    println!(
        "{}: {} MiB at the peak; {report}",
        variant(),
        peak_memory() >> 20
    );
    assert!(peak_memory() < mib << 20);
}

fn it_has_400_000_names() {
    let names = size(100_000, 400_000);
    (0..names).for_each(|at| launch(&format!("fused_elementwise_kernel_{at}"), 1));
    finish_under(50 + names / 1_000);
}

fn stays_under_450_mib(trial: Trial) {
    let run = run(
        trial.scenario().env("KERNELSCOPE_STATS", "stats.json"),
        "names",
    );
    print!("{}", run.stdout);
    assert_mentions(&run.stdout, "00000 recorded, 0 lost");
}

fn it_is_wasteful() {
    let model = Executable::builder().source("k.rs", "fn k()");
    let model = &model.export(Export::new("k").at("k.rs", 1)).build();
    let load = |identifier: &str| global().load(identifier, model).by_ordinal(0);
    match &*variant() {
        "threads" => (0..15_000).for_each(|at| {
            let load = || load(&format!("request {at}")).zone().run(|| ());
            std::thread::scope(|scope| scope.spawn(load).join().unwrap());
        }),
        "reloads" => (0..size(100_000, 1_000_000)).for_each(|_| _ = load("model")),
        _ => {
            let (kernel, text) = (load("model"), "x".repeat(4_000));
            (0..100_000).for_each(|_| kernel.zone().text(&text).run(|| ()));
        }
    }
    finish_under(100);
    // Among so many threads, Tracy itself may give a zone's end to the wrong one, and stop the capture.
    testkit::viewer(Viewer::Die);
}

fn stays_under_100_mib(trial: Trial) {
    // A viewer would have to keep every one of the texts.
    let variants = &["threads", "reloads", "texts"][..3 - usize::from(trial.has_viewer)];
    for variant in variants {
        let run = run(
            trial.scenario().env("KERNELSCOPE_STATS", "stats.json"),
            variant,
        );
        print!("{}", run.stdout);
        assert_mentions(&run.stdout, " 0 lost");
    }
}

fn its_viewer_stops() {
    launch("k", 1);
    testkit::viewer(Viewer::Stop);
    let kernel = global().kernel("k");
    // Texts that do not compress fill the socket quickly.
    for turn in 0..size(1_000_000, 20_000_000) {
        let noise = turn.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        kernel.zone().text(&noise).run(|| ());
    }
    finish_under(100);
}

fn exits_and_counts_what_was_skipped(trial: Trial) {
    let run = run(trial.scenario(), "stopped");
    print!("{}", run.stdout);
    assert_mentions(&run.stdout, "000001 launches");
    assert_mentions(
        &run.stdout,
        if trial.has_viewer {
            "slow_viewer"
        } else {
            "no_viewer"
        },
    );
}

fn it_counts_on_many_threads() {
    const THREADS: usize = 200;
    let limit = libc::rlimit {
        rlim_cur: 256,
        rlim_max: 256,
    };
    // SAFETY: this only lowers a limit of this process.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
    let options = Options::new().counters("task-clock,page-faults").with_env();
    let profiler = Profiler::new(options).unwrap();
    let barrier = Barrier::new(THREADS + 1);
    let open = std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                profiler.kernel("k").zone().run(|| ());
                (barrier.wait(), barrier.wait())
            });
        }
        barrier.wait();
        let open = std::fs::read_dir("/proc/self/fd").map(Iterator::count);
        barrier.wait();
        open.unwrap()
    });
    // Four are the standard streams and the directory.
    assert!(open - 4 <= 256 / 4, "{open}");
    let report = profiler.finish();
    assert_eq!((report.recorded(), report.uncounted()), (200, 200 - 27));
    assert!(profiler.statistics().kernels()[0].counter(Counter::TaskClock) > Some(0));
}

fn keeps_most_descriptors(trial: Trial) {
    let run = run(trial.with_files(), "");
    assert_mentions(&run.stderr, "a quarter of the file descriptors");
}
