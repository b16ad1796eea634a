//! Under Tracy's `ondemand`, viewers come and go while zones are in flight.
//!
//! `cargo test --test ondemand --features profile,tracy-client/ondemand`

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use kernelscope::device::Timeline;
use kernelscope::executable::{Executable, Export};
use kernelscope::{Loss, Options, Profiler};
use testkit::{Scenario, Viewer};

#[test]
fn every_viewer_gets_whole_zones_with_their_source() {
    assert_eq!(
        size_of::<tracy_client::sys::___tracy_c_zone_context>(),
        16,
        "`ondemand` is off"
    );
    let run = Scenario::new().without_server().run(|| {
        let profiler = Profiler::new(Options::new()).unwrap();
        let executable = Executable::builder()
            .source("k.rs", "fn k()")
            .export(Export::new("k").at("k.rs", 1))
            .build();
        let kernel = profiler.load("m", &executable).by_name("k");
        kernel.zone().run(|| ());
        assert_eq!(
            profiler.finish().lost_to(Loss::NoViewer),
            1,
            "there is no backlog"
        );

        let (origin, stop) = (Instant::now(), AtomicBool::new(false));
        let ticks = || 1 + origin.elapsed().as_nanos() as u64;
        let work = || {
            let timeline = Timeline::builder("q").build(&profiler).unwrap();
            timeline.calibrate(1, origin);
            let mut launched = 0;
            while !stop.load(Relaxed) {
                let batch = [(); 16].map(|()| timeline.launch(kernel, |_| ticks()));
                std::thread::sleep(Duration::from_micros(200));
                for (start, launch) in batch {
                    launch
                        .into_iter()
                        .for_each(|launch| timeline.complete(launch, start, start + 10));
                    launched += 1;
                }
                timeline.flush();
            }
            launched
        };
        let launched: u64 = std::thread::scope(|scope| {
            let workers = [(); 3].map(|()| scope.spawn(work));
            for _ in 0..8 {
                testkit::viewer(Viewer::Connect);
                let before = profiler.finish().recorded();
                while profiler.finish().recorded() < before + 20_000 {
                    std::thread::sleep(Duration::from_millis(10));
                }
                testkit::viewer(Viewer::Leave);
            }
            stop.store(true, Relaxed);
            workers.map(|worker| worker.join().unwrap()).iter().sum()
        });
        assert_eq!(profiler.finish().launched(), launched + 1);
    });
    assert_eq!(run.earlier_captures.len(), 8);
    for capture in &run.earlier_captures {
        // The viewer may leave between a zone's four messages, so each track's last may be partial.
        let whole = capture
            .gpu_tracks
            .iter()
            .flat_map(|track| track.zones.iter().rev().skip(1));
        let whole: Vec<_> = whole.collect();
        assert!(
            !whole.is_empty()
                && whole
                    .iter()
                    .all(|zone| zone.duration() == 10 && zone.depth == 0)
        );
        assert_eq!(capture.source_line(whole[0]), Some("fn k()"));
    }
}
