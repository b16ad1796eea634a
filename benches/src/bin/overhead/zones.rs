//! The cost of one host zone, beside Tracy's own ways of making one.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Duration;

use benches::compare::{Times, alternate};
use benches::launches::{
    FILE, NAME, cost, extents, in_regions, load, load_with_backlog, repeat, with_facts, work,
};
use kernelscope::{Kernel, Options};
use tracing_subscriber::layer::SubscriberExt;
use tracy_client::{Client, span};

const ROUNDS: usize = 201;
const ZONES: u32 = 10_000;

fn ours(kernel: Kernel) -> Duration {
    repeat(ZONES, |_| black_box(kernel).zone().run(work))
}

fn ours_with_facts(kernel: Kernel) -> Duration {
    repeat(ZONES, |at| with_facts(kernel, extents(at)).run(work))
}

fn ours_with_text(kernel: Kernel, has_shape: bool) -> Duration {
    repeat(ZONES, |at| {
        let extents @ [m, n, k] = extents(at);
        let zone = with_facts(kernel, extents).shape(if has_shape { &extents } else { &[] });
        zone.text(&format_args!("{m}x{n}x{k} f32")).run(work);
    })
}

fn spans() -> Duration {
    repeat(ZONES, |_| {
        let _span = span!("kernel");
        work();
    })
}

/// What a runtime would write to show the same text and facts without kernelscope.
fn by_hand(has_shape: bool) -> Duration {
    let client = Client::start();
    repeat(ZONES, |at| {
        let extents @ [m, n, k] = extents(at);
        let (flops, bytes) = cost(extents);
        let span = (client.clone()).span_alloc(Some(black_box(NAME)), "", FILE, 1, 0);
        span.emit_text(&match has_shape {
            true => format!("{m}x{n}x{k} f32\nshape {m}x{n}x{k}\n{flops} FLOPs\n{bytes} bytes"),
            false => format!("{m}x{n}x{k} f32\n{flops} FLOPs\n{bytes} bytes"),
        });
        work();
    })
}

/// A kernel with no viewer and no other output. This must run before the server connects.
pub fn without_a_viewer() -> Times {
    let (profiler, kernels) = load_with_backlog(Options::new(), 0);
    let [times] = alternate(41, ZONES, [&mut || ours_with_facts(kernels.by_ordinal(0))]);
    assert_eq!(profiler.finish().recorded(), 0);
    times
}

pub fn host(no_viewer: &Times) {
    let new = Options::new;
    let loaded = [new(), new().keep_statistics(), new().filter("!*")].map(load);
    let [plain, counted, excluded] = loaded.each_ref().map(|(_, kernels)| kernels.by_ordinal(0));
    let [zone, filtered, span] = alternate(
        ROUNDS,
        ZONES,
        [
            &mut || ours(plain),
            &mut || ours_with_facts(excluded),
            &mut spans,
        ],
    );
    zone.report("zone/span", &span);
    let idle = filtered
        .ratio(&span)
        .max(no_viewer.median() / span.median());
    println!("ratio idle/span {idle:.3}");
    filtered.explain("filtered out", &span);
    no_viewer.explain("no viewer", &span);

    let [text, text_stats, shaped, theirs, theirs_shaped] = alternate(
        ROUNDS / 2,
        ZONES,
        [
            &mut || ours_with_text(plain, false),
            &mut || ours_with_text(counted, false),
            &mut || in_regions(&loaded[1].0, || ours_with_text(counted, true)),
            &mut || by_hand(false),
            &mut || by_hand(true),
        ],
    );
    text.report("text/by_hand", &theirs);
    text_stats.report("text_stats/by_hand", &theirs);
    shaped.report("text_stats_shaped/by_hand", &theirs_shaped);
    for report in loaded.map(|(profiler, _)| profiler.finish()) {
        assert_eq!(report.lost() + report.not_in_tracy(), 0, "{report}");
    }
}

/// A look-up by name at each launch, and `tracing-tracy` on the same work.
pub fn others() {
    let (_profiler, kernels) = load(Options::new());
    let subscriber = tracing_subscriber::registry().with(tracing_tracy::TracyLayer::default());
    let _subscribed = tracing::subscriber::set_default(subscriber);
    let mut by_name = || repeat(ZONES, |_| kernels.by_name(black_box(NAME)).zone().run(work));
    let mut traced = || {
        repeat(ZONES, |_| {
            tracing::info_span!("kernel", name = black_box(NAME)).in_scope(work)
        })
    };
    let [zone, by_name, traced, span] = alternate(
        ROUNDS,
        ZONES,
        [
            &mut || ours(kernels.by_ordinal(0)),
            &mut by_name,
            &mut traced,
            &mut spans,
        ],
    );
    by_name.report("by_name/span", &span);
    zone.report("zone/tracing_tracy", &traced);
}

/// The mean time of `count` threads that each run `zones` at the same moment.
fn on_threads(count: u32, zones: impl Fn() -> Duration + Sync) -> Duration {
    let barrier = Barrier::new(count as usize);
    let run = || {
        // The first round pays for the thread's queue in Tracy, and lets the scheduler spread them.
        zones();
        barrier.wait();
        zones()
    };
    let total = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(run)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum::<Duration>()
    });
    total / count
}

pub fn threads() {
    let (_profiler, kernels) = load(Options::new().keep_statistics());
    let ours = || ours(kernels.by_ordinal(0));
    let [two, one, two_spans, one_span] = alternate(
        ROUNDS,
        ZONES,
        [
            &mut || on_threads(2, ours),
            &mut || on_threads(1, ours),
            &mut || on_threads(2, spans),
            &mut || on_threads(1, spans),
        ],
    );
    two.report("threads/one", &one);
    two_spans.report("span_threads/one", &one_span);
}
