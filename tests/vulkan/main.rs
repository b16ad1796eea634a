//! The Vulkan timer and runner, on a real driver (lavapipe in CI), under the validation layer.

mod every_execution_counts_once;
mod filters_and_counters;
#[path = "../../examples/mlp/mod.rs"]
mod mlp;
mod queries_are_bounded;
mod regions_and_pauses;
mod rig;
mod runner;
mod spy;
mod times_are_true;

/// Without it, a capture comes from the trace file, and has no sources, plots or names of APIs.
const HAS_TRACY: bool = cfg!(feature = "profile");

#[global_allocator]
static ALLOCATOR: testkit::CountingAllocator = testkit::CountingAllocator;

/// A scenario in which every instance gets the validation layer, with its checks of synchronisation.
fn validated() -> testkit::Scenario {
    testkit::Scenario::new()
        .captured(HAS_TRACY)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env(
            "VK_LAYER_ENABLES",
            "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        )
        .env("VK_LOADER_DEBUG", "layer")
}

/// Checks that the layer was there, and that it said nothing.
#[track_caller]
fn quiet(run: testkit::Run) -> testkit::Capture {
    let inserted =
        |line: &str| line.contains("Insert") && line.contains("VK_LAYER_KHRONOS_validation");
    assert!(
        run.stderr.lines().any(inserted),
        "the validation layer is missing: {}",
        run.stderr
    );
    assert!(!run.stdout.contains("Validation"), "{}", run.stdout);
    run.capture
}

fn fixture(name: &str) -> kernelscope::executable::Module {
    let path = format!("{}/tests/fixtures/{name}.vmfb", env!("CARGO_MANIFEST_DIR"));
    kernelscope::executable::Module::open(path).unwrap()
}

#[test]
fn a_validation_message_would_be_noticed() {
    let run = validated().without_server().run(|| {
        let rig = rig::Rig::new();
        let timer = rig.timer();
        drop(rig.record(&timer, &["step"]));
        // Without `destroy`, its query pool outlives the device.
        drop(rig);
        drop(timer);
    });
    assert!(run.stdout.contains("Validation Error"), "{}", run.stdout);
}
