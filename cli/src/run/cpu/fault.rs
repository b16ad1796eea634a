//! Turns a kernel's crash into a message and exit status 1.

use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::ops::Range;
use std::sync::OnceLock;

use super::guarded::GuardedBuffer;

/// What to do about a kernel that leaves a binding.
pub const ADVICE: &str = "check its shape, --workgroups and --constant";

const SIGNALS: [c_int; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
];

struct Region {
    mapping: Range<usize>,
    start: usize,
    bytes: usize,
}

/// A process runs one job.
static BINDINGS: OnceLock<Vec<Region>> = OnceLock::new();

/// Handles [`SIGNALS`] until it is dropped.
pub struct Trap([libc::sigaction; SIGNALS.len()]);

impl Trap {
    pub fn set(bindings: &[GuardedBuffer]) -> Self {
        let region = |buffer: &GuardedBuffer| Region {
            mapping: buffer.addresses(),
            start: buffer.data().as_ptr().addr(),
            bytes: buffer.data().len(),
        };
        BINDINGS.get_or_init(|| bindings.iter().map(region).collect());
        // SAFETY: all zeros is a valid `sigaction`, and `report` has the type that SA_SIGINFO asks.
        Self(SIGNALS.map(|signal| unsafe {
            let [mut action, mut previous]: [libc::sigaction; 2] = std::mem::zeroed();
            action.sa_sigaction = report as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, &mut previous);
            previous
        }))
    }
}

impl Drop for Trap {
    fn drop(&mut self) {
        for (signal, previous) in SIGNALS.into_iter().zip(&self.0) {
            // SAFETY: puts back the action that `set` found.
            unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) };
        }
    }
}

/// A signal handler, so it neither allocates nor locks.
extern "C" fn report(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, which has an address for these signals.
    let address = unsafe { (*info).si_addr() }.addr();
    let mut bindings = BINDINGS.get().into_iter().flatten().enumerate();
    let binding = bindings.find(|(_, region)| region.mapping.contains(&address));

    let mut text = Cursor::new([0; 256]);
    let _ = write!(text, "kernelscope: the kernel ");
    let _ = match (binding, signal) {
        (Some((index, Region { start, bytes, .. })), _) => {
            let offset = address.wrapping_sub(*start) as isize;
            writeln!(
                text,
                "reached byte {offset} of binding {index}, which has {bytes}: {ADVICE}"
            )
        }
        (None, libc::SIGILL) => writeln!(
            text,
            "hit an illegal instruction: it may have been compiled for another processor"
        ),
        (None, _) => writeln!(
            text,
            "crashed with signal {signal} at address {address:#x}: \
             check each --binding and --constant, and --workgroups"
        ),
    };
    let length = text.position() as usize;
    // SAFETY: both calls are async-signal-safe, and `length` bytes of the buffer are written.
    unsafe {
        libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), length);
        libc::_exit(1);
    }
}
