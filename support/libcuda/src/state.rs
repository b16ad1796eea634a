//! The driver's state, its error codes, and the frame around every call.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::mem::MaybeUninit;
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// A `CUresult`.
pub type Code = u32;
pub type Result<T = ()> = std::result::Result<T, Code>;
/// Where the caller wants a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

macro_rules! codes {
    ($($name:ident = $code:literal,)*) => {
        $(pub const $name: Code = $code;)*

        /// The name of a code, ending in NUL.
        pub fn code_name(code: Code) -> Option<&'static str> {
            match code {
                0 => Some("CUDA_SUCCESS\0"),
                $($name => Some(concat!("CUDA_ERROR_", stringify!($name), "\0")),)*
                _ => None,
            }
        }
    };
}

codes! {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    NOT_SUPPORTED = 801,
    STREAM_CAPTURE_UNSUPPORTED = 900,
    STREAM_CAPTURE_INVALIDATED = 901,
    STREAM_CAPTURE_ISOLATION = 905,
    STREAM_CAPTURE_IMPLICIT = 906,
    CAPTURED_EVENT = 907,
    STREAM_CAPTURE_WRONG_THREAD = 908,
}

/// The handle of device 0's context. Device 1's follows it.
pub const FIRST_CONTEXT: usize = 0x100;
pub const DEVICES: usize = 2;
/// The handle of the one green context, which is on device 0, and of the context made from it.
pub const GREEN: usize = 0x200;
pub const CONTEXT_OF_GREEN: usize = FIRST_CONTEXT + DEVICES;

thread_local! {
    pub static CONTEXTS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
    pub static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
    static THREAD: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Stream {
    pub context: usize,
    /// Whether it synchronises with the legacy stream.
    pub blocking: bool,
    pub legacy: bool,
    pub busy_until: u64,
    pub capture: Option<Capture>,
}

#[derive(Clone, Copy)]
pub enum Recorded {
    Never,
    At(u64),
    /// Into the capture of this stream.
    Captured(usize),
}

pub struct Event {
    pub context: usize,
    pub timing: bool,
    pub recorded: Recorded,
}

pub struct Capture {
    pub mode: u32,
    pub thread: usize,
    pub invalidated: bool,
    pub work: Vec<Work>,
}

pub struct Function {
    pub context: usize,
    pub name: String,
    pub parameter_sizes: Vec<usize>,
    pub max_threads: u32,
    pub max_shared_bytes: u32,
}

#[derive(Clone, Copy)]
pub enum Work {
    Spin(u64),
    Increment(u64),
    Axpy([u64; 3], usize),
}

#[derive(Default)]
pub struct Memory {
    pub blocks: BTreeMap<u64, Vec<u8>>,
    pub used: u64,
}

#[derive(Default)]
pub struct Driver {
    pub initialized: bool,
    /// A fault that every later call reports.
    pub sticky: Option<Code>,
    /// Whether the device is held still, so that nothing on it finishes.
    pub paused: bool,
    /// How far the time of the next event to be recorded is off, in nanoseconds.
    pub next_event_error: i64,
    /// What the next wait for an event returns at once, though no other call fails.
    pub next_wait_error: Option<Code>,
    pub calls: HashMap<&'static str, u64>,
    pub streams: HashMap<usize, Stream>,
    /// The legacy and per-thread streams, by context and thread. The legacy one has thread 0.
    special_streams: HashMap<(usize, usize), usize>,
    pub events: HashMap<usize, Event>,
    pub modules: HashMap<usize, Vec<(String, usize)>>,
    pub functions: HashMap<usize, Function>,
    pub graphs: HashMap<usize, Vec<Work>>,
    pub memory: Memory,
    handles: usize,
}

impl Driver {
    pub fn new_handle(&mut self) -> usize {
        self.handles += 16;
        0x1000 + self.handles
    }

    pub fn thread(&mut self) -> usize {
        if THREAD.get() == 0 {
            THREAD.set(self.new_handle());
        }
        THREAD.get()
    }

    /// The calling thread's context, unless it has none or the device has faulted.
    pub fn context(&self) -> Result<usize> {
        require(self.initialized, NOT_INITIALIZED)?;
        self.sticky.map_or(Ok(()), Err)?;
        (CONTEXTS.with_borrow(|stack| stack.last().copied())).ok_or(INVALID_CONTEXT)
    }

    /// The key in `streams` of what the caller means by `handle`.
    pub fn resolve(&mut self, handle: usize) -> Result<usize> {
        let context = self.context()?;
        let thread = match handle {
            0 | 1 => 0,
            2 => self.thread(),
            _ => {
                return require(self.streams.contains_key(&handle), INVALID_HANDLE)
                    .map(|()| handle);
            }
        };
        let fresh = self.new_handle();
        let key = *self
            .special_streams
            .entry((context, thread))
            .or_insert(fresh);
        self.streams.entry(key).or_insert_with(|| Stream {
            context,
            blocking: true,
            legacy: thread == 0,
            ..Stream::default()
        });
        Ok(key)
    }

    pub fn stream(&mut self, key: usize) -> &mut Stream {
        self.streams.get_mut(&key).expect("a resolved stream")
    }

    /// Queues `nanoseconds` of work, and gives the time at which it ends.
    pub fn enqueue(&mut self, key: usize, nanoseconds: u64) -> u64 {
        let this = &self.streams[&key];
        let tied = |other: &&Stream| {
            other.context == this.context
                && (this.legacy && other.blocking || this.blocking && other.legacy)
        };
        let earlier = self.streams.values().filter(tied).map(|s| s.busy_until);
        let end = earlier.fold(this.busy_until.max(now()), u64::max) + nanoseconds;
        self.stream(key).busy_until = end;
        end
    }

    pub fn has_passed(&self, time: u64) -> bool {
        !self.paused && time <= now()
    }
}

/// Nanoseconds on the host's clock.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    // It starts at a second, so that an event can be dated before the first call.
    START.elapsed().as_nanos() as u64 + 1_000_000_000
}

pub fn driver() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    DRIVER.lock().expect("a panic here aborts")
}

/// Counts a call, and runs its body under the lock. `STAND_IN_CALL_MS` makes every call slow.
pub fn call(name: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Code {
    static DELAY: LazyLock<Option<u32>> = LazyLock::new(|| setting("STAND_IN_CALL_MS"));
    if let Some(milliseconds) = *DELAY {
        std::thread::sleep(Duration::from_millis(milliseconds.into()));
    }
    let mut driver = driver();
    *driver.calls.entry(name).or_default() += 1;
    body(&mut driver).err().unwrap_or(0)
}

/// Like [`call`], for a body that gives a time to wait for.
pub fn wait(name: &'static str, body: impl FnOnce(&mut Driver) -> Result<u64>) -> Code {
    let mut until = 0;
    let code = call(name, |driver| {
        assert!(!driver.paused, "{name} would wait for a paused device");
        *driver.calls.entry("waits").or_default() += 1;
        body(driver).map(|time| until = time)
    });
    while let Some(left) = until.checked_sub(now()) {
        std::thread::sleep(Duration::from_nanos(left));
    }
    code
}

pub fn require(condition: bool, otherwise: Code) -> Result {
    condition.then_some(()).ok_or(otherwise)
}

pub fn put<T>(out: Out<T>, value: T) -> Result {
    out.ok_or(INVALID_VALUE)?.write(value);
    Ok(())
}

/// The number in an environment variable.
pub fn setting(name: &str) -> Option<u32> {
    std::env::var(name).ok()?.parse().ok()
}
