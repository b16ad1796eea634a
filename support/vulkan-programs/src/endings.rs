//! Programs that end without tidying up.

use std::ffi::{c_char, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use ash::vk::{self, CommandBufferUsageFlags as Usage};

use crate::gpu::Gpu;

/// A device that has run three dispatches, and a command buffer with five more.
fn midway() -> (&'static Gpu, vk::CommandBuffer) {
    let gpu = &*Box::leak(Box::new(Gpu::new()));
    gpu.run(|commands| gpu.dispatch(commands, 3));
    (gpu, gpu.record(Usage::empty(), |c| gpu.dispatch(c, 5)))
}

/// The five can start only once the exit has begun.
pub fn exit_in_flight(status: u32) {
    let (gpu, commands) = midway();
    let gate = gpu.timeline();
    gpu.submit_behind(gate, &[commands]);
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(200));
        gpu.open_gate(gate);
    });
    std::process::exit(status as _);
}

/// The five are submitted, and not waited for.
pub fn exit_at_once(status: u32) {
    let (gpu, commands) = midway();
    gpu.submit(&[commands], vk::Fence::null());
    std::process::exit(status as _);
}

/// The five can never start.
pub fn exit_stuck(status: u32) {
    let (gpu, commands) = midway();
    gpu.submit_behind(gpu.timeline(), &[commands]);
    std::process::exit(status as _);
}

/// Another thread is still submitting the five, again and again.
pub fn exit_while_busy(status: u32) {
    let (gpu, commands) = midway();
    let fence = gpu.fence();
    std::thread::spawn(move || {
        loop {
            gpu.submit(&[commands], fence);
            gpu.wait_for(fence);
        }
    });
    std::thread::sleep(Duration::from_millis(100));
    std::process::exit(status as _);
}

/// The device is destroyed by an exit handler that is older than it, as by a C++ static. That
/// handler first runs the five `times`.
pub fn late_destructor(times: u32) {
    static LEFT: Mutex<Option<(Gpu, Vec<vk::CommandBuffer>)>> = Mutex::new(None);
    extern "C" fn destroy() {
        let (gpu, buffers) = LEFT.lock().unwrap().take().unwrap();
        for commands in buffers {
            gpu.submit(&[commands], vk::Fence::null());
        }
        gpu.report();
    }
    // This keeps the driver and the layers loaded, so that their own handlers are older still.
    std::mem::forget(Gpu::new());
    unsafe { libc::atexit(destroy) };
    let gpu = Gpu::new();
    gpu.run(|commands| gpu.dispatch(commands, 3));
    let five = |_| gpu.record(Usage::empty(), |commands| gpu.dispatch(commands, 5));
    let buffers = (0..times).map(five).collect();
    *LEFT.lock().unwrap() = Some((gpu, buffers));
}

/// The five run, but are never waited for. Two more are stuck when the signal comes.
pub fn killed(signal: u32) {
    let (gpu, commands) = midway();
    gpu.submit(&[commands], gpu.fence());
    let stuck = gpu.record(Usage::empty(), |commands| gpu.dispatch(commands, 2));
    gpu.submit_behind(gpu.timeline(), &[stuck]);
    std::thread::sleep(Duration::from_secs(3));
    unsafe { libc::raise(signal as _) };
}

/// A forked child exits at once, between the three and the five.
pub fn fork(_: u32) {
    // Mesa's exit handlers can hang in a child. This one comes after the layer's, and before those.
    extern "C" fn skip_the_drivers_handlers() {
        if IS_CHILD.load(Relaxed) {
            unsafe { libc::_exit(7) };
        }
    }
    static IS_CHILD: AtomicBool = AtomicBool::new(false);
    std::mem::forget(Gpu::new());
    unsafe { libc::atexit(skip_the_drivers_handlers) };

    let (gpu, commands) = midway();
    let mut status = 0;
    unsafe {
        match libc::fork() {
            0 => {
                IS_CHILD.store(true, Relaxed);
                libc::exit(0)
            }
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    assert_eq!(libc::WEXITSTATUS(status), 7);
    gpu.submit(&[commands], vk::Fence::null());
    gpu.report();
}

/// Prints a message with the C library's name for the program before it.
pub fn complain(_: u32) {
    unsafe extern "C" {
        fn error(status: c_int, code: c_int, format: *const c_char, ...);
    }
    midway();
    unsafe { error(0, 0, c"a complaint".as_ptr()) };
}
