//! Every counter that is asked for is captured, or refused at set-up.

use std::hint::black_box;
use std::time::Duration;

use kernelscope::{Counter, Options, Profiler};
use testkit::scratch_dir;

use crate::support::{assert_mentions, profiler, scenario};

/// Touches fresh pages, one fault each.
fn fault_pages(pages: usize) {
    let (size, flags) = (pages * 4096, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new and ours alone, and is written only within its size.
    unsafe {
        let memory = libc::mmap(std::ptr::null_mut(), size, libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(memory, libc::MAP_FAILED);
        libc::madvise(memory, size, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|page| memory.cast::<u8>().add(page * 4096).write_volatile(1));
        libc::munmap(memory, size);
    }
}

#[test]
fn software_counters_count_the_launching_thread_and_agree_in_every_output() {
    let run = scenario().run(|| {
        let outputs = Options::new()
            .stats(scratch_dir().join("stats.json"))
            .trace(scratch_dir().join("trace.json"));
        let profiler = profiler(outputs.counters("cpu=task-clock;memory=page-faults,task-clock"));
        for _ in 0..2 {
            profiler.kernel("faults").zone().run(|| fault_pages(1000));
        }
        profiler
            .kernel("delegates")
            .zone()
            .run(|| std::thread::spawn(|| fault_pages(1000)).join().unwrap());
        assert_mentions(
            &profiler.statistics().to_string(),
            &["kernel (host counters)", "task-clock  page-faults"],
        );
    });
    let json = |name| {
        serde_json::from_slice::<serde_json::Value>(&std::fs::read(run.dir().join(name)).unwrap())
            .unwrap()
    };
    let (stats, trace) = (json("stats.json"), json("trace.json"));
    let counters = |name| {
        &stats["kernels"]
            .as_array()
            .unwrap()
            .iter()
            .find(|kernel| kernel["name"] == name)
            .unwrap()["counters"]
    };
    let faults = counters("faults")["page-faults"].as_u64().unwrap();
    assert!((2000..2100).contains(&faults), "{faults}");
    assert!(counters("faults")["task-clock"].as_u64().unwrap() > 0);
    assert!(counters("delegates")["page-faults"].as_u64().unwrap() < 500);

    #[cfg(feature = "profile")]
    {
        let in_text = |zone: &&testkit::Zone| {
            assert!(zone.text.starts_with("cpu: task-clock="), "{}", zone.text);
            zone.text
                .split_once("\nmemory: page-faults=")
                .unwrap()
                .1
                .split(' ')
                .next()
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        assert_eq!(
            run.capture.zones_of("counters")[..2]
                .iter()
                .map(in_text)
                .sum::<u64>(),
            faults
        );
        assert!(
            run.capture
                .zones_of("faults")
                .iter()
                .all(|zone| zone.text.is_empty())
        );
    }
    let events = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["name"] == "faults");
    assert_eq!(
        events
            .map(|event| event["args"]["page-faults"].as_u64().unwrap())
            .sum::<u64>(),
        faults
    );
}

#[test]
fn the_counters_of_a_set_all_count_in_any_order() {
    for set in ["task-clock,page-faults", "page-faults,task-clock"] {
        let profiler = Profiler::new(Options::new().counters(set).keep_statistics()).unwrap();
        profiler.kernel("k").zone().run(|| fault_pages(10));
        let totals = [Counter::TaskClock, Counter::PageFaults]
            .map(|counter| profiler.statistics().kernels()[0].counter(counter));
        assert!(
            totals.iter().all(|&total| total >= Some(10)),
            "{set}: {totals:?}"
        );
    }
}

/// Which of the two happens depends on the hardware and on the user's rights, so it is printed.
#[test]
fn each_other_counter_gives_a_real_value_or_is_refused_with_the_alternatives() {
    use Counter::{BranchMisses, CacheMisses, ContextSwitches, Cycles, Instructions};
    for counter in [
        ContextSwitches,
        Cycles,
        Instructions,
        CacheMisses,
        BranchMisses,
    ] {
        match Profiler::new(Options::new().counters(counter.name()).keep_statistics()) {
            Ok(profiler) => {
                profiler.kernel("k").zone().run(|| {
                    fault_pages(20_000);
                    black_box(
                        (0..100_000)
                            .filter(|n: &u64| black_box(n * n % 8191) < 4096)
                            .count(),
                    );
                    std::thread::sleep(Duration::from_millis(5));
                });
                let total = profiler.statistics().kernels()[0].counter(counter);
                println!("{counter}: {total:?}");
                assert!(total > Some(0), "{counter}: {total:?}");
            }
            Err(error) => {
                println!("{error}");
                assert_mentions(
                    &error.to_string(),
                    &[
                        "COUNTERS",
                        counter.name(),
                        "is not available: ",
                        "Available here: task-clock",
                    ],
                );
            }
        }
    }
}

#[cfg(feature = "vulkan")]
#[test]
fn a_counter_that_no_launch_could_give_is_absent_and_reported() {
    let profiler = Profiler::new(Options::new().counters("invocations").keep_statistics()).unwrap();
    profiler.kernel("k").zone().run(|| ());
    assert_eq!(
        profiler.statistics().kernels()[0].counter(Counter::Invocations),
        None
    );
    assert_mentions(
        &profiler.finish().warnings().join("\n"),
        &["`invocations` was never read"],
    );
}
