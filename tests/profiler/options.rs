//! A bad option is an error at set-up, or one warning for the global profiler.

use std::fs;
use std::sync::Arc;

use kernelscope::{Options, Profiler};
use testkit::{Scenario, scratch_dir};

use crate::support::{Collector, assert_mentions, scenario};

#[test]
fn a_bad_value_names_the_option_and_what_it_accepts() {
    let cases = [
        ("FILTER", "", "empty pattern"),
        ("FILTER", "a,,b", "empty pattern"),
        ("FILTER", " ! ", "empty pattern"),
        ("FILTER", "[a", "globs with commas"),
        ("DEVICE_ORDINAL", "-1", "whole number from 0 to 2^32"),
        ("QUEUE", "first", "whole number"),
        ("COMMAND_BUFFER", "1.5", "whole number from 0 to 2^64"),
        ("COMMAND_INDEX", "4294967296", "whole number"),
        ("STAGE", " ", "`main`"),
        ("SOURCE_DIR", "/no/such/dir", "directories that exist"),
        ("SOURCE_DIR", "/dev/null", "not a directory"),
        ("COUNTERS", "cykles", "task-clock, page-faults"),
        ("COUNTERS", ";", "set=counter"),
        ("COUNTERS", "a=task-clock;a=page-faults", "two sets"),
        ("STATS", "table.txt", "ends in .json"),
        (
            "STATS",
            "/no/such/dir/s.json",
            "cannot write /no/such/dir/s.json",
        ),
        (
            "TRACE",
            "/no/such/dir/t.json",
            "cannot write /no/such/dir/t.json",
        ),
        ("TRACE", "/dev/full", "No space left"),
        ("FRAMES", "5", "such as `5..`"),
        ("FRAMES", "8..5", "range of frames"),
        ("TRACY_USER", "no such user", "is no user of this machine"),
        ("TRACY", "maybe", "neither `on` nor `off`"),
        ("WAIT", "NaN", "number of seconds"),
        ("WAIT", "-2", "number of seconds"),
        (
            "BACKLOG",
            "lots\x1b[2J",
            r"`lots\u{1b}[2J` is not a whole number",
        ),
        ("CACHE_DIR", "", "not a path"),
        ("FITLER", "*", "did you mean FILTER?"),
        ("COLOUR", "red", "the options are FILTER,"),
    ];
    for (name, value, hint) in cases {
        let error = Profiler::new(Options::new().set(name, value)).expect_err(name);
        assert_eq!(error.subject(), name);
        assert_mentions(&error.to_string(), &[name, hint]);
    }
}

#[test]
fn values_work_as_people_type_them() {
    let options = Options::new()
        .set("device-ordinal", " 0 ")
        .set("Filter", " *MATMUL* , ! *_f16 ")
        .set("wait", "0 s")
        .set("backlog", "1_000")
        .counters(" mem = Page_Faults , TASK-CLOCK ; ");
    let profiler = Profiler::new(options).unwrap();
    ["a_matmul_f32", "a_matmul_f16"]
        .into_iter()
        .for_each(|name| profiler.kernel(name).zone().run(|| ()));
    let report = profiler.finish();
    assert_eq!(
        (
            report.launched(),
            report.filtered(),
            profiler.counters().len()
        ),
        (1, 1, 2)
    );
}

#[test]
fn a_trace_value_that_is_no_trace_file_gets_a_warning_and_no_file() {
    for value in ["1", "0", "-", "run.tracy"] {
        let report = Profiler::new(Options::new().trace(value)).unwrap().finish();
        assert_mentions(
            &report.warnings().concat(),
            &["TRACE", value, "the path of a Chrome trace"],
        );
        assert!(!std::path::Path::new(value).exists());
    }
}

#[cfg(not(feature = "profile"))]
#[test]
fn without_tracy_its_options_are_accepted_and_there_is_no_socket() {
    let run = Scenario::new().without_server().run(|| {
        let options = Options::new().backlog(5).tracy(true).set("WAIT", "1000");
        Profiler::new(options)
            .unwrap()
            .kernel("k")
            .zone()
            .run(|| ());
        // The first three are the test's own.
        for descriptor in fs::read_dir("/proc/self/fd").unwrap().skip(3) {
            let target = fs::read_link(descriptor.unwrap().path()).unwrap();
            assert!(!target.to_string_lossy().starts_with("socket:"));
        }
    });
    assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    assert_mentions(&run.stderr, &["WAIT: Tracy is not built"]);
}

#[test]
fn a_failed_set_up_leaves_earlier_outputs_alone() {
    let dir = tempfile::tempdir().unwrap();
    let [stats, trace, new] =
        ["stats.json", "trace.json", "new.json"].map(|name| dir.path().join(name));
    fs::write(&stats, "earlier").unwrap();
    fs::write(&trace, "earlier").unwrap();
    Profiler::new(
        Options::new()
            .stats(&stats)
            .trace(&trace)
            .set("BACKLOG", "x"),
    )
    .unwrap_err();
    let same = Profiler::new(Options::new().stats(&stats).trace(&stats)).unwrap_err();
    assert_mentions(&same.to_string(), &["TRACE", "a file of its own"]);
    Profiler::new(Options::new().stats(&new).filter("")).unwrap_err();
    assert_eq!(
        [stats, trace].map(|path| fs::read_to_string(path).unwrap()),
        ["earlier"; 2]
    );
    assert!(!new.exists());
}

#[test]
fn the_global_profiler_warns_once_for_each_mistake_and_keeps_the_rest() {
    let scenario = scenario()
        .env("KERNELSCOPE_QUEUE", "x")
        .env("KERNELSCOPE_FITLER", "a")
        .env("KERNELSCOPE_TRACE", "");
    let run = scenario.env("KERNELSCOPE_STATS", "-").run(|| {
        let _finish = kernelscope::global().finish_on_drop();
        (0..2).for_each(|_| kernelscope::global().kernel("gemm").zone().run(|| ()));
        assert_mentions(
            &Profiler::install(Options::new()).unwrap_err().to_string(),
            &["already"],
        );
    });
    #[cfg(feature = "profile")]
    assert_eq!(run.capture.zones_of("gemm").len(), 2);
    assert_eq!(
        run.stderr.matches("kernelscope: ").count(),
        2,
        "{}",
        run.stderr
    );
    assert_mentions(
        &run.stderr,
        &[
            "ignoring KERNELSCOPE_QUEUE: `x`",
            "did you mean KERNELSCOPE_FILTER?",
            "gemm ",
        ],
    );
}

#[test]
fn the_environment_overrides_what_came_before_it_and_not_what_comes_after() {
    Scenario::new()
        .without_server()
        .env("KERNELSCOPE_FILTER", "b")
        .env("KERNELSCOPE_QUEUE", "1")
        .run(|| {
            let path = scratch_dir().join("stats.json");
            let profiler =
                Profiler::install(Options::new().filter("a").stats(&path).with_env().queue(0))
                    .unwrap();
            ["a", "b"]
                .into_iter()
                .for_each(|name| kernelscope::global().kernel(name).zone().run(|| ()));
            assert_eq!(
                (
                    profiler.finish().recorded(),
                    profiler.statistics().kernels()[0].name()
                ),
                (1, "b")
            );
            assert!(path.exists());
        });
}

#[test]
fn options_keep_their_sink_alive_and_finishing_lets_it_go() {
    let sink = Arc::<Collector>::default();
    let watch = Arc::downgrade(&sink);
    let options = Options::new().sink(sink).filter(&String::from("k"));
    let profiler = Profiler::new(options.clone()).unwrap();
    drop(options);
    profiler.kernel("k").zone().run(|| ());
    assert_eq!(watch.upgrade().unwrap().take().len(), 1);
    profiler.finish();
    assert!(watch.upgrade().is_none());
}
