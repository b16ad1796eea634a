//! The cost of one device interval, beside tracy-client's GPU spans.

use std::cell::RefCell;
use std::hint::black_box;
use std::time::Instant;

use benches::compare::{alternate, time};
use benches::launches::{FILE, NAME, extents, load, with_facts};
use kernelscope::device::Timeline;
use kernelscope::{Kernel, Options};
use tracy_client::{Client, GpuContextType};

const INTERVALS: u32 = 10_000;
const BATCH: u32 = 100;
/// The launches in a layer. A batch is one token, of five layers.
const LAYER: u32 = 20;

/// Both launch a batch, which runs in that order, and then learn each launch's times in another order.
/// With a shape, both draw a second zone inside each.
pub fn compare(name: &str, options: Options, has_shape: bool) {
    let (profiler, kernels) = load(options);
    let (kernel, origin) = (kernels.by_ordinal(0), Instant::now());
    let now = || 1 + origin.elapsed().as_nanos() as u64;
    let timeline = Timeline::builder("ours").build(&profiler).unwrap();
    timeline.calibrate(1, origin);
    let context = Client::start().new_gpu_context(Some("theirs"), GpuContextType::Vulkan, 1, 1.0);
    let context = context.unwrap();
    let mut order = Vec::from_iter(0..BATCH as usize);
    fastrand::Rng::with_seed(1).shuffle(&mut order);

    let (mut launches, mut spans) = (Vec::<Option<_>>::new(), Vec::new());
    let our_batch = RefCell::new(|layers: Option<&[Kernel]>| {
        let mut layer = None;
        launches.extend((0..BATCH).map(|at| {
            if let Some(layers) = layers.filter(|_| at % LAYER == 0) {
                drop(layer.take());
                layer = Some(layers[(at / LAYER) as usize].zone().enter());
            }
            let extents = extents(at);
            let zone = with_facts(kernel, extents).shape(if has_shape { &extents } else { &[] });
            timeline.submit(zone)
        }));
        let now = now();
        for &at in &order {
            let start = now + 2 * at as u64;
            timeline.complete(launches[at].take().unwrap(), start, start + 1);
        }
        launches.clear();
        timeline.flush();
    });
    let token = profiler.region("token");
    let layers =
        Vec::from_iter((0..BATCH / LAYER).map(|at| profiler.region(&format!("layer {at}"))));
    let mut bare = || our_batch.borrow_mut()(None);
    let mut in_layers = || token.zone().run(|| our_batch.borrow_mut()(Some(&layers)));
    let mut their_batch = || {
        spans.extend((0..BATCH).map(|_| {
            let begin = || context.span_alloc(black_box(NAME), "", FILE, 1).unwrap();
            let (mut outer, mut inner) = (begin(), has_shape.then(begin));
            inner.iter_mut().for_each(|inner| inner.end_zone());
            outer.end_zone();
            (outer, inner)
        }));
        let now = now();
        for &at in &order {
            let ((outer, inner), start) = (&spans[at], now as i64 + 2 * at as i64);
            for span in inner.iter().chain([outer]) {
                span.upload_timestamp_start(start);
                span.upload_timestamp_end(start + 1);
            }
        }
        spans.clear();
    };
    let round = |batch: &mut dyn FnMut()| time(|| (0..INTERVALS / BATCH).for_each(|_| batch()));
    let [ours, in_regions, theirs] = alternate(
        201,
        INTERVALS,
        [
            &mut || round(&mut bare),
            &mut || round(&mut in_layers),
            &mut || round(&mut their_batch),
        ],
    );
    let report = profiler.finish();
    assert_eq!(
        report.lost() + report.not_in_tracy() + report.unaligned(),
        0,
        "{report}"
    );
    ours.report(&format!("{name}/gpu_span_alloc"), &theirs);
    in_regions.report(&format!("{name}_regions/{name}"), &ours);
}
