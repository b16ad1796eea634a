//! A user's sink gets everything, and cannot harm the program.

use std::io;
use std::sync::Arc;

use kernelscope::executable::Executable;
use kernelscope::sink::{Interval, Sink};
use kernelscope::{Loss, Options};
use parking_lot::Mutex;
use testkit::Scenario;

use crate::support::{Collector, SimulatedDevice, assert_mentions, one_kernel, profiler};

#[derive(Default)]
struct Log(Mutex<Vec<String>>);

impl Sink for Log {
    fn executable(&self, identifier: &str, executable: &Executable) -> io::Result<()> {
        self.0.lock().push(format!(
            "{identifier} with {}",
            executable.sources()[0].path()
        ));
        Ok(())
    }

    fn interval(&self, it: &Interval<'_>) -> io::Result<()> {
        let facts = (it.workgroups(), it.flops(), it.bytes(), it.command());
        self.0.lock().push(format!(
            "{} {}:{} {} on {} {facts:?}",
            it.name(),
            it.file(),
            it.line(),
            it.clock(),
            it.track()
        ));
        Ok(())
    }

    fn finish(&self) -> io::Result<()> {
        self.0.lock().push("finish".to_owned());
        Ok(())
    }
}

#[test]
fn a_sink_gets_executables_then_intervals_then_one_finish() {
    Scenario::new().without_server().run(|| {
        let log = Arc::<Log>::default();
        let profiler = profiler(Options::new().sink(Arc::clone(&log)).backlog(0));
        let kernel = profiler
            .load("model", &one_kernel("k", "dir/k.rs", 3, ""))
            .by_name("k");
        let worker = std::thread::Builder::new().name("worker".into());
        worker
            .spawn(move || kernel.zone().workgroups([1, 2, 3]).flops(4).run(|| ()))
            .unwrap()
            .join()
            .unwrap();
        SimulatedDevice::named("queue", &profiler).run(kernel.zone().bytes(5).command(6, 7), 10);
        assert_eq!(
            [profiler.finish().recorded(), profiler.finish().recorded()],
            [2, 2]
        );
        kernel.zone().run(|| ());
        assert_eq!(profiler.finish().lost_to(Loss::NoViewer), 1);
        let expected = [
            "model with dir/k.rs",
            "k dir/k.rs:3 host on worker (Some([1, 2, 3]), Some(4), None, None)",
            "k dir/k.rs:3 device on queue (None, None, Some(5), Some((6, 7)))",
            "finish",
        ];
        assert_eq!(*log.0.lock(), expected);
    });
}

struct Faulty(fn() -> io::Result<()>);

impl Sink for Faulty {
    fn interval(&self, _: &Interval<'_>) -> io::Result<()> {
        self.0()
    }

    fn finish(&self) -> io::Result<()> {
        Err(io::Error::other("called after it failed"))
    }
}

#[test]
fn a_sink_that_fails_or_panics_is_reported_and_dropped() {
    let failing = Arc::new(Faulty(|| Err(io::Error::other("out of paper"))));
    let watch = Arc::downgrade(&failing);
    let (seen, profiler) = Collector::with_profiler(
        Options::new()
            .sink(failing)
            .sink(Faulty(|| panic!("on purpose"))),
    );
    assert_eq!(
        (0..3)
            .map(|_| profiler.kernel("k").zone().run(|| 2))
            .sum::<i32>(),
        6
    );
    assert!(watch.upgrade().is_none());
    assert_eq!(seen.take().len(), 3);
    let mut warnings = profiler.finish().warnings().to_vec();
    warnings.retain(|warning| warning.contains("sink"));
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert_mentions(
        &warnings.concat(),
        &["Faulty` is dropped", "out of paper", "it panicked"],
    );
}
