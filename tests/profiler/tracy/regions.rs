//! A queue's regions lie over its kernels, on a GPU track of their own.

use std::time::Duration;

use kernelscope::Options;
use kernelscope::device::{DeviceApi, RecordedZone};
use kernelscope::past::{Batch, Track};
use testkit::{Capture, Scenario};

use crate::support::{SimulatedDevice, profiler};

const MS: u64 = 1_000_000;

/// The zones of a track: each one's depth, name, start after the first and length, in milliseconds.
fn row(capture: &Capture, track: &str) -> Vec<String> {
    let mut tracks = capture.gpu_tracks.iter().chain(&capture.region_tracks);
    let track = tracks.find(|it| it.name == track).unwrap();
    let mut zones = Vec::from_iter(&track.zones);
    zones.sort_by_key(|zone| (zone.start, zone.depth));
    let ms = |ns: i64| (ns as f64 / 1e6).round();
    let describe = |zone: &&testkit::Zone| {
        let start = ms(zone.start - zones[0].start);
        format!(
            "{} {} {start}+{}",
            zone.depth,
            zone.name,
            ms(zone.duration())
        )
    };
    zones.iter().map(describe).collect()
}

#[test]
fn each_visit_reaches_from_its_first_launch_to_its_last() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let mut device = SimulatedDevice::named("q", &profiler);
        let kernel = profiler.kernel("k");
        for _ in 0..2 {
            let _token = profiler.region("token").zone().enter();
            device.run(kernel, 10 * MS);
            for _ in 0..2 {
                profiler
                    .region("layer")
                    .zone()
                    .run(|| (0..2).for_each(|_| device.run(kernel, 10 * MS)));
            }
        }
        device.run(kernel, 10 * MS);
        let request = profiler.region("request").zone().start();
        for _ in 0..2 {
            request.context().run(|| device.run(kernel, 10 * MS));
        }
        profiler.finish();
        std::mem::forget(device);
    });
    let expected = [
        "0 [token] 0+50",
        "1 [layer] 10+20",
        "1 [layer] 30+20",
        "0 [token] 50+50",
        "1 [layer] 60+20",
        "1 [layer] 80+20",
        "0 [request] 110+20",
    ];
    assert_eq!(row(&run.capture, "q (regions)"), expected);
    assert_eq!(row(&run.capture, "q").len(), 13);
    let [token, layer, ..] = &run.capture.region_tracks[0].zones[..] else {
        unreachable!()
    };
    assert_eq!(token.colour, run.capture.zones_of("token")[0].colour);
    assert_ne!(token.colour, layer.colour);
}

#[test]
fn a_command_buffer_that_runs_again_visits_its_regions_again() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let mut device = SimulatedDevice::named("q", &profiler);
        let record = |index| RecordedZone::new(profiler.kernel("k").zone().command(7, index));
        let commands = profiler.region("pass").zone().run(|| [0, 1].map(record));
        for zone in commands.repeat(3) {
            device.run(zone, 10 * MS);
        }
    });
    assert_eq!(
        row(&run.capture, "q (regions)"),
        ["0 [pass] 0+20", "0 [pass] 20+20", "0 [pass] 40+20"]
    );
}

#[test]
fn a_visit_of_over_a_second_comes_in_pieces() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let mut device = SimulatedDevice::named("q", &profiler);
        let _outer = profiler.region("long").zone().enter();
        let _inner = profiler.region("inner").zone().enter();
        (0..12).for_each(|_| device.run(profiler.kernel("k"), 400 * MS));
    });
    let starts = (0..6).map(|piece| piece * 800);
    let expected =
        starts.flat_map(|at| [format!("0 [long] {at}+800"), format!("1 [inner] {at}+800")]);
    assert_eq!(row(&run.capture, "q (regions)"), Vec::from_iter(expected));
}

#[test]
fn a_batch_has_its_visits_and_shows_workgroups_as_shapes() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let stream = Track::queue(&profiler, "s", DeviceApi::Cuda);
        let zone = profiler.kernel("k").zone().workgroups([8, 2, 1]);
        let mut batch = Batch::new(&profiler);
        // The second launch of each visit overlaps the first of the next.
        for visit in 0..2 {
            let inside = profiler.submission().in_region(profiler.region("range"));
            for (start, end) in [(0, 10), (10, 25)] {
                let [start, end] = [start, end].map(|ms| Duration::from_millis(20 * visit + ms));
                batch.launch(&stream, zone, start..end, inside);
            }
        }
    });
    assert_eq!(
        row(&run.capture, "s (regions)"),
        ["0 [range] 0+25", "0 [range] 25+20"]
    );
    assert_eq!(row(&run.capture, "s")[..2], ["0 k 0+10", "1 8x2x1 k 0+10"]);
}

#[test]
fn kernels_get_tracks_before_regions_do() {
    let run = Scenario::new().run(|| {
        let profiler = profiler(Options::new());
        let devices = Vec::from_iter((0..192).map(|number| {
            let mut device = SimulatedDevice::named(&format!("q{number}"), &profiler);
            device.advance(number * 10 * MS);
            profiler
                .region("r")
                .zone()
                .run(|| device.run(profiler.kernel("k"), MS));
            device.run(profiler.kernel("k"), MS);
            device
        }));
        assert_eq!(profiler.finish().lost(), 0);
        drop(devices);
    });
    assert_eq!(run.capture.gpu_zones_of("k").len(), 2 * 192);
}
