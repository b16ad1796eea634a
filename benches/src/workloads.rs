//! Whole workloads, which are built both with and without `profile`.

use std::hint::black_box;
use std::time::Duration;

use encoder::{Cpu, Encoder, Weights};
use kernelscope::executable::Module;
use kernelscope::run::cpu::{Binding, Dispatch, Library};
use kernelscope::{Options, Profiler};

use crate::compare::time;

/// How many kernels one round of `tiny` launches.
pub const TINY_KERNELS: u32 = 500;

const MAX_LENGTH: usize = 4096;

#[repr(align(64))]
struct Vector([f32; MAX_LENGTH]);

/// Runs a round of some workload, and says how long it took.
pub type Workload = Box<dyn FnMut() -> Duration>;

/// 500 dispatches of IREE's `axpy` kernel on vectors of `length`, which is at most 4,096.
pub fn tiny(length: u32) -> Workload {
    assert!(length as usize <= MAX_LENGTH);
    let module = Module::parse(include_bytes!("../../tests/fixtures/small-cpu-g3.vmfb")).unwrap();
    let profiler = Profiler::new(Options::new().with_env()).unwrap();
    // SAFETY: the fixture is the IREE compiler's output for generic x86-64.
    let library =
        unsafe { Library::load(&profiler, "small", module.entries()[0].bytes()) }.unwrap();
    let mut vectors = Box::new([1.0, 2.0, 0.0].map(|value| Vector([value; MAX_LENGTH])));
    let mut round = move || {
        let [x, y, out] = &mut *vectors;
        let bindings = [
            Binding::read_only(&x.0),
            Binding::read_only(&y.0),
            Binding::new(&mut out.0),
        ];
        let constants = [length, 0, length, 0];
        let dispatch = Dispatch::new([1, 1, 1])
            .bindings(&bindings)
            .constants(&constants);
        // SAFETY: one workgroup covers up to 4,096 elements, and each binding has that many.
        let launch = || unsafe { library.dispatch(0, &dispatch) }.unwrap();
        // A few launches wake the caches of a process that has been waiting its turn.
        (0..20).for_each(|_| launch());
        let took = time(|| (0..TINY_KERNELS).for_each(|_| launch()));
        assert_eq!(out.0[length as usize - 1], 4.0);
        took
    };
    // Tracy's queue is a few blocks of 32,768 zones. Until each has been used once, page faults
    // cost more than the zones do.
    (0..400).for_each(|_| _ = round());
    Box::new(round)
}

/// One inference of the encoder on the CPU, on 16 tokens, with statistics.
pub fn inference() -> Workload {
    let profiler = Box::leak(Box::new(
        Profiler::new(Options::new().keep_statistics().with_env()).unwrap(),
    ));
    let weights = Box::leak(Box::new(Weights::seeded()));
    let mut encoder = Encoder::new(profiler, weights, Cpu::new(profiler, weights));
    let tokens: Vec<_> = (1000..1016).collect();
    Box::new(move || time(|| drop(black_box(encoder.embed(&tokens).unwrap()))))
}
