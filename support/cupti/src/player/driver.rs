//! What NVIDIA's driver and NVTX do for a program: they load the injected library, and report to it.

use std::ffi::{c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libloading::Library;

/// A function of a library that is never closed.
///
/// # Safety
///
/// `T` must be the function's type.
pub unsafe fn function<T: Copy>(library: &str, name: &str) -> T {
    // SAFETY: the tests name only the stand-in and the probe, and `T` is the function's type.
    unsafe {
        *ManuallyDrop::new(Library::new(library).unwrap())
            .get(name.as_bytes())
            .unwrap()
    }
}

/// What `cuInit` does.
pub fn initialise() {
    if let Ok(path) = std::env::var("CUDA_INJECTION64_PATH") {
        // SAFETY: this is the type that the driver gives it.
        let initialise: extern "C" fn() -> c_int =
            unsafe { function(&path, "InitializeInjection") };
        assert_eq!(initialise(), 1);
    }
}

/// The stand-in's side for the player.
#[derive(Clone, Copy)]
pub struct StandIn {
    pub now: extern "C" fn() -> u64,
    pub drop: extern "C" fn(usize),
    pub disable: extern "C" fn(u32) -> u32,
    subscribe: extern "C" fn(&mut usize, extern "C" fn(usize, u32, u32, usize), usize) -> u32,
    enable: extern "C" fn(u32, usize, u32, u32) -> u32,
    callback: extern "C" fn(u32, u32, *const u64),
    record: extern "C" fn(*const u8, usize, u64, u64),
}

/// A call into the driver, which is reported at its entry and at its exit.
#[derive(Default)]
pub struct DriverCall {
    pub id: u32,
    pub correlation: u32,
    pub arguments: [u64; 3],
    pub result: u32,
    /// The subscriber's word, which lasts from the entry to the exit.
    pub scratch: u64,
}

impl StandIn {
    pub fn load(path: &str) -> Self {
        // SAFETY: the fields have the types that the stand-in gives these functions.
        unsafe {
            Self {
                now: function(path, "stand_in_now"),
                drop: function(path, "stand_in_drop"),
                disable: function(path, "cuptiActivityDisable"),
                subscribe: function(path, "cuptiSubscribe"),
                enable: function(path, "cuptiEnableCallback"),
                callback: function(path, "stand_in_callback"),
                record: function(path, "stand_in_record"),
            }
        }
    }

    /// Becomes another profiler, whose callback for launches does nothing.
    pub fn subscribe(self) {
        extern "C" fn nothing(_: usize, _: u32, _: u32, _: usize) {}
        assert_eq!((self.subscribe)(&mut 0, nothing, 0), 0);
        assert_eq!((self.enable)(1, 1, 1, 307), 0);
    }

    /// `site` is 0 at the entry and 1 at the exit.
    pub fn report_call(self, call: &mut DriverCall, site: u64) {
        let mut data = [0; 9];
        data[0] = site;
        data[2] = call.arguments.as_ptr() as u64;
        data[3] = &raw const call.result as u64;
        data[7] = &raw mut call.scratch as u64;
        data[8] = call.correlation.into();
        (self.callback)(1, call.id, data.as_ptr());
    }

    pub fn report_resource(self, id: u32, descriptor: &[u64]) {
        (self.callback)(3, id, [1, 0, descriptor.as_ptr() as u64].as_ptr());
    }

    /// On a tape a node's handle is its id, and a graph's handle is the high half of that.
    pub fn report_node(self, id: u32, node: u64, original: u64) {
        self.report_resource(id, &[node >> 32, original >> 32, node, original, 0, 0, 0]);
    }

    pub fn add_record(self, record: &[u8], end_ns: u64, now_ns: u64) {
        (self.record)(record.as_ptr(), record.len(), end_ns, now_ns);
    }
}

/// NVTX's slots, of the core and of domains.
static SLOTS: [[AtomicUsize; 16]; 2] = [const { [const { AtomicUsize::new(0) }; 16] }; 2];

/// What NVTX does at its first call.
pub fn initialise_nvtx() {
    extern "C" fn get_slots(
        set: c_int,
        slots: &mut *const *mut usize,
        count: &mut c_uint,
    ) -> c_int {
        let pointers = SLOTS[usize::from(set == 5)].iter().map(AtomicUsize::as_ptr);
        (*slots, *count) = (Vec::from_iter(pointers).leak().as_ptr(), 16);
        matches!(set, 1 | 5).into()
    }
    extern "C" fn get_table(id: u32) -> *const c_void {
        assert_eq!(id, 1);
        Box::into_raw(Box::new([16, get_slots as *const () as usize])).cast()
    }
    if let Ok(path) = std::env::var("NVTX_INJECTION64_PATH") {
        type Initialise = extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
        // SAFETY: this is the type that NVTX gives it.
        let initialise: Initialise = unsafe { function(&path, "InitializeInjectionNvtx2") };
        assert_eq!(initialise(get_table), 1);
    }
}

/// Calls one of NVTX's functions, unless its slot is empty.
pub fn nvtx(has_domain: bool, slot: usize, first: usize, second: usize) -> usize {
    let hook = SLOTS[usize::from(has_domain)][slot].load(Relaxed);
    // SAFETY: a slot is null or a C function of at most two integer arguments, which ignores any further.
    let hook: Option<extern "C" fn(usize, usize) -> usize> = unsafe { std::mem::transmute(hook) };
    hook.map_or(0, |hook| hook(first, second))
}
