//! What happens before a viewer comes, and after it has gone.

use std::time::Duration;

use kernelscope::{Loss, Options};
use testkit::{Scenario, Viewer};

use crate::support::{
    SimulatedDevice, assert_mentions, one_kernel, profiler, wait_until_connected,
};

#[test]
fn past_the_backlog_zones_are_counted_and_skipped_until_a_viewer_comes() {
    let run = Scenario::new()
        .without_server()
        .env("KERNELSCOPE_BACKLOG", "1_000")
        .run(|| {
            let profiler = profiler(Options::new());
            (0..1_500).for_each(|_| profiler.kernel("early").zone().run(|| ()));
            let mut device = SimulatedDevice::named("queue", &profiler);
            device.run(profiler.kernel("early"), 10);
            let late = profiler
                .load("m", &one_kernel("late", "k.rs", 1, "text"))
                .by_name("late");
            testkit::viewer(Viewer::Connect);
            wait_until_connected(true);
            std::thread::spawn(move || {
                (0..2_000).for_each(|_| late.zone().run(|| ()));
                device.run(late, 10);
            })
            .join()
            .unwrap();
            let report = profiler.finish();
            assert_eq!(
                (
                    report.launched(),
                    report.recorded(),
                    report.lost_to(Loss::NoViewer)
                ),
                (3_502, 3_001, 501)
            );
        });
    let count = |name| run.capture.zones_of(name).len();
    assert_eq!(
        [count("early"), count("load"), count("k.rs"), count("late")],
        [1_000, 1, 1, 2_000]
    );
    assert_eq!(run.capture.gpu_zones().count(), 1);
    assert_mentions(
        &run.stderr,
        &[
            "3502 launches: 3001 recorded, 501 lost (501 no_viewer)",
            "KERNELSCOPE_WAIT",
        ],
    );
}

#[test]
fn a_thread_with_slow_kernels_misses_no_zone_once_a_viewer_has_come() {
    let run = Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().backlog(0));
        let launch = |_| {
            profiler
                .kernel("k")
                .zone()
                .run(|| std::thread::sleep(Duration::from_micros(100)))
        };
        (0..203).for_each(launch);
        testkit::viewer(Viewer::Connect);
        wait_until_connected(true);
        (0..10).for_each(launch);
    });
    assert_eq!(run.capture.zones_of("k").len(), 10);
}

#[test]
fn a_new_thread_misses_no_zone_for_the_refusals_that_an_earlier_one_got() {
    let run = Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().backlog(0));
        let on_a_thread = |name, launches| {
            let kernel = profiler.kernel(name);
            let thread =
                std::thread::spawn(move || (0..launches).for_each(|_| kernel.zone().run(|| ())));
            thread.join().unwrap();
        };
        on_a_thread("early", 100_003);
        testkit::viewer(Viewer::Connect);
        wait_until_connected(true);
        on_a_thread("late", 20);
    });
    assert_eq!(run.capture.zones_of("late").len(), 20);
}

#[test]
fn the_default_backlog_is_250_000_and_sinks_miss_nothing() {
    Scenario::new().without_server().run(|| {
        let profiler = profiler(Options::new().keep_statistics());
        let kernel = profiler.kernel("k");
        (0..250_007).for_each(|_| kernel.zone().run(|| ()));
        let report = profiler.finish();
        assert_eq!(
            (report.recorded(), report.lost(), report.not_in_tracy()),
            (250_007, 0, 7)
        );
        assert_eq!(profiler.statistics().kernels()[0].count(), 250_007);
    });
}

#[test]
fn text_is_not_formatted_when_nobody_takes_it() {
    Scenario::new().without_server().run(|| {
        let never = std::fmt::from_fn(|_| panic!("the text was formatted"));
        let profiler = profiler(Options::new().backlog(0).keep_statistics());
        profiler.kernel("k").zone().text(&never).run(|| ());
        assert_eq!(profiler.finish().recorded(), 1);
    });
}

#[test]
fn waiting_catches_a_short_program_or_gives_up_with_a_warning() {
    let run = Scenario::new().without_server().run(|| {
        drop(profiler(Options::new().wait(Duration::from_millis(50))));
        testkit::viewer(Viewer::Connect);
        profiler(Options::new().wait(Duration::MAX).backlog(0))
            .kernel("k")
            .zone()
            .run(|| ());
    });
    assert_eq!(
        run.stderr,
        "kernelscope: no Tracy viewer connected within 0.05 s; going on\n"
    );
    assert_eq!(run.capture.zones_of("k").len(), 1);
}

#[test]
fn a_viewer_that_is_killed_leaves_the_program_running_and_the_count_exact() {
    Scenario::new().env("TRACY_NO_EXIT", "0").run(|| {
        let profiler = profiler(Options::new());
        let kernel = profiler.kernel("k");
        let mut launched = 1;
        kernel.zone().run(|| testkit::viewer(Viewer::Die));
        while tracy_client::Client::is_connected() {
            launched += kernel.zone().run(|| 1);
        }
        launched += (0..1_128).map(|_| kernel.zone().run(|| 1)).sum::<u64>();
        let report = profiler.finish();
        assert_eq!(report.launched(), launched);
        assert!(report.lost_to(Loss::NoViewer) >= 1_000, "{report}");
    });
}
