//! Long runs and bad days. `ENDURANCE=full` takes the counts that CI shortens to their full size.

use std::panic::catch_unwind;

use kernelscope::device::Timeline;
use kernelscope::executable::{Executable, Export};
use kernelscope::{Loss, Options};
use testkit::{Scenario, Viewer, peak_memory, resident_memory, scratch_dir};

use crate::support::{
    SimulatedDevice, assert_mentions, one_kernel, profiler, wait_until_connected,
};

const MIB: u64 = 1 << 20;

fn size(short: u64, full: u64) -> u64 {
    if std::env::var("ENDURANCE").is_ok_and(|size| size == "full") {
        full
    } else {
        short
    }
}

#[test]
fn millions_of_launches_with_no_viewer_take_bounded_memory_and_a_late_viewer_gets_source() {
    let launches = size(2_000_000, 20_000_000);
    let run = Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let early = profiler.kernel("early");
        (0..launches).for_each(|_| early.zone().run(|| ()));
        assert_eq!(profiler.statistics().kernels()[0].count(), launches);
        println!(
            "{launches} launches: {} MiB at the peak",
            peak_memory() / MIB
        );
        assert!(peak_memory() < 64 * MIB);

        let late = profiler
            .load("m", &one_kernel("late", "k.rs", 1, "fn late()"))
            .by_name("late");
        testkit::viewer(Viewer::Connect);
        wait_until_connected(true);
        (0..100).for_each(|_| late.zone().run(|| ()));
        assert_eq!(profiler.finish().recorded(), launches + 100);
    });
    print!("{}", run.stdout);
    let late = run.capture.zones_of("late");
    // A thread that launches this quickly notices the viewer within 16 launches.
    assert!((85..=100).contains(&late.len()), "{}", late.len());
    assert_eq!(run.capture.source_line(late[0]), Some("fn late()"));
}

#[test]
fn forty_thousand_kernels_overflow_tracys_locations_but_not_the_statistics() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let exports = (0..40_000).map(|at| Export::new(format!("k{at}")).at("k.rs", at + 1));
        let builder = exports.fold(
            Executable::builder().source("k.rs", "\n"),
            |builder, export| builder.export(export),
        );
        let kernels = profiler.load("m", &builder.build());
        let mut device = SimulatedDevice::named("q", &profiler);
        for ordinal in 0..40_000 {
            kernels.by_ordinal(ordinal).zone().run(|| ());
            device.run(kernels.by_ordinal(ordinal), 10);
        }
        let report = profiler.finish();
        assert_eq!(
            (report.recorded(), report.overflowed_kernels()),
            (80_000, 12_000)
        );
        assert_eq!(
            profiler
                .statistics()
                .kernels()
                .iter()
                .filter(|row| row.count() == 1)
                .count(),
            80_000
        );
    });
    let shared = run.capture.zones_of("(too many kernels)");
    assert_eq!(
        (
            run.capture.zones.len(),
            run.capture.gpu_zones().count(),
            shared.len()
        ),
        (40_002, 40_000, 12_000)
    );
    assert_eq!(shared[11_999].name, "k39999");
    assert_mentions(&run.stderr, &["12000 kernels came after"]);
}

#[test]
fn a_model_loaded_forty_thousand_times_levels_off() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let model = one_kernel("k", "k.rs", 1, "fn k()");
        // A new identifier each time is more names than Tracy has room for.
        let reload = |at| {
            profiler
                .load(&format!("request {at}"), &model)
                .by_name("k")
                .zone()
                .run(|| ())
        };
        (0..10_000).for_each(reload);
        let settled = resident_memory();
        (10_000..40_000).for_each(reload);
        let growth = resident_memory().saturating_sub(settled);
        println!("30,000 more loads: {} KiB", growth / 1024);
        assert!(growth < 4 * MIB);
        assert_eq!(
            profiler
                .statistics()
                .kernels()
                .iter()
                .map(|row| row.count())
                .collect::<Vec<_>>(),
            [40_000]
        );
    });
    print!("{}", run.stdout);
    assert_eq!(
        (run.capture.zones_of("k").len(), run.capture.sources.len()),
        (40_000, 1)
    );
}

#[test]
fn a_panic_inside_a_zone_ends_it_on_every_path() {
    let run = Scenario::new().run(|| {
        for options in [
            Options::new(),
            Options::new().keep_statistics(),
            Options::new().keep_statistics().queue(0),
        ] {
            let profiler = profiler(options);
            let kernel = profiler.kernel("k");
            let timeline = Timeline::builder("q").build(&profiler).unwrap();
            catch_unwind(|| kernel.zone().run(|| panic!("on purpose"))).unwrap_err();
            catch_unwind(|| timeline.launch(kernel, |_| panic!("on purpose"))).unwrap_err();
            assert_eq!(kernel.zone().run(|| 5), 5);
            assert_eq!(
                profiler.finish().to_string(),
                "3 launches: 2 recorded, 1 lost (1 unfinished)"
            );
        }
    });
    assert_eq!(run.capture.zones.len(), 9);
    assert!(
        run.capture
            .zones
            .iter()
            .all(|zone| zone.depth == 0 && zone.end >= zone.start)
    );
}

#[test]
fn threads_that_come_and_go_leave_their_counts_and_nothing_else() {
    let threads = size(4_000, 100_000);
    let run = Scenario::new().without_server().run(|| {
        let profiler = profiler(
            Options::new()
                .keep_statistics()
                .counters("task-clock")
                .trace("/dev/null"),
        );
        let kernel = profiler.kernel("k");
        let launch_from = |threads| {
            for _ in 0..threads / 4 {
                let burst = [(); 4].map(|()| std::thread::spawn(move || kernel.zone().run(|| ())));
                burst.into_iter().for_each(|thread| thread.join().unwrap());
            }
        };
        let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        launch_from(1_000);
        let (settled, open) = (resident_memory(), descriptors());
        launch_from(threads - 1_000);
        assert!(
            resident_memory() < settled + 4 * MIB,
            "{settled} to {}",
            resident_memory()
        );
        assert!(descriptors() <= open + 1);

        testkit::viewer(Viewer::Connect);
        wait_until_connected(true);
        launch_from(400);
        let report = profiler.finish();
        assert_eq!(
            (report.recorded(), report.not_in_tracy()),
            (threads + 400, threads - 512)
        );
        assert_eq!(profiler.statistics().kernels()[0].count(), threads + 400);
    });
    assert_eq!(run.capture.zones_of("k").len(), 512 + 400);
}

#[test]
fn a_full_disk_costs_the_files_and_nothing_else() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(
            Options::new()
                .trace(scratch_dir().join("trace.json"))
                .stats(scratch_dir().join("stats.json")),
        );
        let limit = libc::rlimit {
            rlim_cur: 2_000,
            rlim_max: 2_000,
        };
        // SAFETY: both calls only change how this process's later writes fail.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit), 0);
        }
        let kernel = profiler
            .load("m", &one_kernel("k", "k.rs", 1, &"x".repeat(5_000)))
            .by_name("k");
        assert_eq!(
            (0..5_000).map(|_| kernel.zone().run(|| 1)).sum::<i32>(),
            5_000
        );
        (0..10).for_each(|at| profiler.kernel(&at.to_string()).zone().run(|| ()));
        assert_eq!(
            profiler.finish().to_string(),
            "5010 launches: 5010 recorded, 0 lost"
        );
    });
    assert_eq!(
        (run.capture.zones_of("k").len(), run.capture.sources.len()),
        (5_000, 0)
    );
    assert_mentions(
        &run.stderr,
        &[
            "the cache cannot be written",
            "trace.json` is dropped",
            "STATS: cannot write",
            "kernel (host time)",
        ],
    );
}

#[test]
fn names_of_100_kb_survive_everywhere() {
    let long = "n".repeat(100_000);
    let run = Scenario::new().run(|| {
        let profiler = profiler(
            Options::new()
                .keep_statistics()
                .trace(scratch_dir().join("trace.json"))
                .filter("*n*n*n"),
        );
        let executable = Executable::builder()
            .source(&long, "text")
            .export(Export::new(&long).at(&long, 1).with_tag(&long))
            .build();
        let kernels = profiler.load(&long, &executable);
        kernels.by_name(&long).zone().text(&long).run(|| ());
        SimulatedDevice::named(&long, &profiler).run(kernels.by_ordinal(0), 10);
        assert_eq!(
            (
                profiler.finish().recorded(),
                profiler.statistics().kernels()[0].name()
            ),
            (2, &*long)
        );
    });
    let zone = run.capture.gpu_zones().next().unwrap();
    assert_eq!(
        (
            run.capture.zones_of(&zone.function).len(),
            run.capture.source_line(zone)
        ),
        (1, Some("text"))
    );
}

#[test]
fn a_million_device_launches_that_are_never_collected_are_all_counted() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let kernel = profiler.kernel("k");
        let timeline = Timeline::builder("q").build(&profiler).unwrap();
        (0..1_000_000).for_each(|_| assert!(timeline.submit(kernel).is_some()));
        assert_eq!(profiler.finish().lost_to(Loss::Unfinished), 1_000_000);
        assert!(peak_memory() < 64 * MIB);
    });
    assert_eq!(run.capture.gpu_tracks.len(), 0);
}
