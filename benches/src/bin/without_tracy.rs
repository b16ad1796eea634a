//! The cost of a launch under `measure` alone, beside the two readings of the clock that timing it by
//! hand would take.

use std::hint::black_box;
use std::time::Instant;

use benches::compare::alternate;
use benches::launches::{extents, in_regions, load, repeat, with_facts, work};
use kernelscope::Options;

/// A few inferences' worth, which the writer formats while the program does something else.
const BURST: u32 = 2_000;
/// So many that the launches go only as fast as the writer.
const FLOOD: u32 = 200_000;

fn instant_pairs(count: u32) -> std::time::Duration {
    repeat(count, |_| {
        let start = Instant::now();
        work();
        black_box(start.elapsed());
    })
}

fn compare(name: &str, options: Options, rounds: usize, count: u32) {
    let (profiler, kernels) = load(options);
    let kernel = kernels.by_ordinal(0);
    let mut plain = || repeat(count, |at| with_facts(kernel, extents(at)).run(work));
    let shaped = |at| {
        let extents = extents(at);
        with_facts(kernel, extents).shape(&extents).run(work);
    };
    let mut shaped = || in_regions(&profiler, || repeat(count, shaped));
    let mut by_hand = || instant_pairs(count);
    let [plain, shaped, pairs] = alternate(rounds, count, [&mut plain, &mut shaped, &mut by_hand]);
    let report = profiler.finish();
    assert_eq!(report.lost() + report.not_in_trace(), 0, "{report}");
    plain.report(&format!("{name}/instant_pair"), &pairs);
    shaped.report(&format!("{name}_shaped/instant_pair"), &pairs);
}

/// A job of a pool, which runs in the context of the request that it is for.
fn context() {
    const JOBS: u32 = 10_000;
    let (profiler, _) = load(Options::new().keep_statistics());
    let request = in_regions(&profiler, || profiler.context());
    let mut jobs = || repeat(JOBS, |_| black_box(request).run(work));
    let [jobs, pairs] = alternate(201, JOBS, [&mut jobs, &mut || instant_pairs(JOBS)]);
    jobs.report("context/instant_pair", &pairs);
}

fn main() {
    context();
    let trace = tempfile::NamedTempFile::new().unwrap();
    compare("stats", Options::new().keep_statistics(), 201, 10_000);
    compare("trace", Options::new().trace(trace.path()), 201, BURST);
    compare("trace_flood", Options::new().trace(trace.path()), 5, FLOOD);
}
