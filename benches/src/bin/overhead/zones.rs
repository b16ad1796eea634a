//! The cost of one zone, beside Tracy's own ways of making one.

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use benches::time;
use kernelscope::device::Timeline;
use kernelscope::executable::{Executable, Export};
use kernelscope::{Kernel, Kernels, Options, Profiler};
use tracing_subscriber::layer::SubscriberExt;
use tracy_client::{Client, GpuContextType, span, sys};

use crate::compare::{Times, alternate};

const ROUNDS: usize = 201;
const ZONES: u32 = 10_000;

/// 60 bytes, as IREE's names often are.
const NAME: &str = "main_dispatch_12_batch_matmul_transpose_b_12x128x128x32_f32_";
const FILE: &str = "model.mlir";

fn load(options: Options) -> (Profiler, Kernels) {
    let executable = Executable::builder()
        .source(FILE, "text")
        .export(Export::new(NAME).at(FILE, 1))
        .build();
    let profiler = Profiler::new(options).unwrap();
    let kernels = profiler.load("model", &executable);
    (profiler, kernels)
}

#[inline(never)]
fn repeat(mut zone: impl FnMut()) -> Duration {
    time(|| (0..ZONES).for_each(|_| zone()))
}

/// Stands for a kernel: the compiler must assume that it changes any memory.
#[inline(always)]
fn work() {
    black_box(());
}

fn ours(kernel: Kernel) -> Duration {
    repeat(|| black_box(kernel).zone().run(work))
}

fn spans() -> Duration {
    repeat(|| {
        let _span = span!("kernel");
        work();
    })
}

/// A kernel with no viewer and no sink, `span!`, and the call that asks for a viewer.
/// This must run before the server connects.
pub fn without_a_viewer() -> [Times; 3] {
    let (profiler, kernels) = load(Options::new().backlog(0));
    let times = alternate(
        41,
        ZONES,
        [&mut || ours(kernels.by_ordinal(0)), &mut spans, &mut || {
            repeat(|| assert!(!Client::is_connected()))
        }],
    );
    assert_eq!(profiler.finish().recorded(), 0);
    times
}

pub fn host([no_viewer, unconnected_span, asking]: &[Times; 3]) {
    let options = [
        Options::new(),
        Options::new().keep_statistics(),
        Options::new().filter("!*"),
    ];
    let loaded = options.map(load);
    let [plain, counted, excluded] = loaded.each_ref().map(|(_, kernels)| kernels.by_ordinal(0));
    let client = Client::start();
    let mut allocated = || {
        repeat(|| {
            let _span = client
                .clone()
                .span_alloc(Some(black_box(NAME)), "", FILE, 1, 0);
            work();
        })
    };
    let [zone, stats, filtered, span, span_alloc] = alternate(
        ROUNDS,
        ZONES,
        [
            &mut || ours(plain),
            &mut || ours(counted),
            &mut || ours(excluded),
            &mut spans,
            &mut allocated,
        ],
    );
    let reports = loaded.each_ref().map(|(profiler, _)| profiler.finish());
    assert!(
        reports
            .iter()
            .all(|report| report.lost() + report.not_in_tracy() == 0)
    );

    zone.report("zone/span", &span);
    zone.report("zone/span_alloc", &span_alloc);
    stats.report("stats/span", &span);
    // With no viewer `span!` is slowed by its growing queue, so its faster self counts too.
    let idle = [
        filtered.ratio(&span),
        no_viewer.ratio(unconnected_span),
        no_viewer.median() / span.median(),
    ];
    println!(
        "ratio idle/span {:.3}",
        idle.into_iter().fold(0.0, f64::max)
    );
    filtered.explain("filtered out", &span);
    no_viewer.explain("no viewer", unconnected_span);
    asking.explain("asking Tracy for its connection, alone", unconnected_span);
}

/// Intervals through a `Timeline` under these options, beside Tracy's own GPU spans. Unless they
/// are `in_order`, the first two launches of each batch run the other way round.
pub fn device(name: &str, options: Options, in_order: bool) {
    const BATCH: u32 = 100;
    let (profiler, kernels) = load(options);
    let (kernel, origin) = (kernels.by_ordinal(0), Instant::now());
    let now = || 1 + origin.elapsed().as_nanos() as u64;
    let timeline = Timeline::builder("ours").build(&profiler).unwrap();
    timeline.calibrate(1, origin);
    let context = Client::start()
        .new_gpu_context(Some("theirs"), GpuContextType::Vulkan, 1, 1.0)
        .unwrap();

    // Both launch a batch, and then give each launch its times.
    let (mut launches, mut spans) = (Vec::new(), Vec::new());
    let mut ours = || {
        time(|| {
            for _ in 0..ZONES / BATCH {
                launches.extend((0..BATCH).map(|_| timeline.submit(black_box(kernel)).unwrap()));
                if !in_order {
                    launches.swap(0, 1);
                }
                for (launch, start) in launches.drain(..).zip((now()..).step_by(2)) {
                    timeline.complete(launch, start, start + 1);
                }
                timeline.flush();
            }
        })
    };
    let mut theirs = || {
        time(|| {
            for _ in 0..ZONES / BATCH {
                spans.extend((0..BATCH).map(|_| {
                    let mut span = context.span_alloc(black_box(NAME), "", FILE, 1).unwrap();
                    span.end_zone();
                    span
                }));
                for (span, start) in spans.drain(..).zip((now() as i64..).step_by(2)) {
                    span.upload_timestamp_start(start);
                    span.upload_timestamp_end(start + 1);
                }
            }
        })
    };
    let [floor, baseline] = alternate(41, ZONES, [&mut bare_gpu_zones(origin), &mut theirs]);
    // These times scatter more than the host's.
    let [ours, theirs] = alternate(501, ZONES, [&mut ours, &mut theirs]);
    let report = profiler.finish();
    assert!(report.lost() == 0 && report.recorded() > 0, "{report}");
    ours.report(name, &theirs);
    floor.explain("Tracy's four calls alone", &baseline);
}

/// The least that any GPU zone costs: a static location, and no queue, clock or check.
fn bare_gpu_zones(origin: Instant) -> impl FnMut() -> Duration {
    // Between the ids of tracy-client's contexts and those of kernelscope's.
    static NEXT_CONTEXT: AtomicU8 = AtomicU8::new(32);
    let context = NEXT_CONTEXT.fetch_add(1, Ordering::Relaxed);
    let location = Box::leak(Box::new(sys::___tracy_source_location_data {
        name: c"bare".as_ptr(),
        function: c"".as_ptr(),
        file: c"".as_ptr(),
        line: 0,
        color: 0,
    }));
    let srcloc = std::ptr::from_ref(location) as u64;
    let announcement = sys::___tracy_gpu_new_context_data {
        gpuTime: 1,
        period: 1.0,
        context,
        flags: 0,
        type_: 7,
    };
    // SAFETY: Tracy is running, and the id is free.
    unsafe { sys::___tracy_emit_gpu_new_context_serial(announcement) };
    move || {
        let mut now = origin.elapsed().as_nanos() as i64;
        // SAFETY: the context was announced, and each zone is sent whole, by this thread alone.
        repeat(|| unsafe {
            sys::___tracy_emit_gpu_zone_begin_serial(sys::___tracy_gpu_zone_begin_data {
                srcloc,
                queryId: 0,
                context,
            });
            sys::___tracy_emit_gpu_zone_end_serial(sys::___tracy_gpu_zone_end_data {
                queryId: 1,
                context,
            });
            for query in [0, 1] {
                now += 1;
                sys::___tracy_emit_gpu_time_serial(sys::___tracy_gpu_time_data {
                    gpuTime: now,
                    queryId: query,
                    context,
                });
            }
        })
    }
}

/// A look-up by name at each launch, and `tracing-tracy` on the same work.
pub fn others() {
    let (_profiler, kernels) = load(Options::new());
    let subscriber = tracing_subscriber::registry().with(tracing_tracy::TracyLayer::default());
    let _subscribed = tracing::subscriber::set_default(subscriber);
    let mut by_name = || repeat(|| kernels.by_name(black_box(NAME)).zone().run(work));
    let mut traced =
        || repeat(|| tracing::info_span!("kernel", name = black_box(NAME)).in_scope(work));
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
