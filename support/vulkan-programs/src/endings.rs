//! Programs that end without tidying up.

use std::ffi::{c_char, c_int};
use std::os::unix::process::CommandExt;
use std::process::Command;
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

/// The five are waited for and two more are stuck, when the process ends at once: by `_exit` for 0, by
/// an `exec` for 1, and else by that signal.
pub fn abrupt(how: u32) {
    let (gpu, commands) = midway();
    let (fence, stuck) = (
        gpu.fence(),
        gpu.record(Usage::empty(), |c| gpu.dispatch(c, 2)),
    );
    gpu.submit(&[commands], fence);
    gpu.submit_behind(gpu.timeline(), &[stuck]);
    gpu.wait_for(fence);
    match how {
        0 => unsafe { libc::_exit(0) },
        1 => panic!("{}", Command::new("true").exec()),
        signal => unsafe {
            libc::signal(signal as _, libc::SIG_DFL);
            libc::raise(signal as _);
        },
    }
}

/// The parent runs three dispatches. Then that many forked workers run a hundred each on devices of
/// their own, and leave through `_exit`, as those of Python's `multiprocessing` do.
pub fn workers(count: u32) {
    crate::buffers::plain(3);
    for _ in 0..count {
        if unsafe { libc::fork() } == 0 {
            let gpu = Gpu::new();
            gpu.run(|commands| gpu.dispatch(commands, 100));
            gpu.report();
            unsafe { libc::_exit(0) };
        }
    }
    while unsafe { libc::wait(std::ptr::null_mut()) } > 0 {}
}

/// The main thread leaves, and the process is to end with its last one. `pthread_exit` would do the same,
/// but unwinds, which Rust's `main` does not allow.
pub fn main_leaves(dispatches: u32) {
    crate::buffers::plain(dispatches);
    unsafe { libc::syscall(libc::SYS_exit, 0) };
}

/// Runs the three, says `ready`, and runs the five that many times once it has read a line.
pub fn on_request(times: u32) {
    let (gpu, commands) = midway();
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    for _ in 0..times {
        gpu.submit(&[commands], vk::Fence::null());
        gpu.wait();
    }
    gpu.report();
}

/// Runs the five while its parent is stopped, and then writes wildly over the shared memory that it has.
pub fn scribble(_: u32) {
    let (gpu, commands) = midway();
    unsafe { libc::kill(libc::getppid(), libc::SIGSTOP) };
    let state = format!("/proc/{}/status", std::os::unix::process::parent_id());
    while !std::fs::read_to_string(&state)
        .unwrap()
        .contains("(stopped)")
    {}
    gpu.submit(&[commands], vk::Fence::null());
    gpu.report();
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let ring = maps.lines().find(|line| line.contains("/rings/")).unwrap();
    let start = usize::from_str_radix(ring.split('-').next().unwrap(), 16).unwrap();
    unsafe {
        ((start + 4096) as *mut u8).write_bytes(0x55, 1 << 16);
        libc::kill(libc::getppid(), libc::SIGCONT);
    }
}

/// Says `ready`, and prints how many times `SIGRTMIN` comes before `SIGRTMAX` does. Unlike others, two
/// such signals never merge into one.
pub fn count_signals(_: u32) {
    let mut count = 0;
    unsafe {
        let (mut both, mut signal) = (std::mem::zeroed(), 0);
        libc::sigaddset(&mut both, libc::SIGRTMIN());
        libc::sigaddset(&mut both, libc::SIGRTMAX());
        libc::sigprocmask(libc::SIG_BLOCK, &both, std::ptr::null_mut());
        println!("ready");
        while libc::sigwait(&both, &mut signal) == 0 && signal == libc::SIGRTMIN() {
            count += 1;
        }
    }
    println!("{count}");
}
