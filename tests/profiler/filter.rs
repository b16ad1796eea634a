//! The capture filter decides what is recorded, never what runs.

use kernelscope::device::Timeline;
use kernelscope::{Options, Profiler};

use crate::support::{Collector, SimulatedDevice, assert_mentions};

#[test]
fn names_match_any_glob_and_no_exclusion() {
    const NAMES: [&str; 6] = [
        "matmul_f32",
        "matmul_f16",
        "softmax_f32",
        "ns::add<2>",
        "tk<float, 2>(int, char)",
        "load[0]",
    ];
    let cases: [(&str, &[usize]); 9] = [
        ("matmul*", &[0, 1]),
        ("!*f16", &[0, 2, 3, 4, 5]),
        ("*f32,ns::*,!soft*", &[0, 3]),
        ("!soft*,*f32", &[0]),
        ("matmul_f[13]?", &[0, 1]),
        ("matmul", &[]),
        ("load[0]", &[5]),
        ("tk<float, 2>(int, *),soft*", &[2, 4]),
        ("!tk<*, 2>*,*<*", &[3]),
    ];
    for (filter, expected) in cases {
        let (seen, profiler) = Collector::with_profiler(Options::new().filter(filter));
        let ran: usize = NAMES
            .iter()
            .map(|name| profiler.kernel(name).zone().run(|| 1))
            .sum();
        let names: Vec<_> = seen.take().into_iter().map(|seen| seen.name).collect();
        assert_eq!(
            names,
            expected.iter().map(|&at| NAMES[at]).collect::<Vec<_>>(),
            "{filter}"
        );
        assert_eq!(
            (ran, profiler.finish().filtered() as usize),
            (6, 6 - expected.len())
        );
    }
}

#[test]
fn every_predicate_on_the_place_must_hold_on_the_host_and_on_a_device() {
    let places = [
        (0, 0, None),
        (1, 0, None),
        (1, 2, None),
        (1, 2, Some((7, 0))),
        (1, 2, Some((7, 3))),
        (0, 2, Some((8, 3))),
    ];
    let all = Options::new;
    let cases: [(Options, &[usize]); 7] = [
        (all().device_ordinal(0), &[0, 5]),
        (all().queue(2), &[2, 3, 4, 5]),
        (all().command_buffer(7), &[3, 4]),
        (all().command_index(0), &[3]),
        (all().command_index(3), &[4, 5]),
        (
            all()
                .device_ordinal(1)
                .queue(2)
                .command_buffer(7)
                .command_index(3),
            &[4],
        ),
        (all().queue(2).filter("!5"), &[2, 3, 4]),
    ];
    for (options, expected) in cases {
        let (seen, profiler) = Collector::with_profiler(options.clone());
        for (at, (device, queue, command)) in places.into_iter().enumerate() {
            let zone = profiler.kernel(&at.to_string()).zone();
            let zone = command.map_or(zone, |(buffer, index)| zone.command(buffer, index));
            zone.on(device, queue).run(|| ());
            let timeline = Timeline::builder("q")
                .device_ordinal(device)
                .queue(queue)
                .build(&profiler)
                .unwrap();
            assert_eq!(timeline.wants(zone), expected.contains(&at));
            SimulatedDevice::new(timeline).run(zone, 10);
        }
        let recorded: Vec<usize> = seen
            .take()
            .iter()
            .map(|seen| seen.name.parse().unwrap())
            .collect();
        assert_eq!(
            recorded,
            expected.iter().flat_map(|&at| [at, at]).collect::<Vec<_>>(),
            "{options:?}"
        );
    }
}

#[cfg(feature = "profile")]
#[test]
fn an_excluded_kernel_is_not_timed_and_not_in_tracy_but_a_region_is() {
    let run = testkit::Scenario::new()
        .env("KERNELSCOPE_FILTER", "kept")
        .run(|| {
            let profiler = crate::support::profiler(Options::new());
            let timeline = Timeline::builder("q").build(&profiler).unwrap();
            profiler.region("submit").zone().run(|| {
                ["kept", "left_out"]
                    .into_iter()
                    .for_each(|name| profiler.kernel(name).zone().run(|| ()));
            });
            let (timed, launch) = timeline.launch(profiler.kernel("left_out"), |timed| timed);
            assert!(!timed && launch.is_none());
            assert_eq!(
                profiler.finish().to_string(),
                "1 launches: 1 recorded, 0 lost; 2 more filtered out"
            );
        });
    assert_eq!(
        run.capture
            .zones
            .iter()
            .map(|zone| &zone.name)
            .collect::<Vec<_>>(),
        ["submit", "kept"]
    );
}

#[test]
fn a_filter_that_matched_nothing_is_reported() {
    let warnings = |options: Options| {
        let profiler = Profiler::new(options).unwrap();
        profiler.kernel("matmul_f32").zone().run(|| ());
        profiler.finish().warnings().join("\n")
    };
    assert_mentions(
        &warnings(Options::new().filter("mat*,softmax")),
        &["`softmax` matched nothing"],
    );
    assert_mentions(
        &warnings(Options::new().queue(0).command_index(0)),
        &["QUEUE=0, COMMAND_INDEX=0", "matched nothing"],
    );
    assert!(!warnings(Options::new().filter("mat*").queue(0)).contains("matched nothing"));
}
