//! Without `measure` or `profile`, the timer asks nothing of the device, and work still runs.
#![cfg(not(any(feature = "measure", feature = "profile")))]

use kernelscope_wgpu::v30::{Timer, wgpu};
use pollster::block_on;

#[test]
fn nothing_is_asked_for_or_counted() {
    let profiler = kernelscope::global();
    let adapter = block_on(wgpu::Instance::default().request_adapter(&Default::default())).unwrap();
    assert!(adapter.features().contains(wgpu::Features::TIMESTAMP_QUERY));
    assert_eq!(Timer::features(&adapter), wgpu::Features::empty());

    let (device, queue) = block_on(adapter.request_device(&Default::default())).unwrap();
    let timer = Timer::new(profiler, &device, &queue);
    let kernels = kernelscope_wgpu::load(profiler, "unread", "this is no WGSL");
    let mut encoder = timer.create_command_encoder(&Default::default());
    drop(encoder.begin_timed_pass(kernels.by_name("main"), &Default::default()));
    timer.submit([encoder.finish()]);
    timer.finish();
    let report = profiler.finish();
    assert_eq!((report.launched(), report.warnings()), (0, &[][..]));
}
