//! What the profiler sees of the runner.

use kernelscope::run::cpu::{Binding, Dispatch, Loader};
use kernelscope::{Options, Profiler};
use testkit::Scenario;

use crate::sample::*;

#[test]
fn a_dispatch_is_one_zone_with_its_tag_and_imports_have_their_own() {
    let scenario = Scenario::new().captured(cfg!(feature = "profile"));
    let run = scenario.run(|| {
        let profiler = Profiler::new(Options::new().with_env()).unwrap();
        for version in VERSIONS {
            let loader = Loader::new()
                .imports(|_| profiler.region("provider").zone().run(|| Some(negate())));
            let bytes = compile(version, &["-DIMPORTS"]);
            let library = load_into(&profiler, loader, &bytes).unwrap();
            drop(bytes);

            let mut out = Aligned([0u32; 12]);
            let bindings = [Binding::new(&mut out.0)];
            let visit = Dispatch::new([3, 2, 2]).bindings(&bindings);
            run(&library, VISIT, visit).unwrap();
            run(&library, VISIT, visit.unrecorded()).unwrap();
            run(&library, VISIT, visit.constants(&[0; 65])).unwrap_err();
            run(&library, FAIL, Dispatch::new([1; 3]).constants(&[0, 1])).unwrap_err();
            assert_eq!(out.0[0], 2000);
        }
        // Without imports there is nothing to resolve.
        load_into(&profiler, Loader::new(), &compile(6, &[])).unwrap();
    });

    let visits = run.capture.zones_of("visit");
    assert_eq!(visits.len(), 4);
    assert!(
        visits
            .iter()
            .all(|zone| zone.text.contains("one per element")),
        "{visits:?}"
    );
    let failures = run.capture.zones_of("fail");
    assert_eq!(failures.len(), 4);
    assert!(
        failures
            .iter()
            .all(|zone| !zone.text.contains("one per element"))
    );

    let resolutions = run.capture.zones_of("resolve imports");
    let providers = run.capture.zones_of("provider");
    assert_eq!((resolutions.len(), providers.len()), (4, 8));
    for (resolution, calls) in resolutions.iter().zip(providers.chunks(2)) {
        assert!(resolution.start <= calls[0].start && calls[1].end <= resolution.end);
    }
}

#[test]
fn flops_and_bytes_reach_the_statistics() {
    let profiler = profiler();
    let library = load_into(&profiler, Loader::new(), &compile(6, &[])).unwrap();
    let dispatch = Dispatch::new([1000, 1, 1]).constants(&[1000, 0]);
    run(&library, FAIL, dispatch.flops(6000).bytes(2000)).unwrap();
    echo(&library);

    let statistics = profiler.statistics();
    let named = |name| {
        statistics
            .kernels()
            .iter()
            .find(|k| k.name() == name)
            .unwrap()
    };
    let counted = named("fail");
    let ratio = counted.gflops_per_second().unwrap() / counted.gigabytes_per_second().unwrap();
    assert!((ratio - 3.0).abs() < 1e-9, "{ratio}");
    assert_eq!(named("echo").gflops_per_second(), None);
}
