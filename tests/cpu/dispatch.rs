//! What a kernel receives, and what comes back.

use std::hint::black_box;

use kernelscope::run::ErrorKind::*;
use kernelscope::run::cpu::{Binding, Dispatch, Library};

use crate::sample::*;

#[test]
fn every_workgroup_runs_once() {
    for version in VERSIONS {
        let library = library(version, &[]);
        let mut out = Aligned([0u32; 12]);
        let bindings = [Binding::new(&mut out.0)];
        for workgroups in [[3, 2, 2], [0, 9, 9], [9, 0, 9], [9, 9, 0]] {
            let dispatch = Dispatch::new(workgroups).bindings(&bindings);
            run(&library, VISIT, dispatch).unwrap();
        }
        let ids = [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112];
        assert_eq!(out.0, ids.map(|id| 1000 + id));
    }
}

#[test]
fn the_kernel_sees_its_constants_bindings_lengths_and_size() {
    for version in VERSIONS {
        let size = if version == 6 { 432 } else { 111 };
        let seen = echo(&library(version, &[]));
        assert_eq!(seen[..8], [41, 42, 1, 2, 12, 48, size, 0]);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_kernel_sees_the_processors_features() {
    let bits = echo(&library(6, &[]))[9];
    assert_eq!(bits & 1 != 0, is_x86_feature_detected!("sse3"));
    assert_eq!(bits & 1 << 15 != 0, is_x86_feature_detected!("avx2"));
    assert_eq!(bits & 1 << 20 != 0, is_x86_feature_detected!("avx512f"));
}

fn scratch_sums(library: &Library, value: u32) -> [u32; 4] {
    let mut out = Aligned([0; 4]);
    let (constants, bindings) = ([value], [Binding::new(&mut out.0)]);
    let dispatch = Dispatch::new([4, 1, 1]).constants(&constants);
    run(library, SCRATCH, dispatch.bindings(&bindings)).unwrap();
    out.0
}

#[test]
fn local_memory_is_private_to_a_dispatch() {
    for version in VERSIONS {
        let library = &library(version, &[]);
        std::thread::scope(|scope| {
            for value in 1..=4 {
                scope.spawn(move || {
                    for _ in 0..200 {
                        assert_eq!(scratch_sums(library, value), [3 * 1024 * value; 4]);
                    }
                });
            }
        });
    }
}

#[test]
fn a_failure_code_is_returned_and_stops_the_dispatch() {
    for version in VERSIONS {
        let library = library(version, &[]);
        let constants = [2, -5i32 as u32];
        let with = |count| Dispatch::new([count, 1, 1]).constants(&constants);
        let text = "(\"fail\") failed with code -5 in workgroup 2,0,0";
        assert_error(run(&library, FAIL, with(8)), Kernel(-5), text);
        run(&library, FAIL, with(2)).unwrap();
    }
}

#[test]
fn a_wrong_call_is_refused_before_anything_runs() {
    let mut buffer = Aligned([0u32; 32]);
    for version in [5, 6] {
        let library = library(version, &[]);
        let refuse = |dispatch: Dispatch, text| {
            assert_error(run(&library, VISIT, dispatch), InvalidArgument, text);
        };
        let bindings = [Binding::new(&mut buffer.0); 2];
        let one = Dispatch::new([1; 3]).bindings(&bindings[..1]);
        refuse(one.bindings(&[]), "takes 1 binding, not 0");
        refuse(one.bindings(&bindings), "takes 1 binding, not 2");
        refuse(one.constants(&[1]), "takes 0 constants, not 1");
        let deep = Dispatch::new([1, 1, 65536]).bindings(&bindings[..1]);
        refuse(deep, "65536 workgroups in z");
        assert_error(run(&library, 6, one), OutOfRange, "export 6");

        let shifted = run_on(&library, VISIT, &mut buffer.0[4..]);
        assert_error(shifted, InvalidArgument, "not aligned to 64 bytes");
    }
    assert_eq!(buffer.0, [0; 32]);
}

#[test]
fn the_limits_hold_where_a_version_records_no_counts() {
    let library = library(4, &[]);
    let mut buffer = Aligned([0u32]);
    let bindings = [Binding::new(&mut buffer.0); 65];
    let full = Dispatch::new([1; 3]).constants(&[0; 64]);
    let full = full.bindings(&bindings[..64]);
    run(&library, VISIT, full).unwrap();
    let over = run(&library, VISIT, full.bindings(&bindings));
    assert_error(over, InvalidArgument, "65 bindings");
    let over = run(&library, VISIT, full.constants(&[0; 65]));
    assert_error(over, InvalidArgument, "65 constants");
    assert_eq!(buffer.0, [1000]);
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn denormals_are_flushed_only_inside_the_kernel() {
    let mut value = Aligned([f32::MIN_POSITIVE]);
    run_on(&library(6, &[]), HALVE, &mut value.0).unwrap();
    assert_eq!(value.0[0].to_bits(), 0);
    assert_ne!((black_box(f32::MIN_POSITIVE) * 0.5).to_bits(), 0);
}

#[global_allocator]
static ALLOCATOR: testkit::CountingAllocator = testkit::CountingAllocator;

#[test]
fn a_dispatch_allocates_nothing() {
    let library = library(6, &[]);
    // A kernel's first launch on a thread sets up its statistics.
    scratch_sums(&library, 1);
    let allocations = testkit::allocations_in(|| {
        for _ in 0..100 {
            scratch_sums(&library, 1);
        }
    });
    assert_eq!(allocations, 0);
}
