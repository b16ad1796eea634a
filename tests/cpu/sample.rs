//! Compiles `library.c`, and wraps the unsafe calls that the tests make on it.

use std::ffi::c_void;
use std::process::Command;

use kernelscope::run::Error;
use kernelscope::run::cpu::{Binding, Dispatch, Import, Library, Loader};
use kernelscope::{Options, Profiler};

pub const VERSIONS: [u32; 4] = [3, 4, 5, 6];

pub const VISIT: usize = 0;
pub const ECHO: usize = 1;
pub const CALL: usize = 2;
pub const SCRATCH: usize = 3;
pub const FAIL: usize = 4;
pub const HALVE: usize = 5;

#[repr(align(64))]
pub struct Aligned<T>(pub T);

/// The library's bytes, for an ABI version and further compiler flags.
pub fn compile(version: u32, flags: &[&str]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let library = directory.path().join("library.so");
    let status = Command::new("cc")
        .args(["-shared", "-fPIC", "-nostdlib"])
        .arg(format!("-DVERSION={version}"))
        .args(flags)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cpu/library.c"))
        .arg("-o")
        .arg(&library)
        .status()
        .expect("these tests need a C compiler named cc");
    assert!(status.success());
    std::fs::read(library).unwrap()
}

pub fn profiler() -> Profiler {
    Profiler::new(Options::new().keep_statistics()).unwrap()
}

pub fn load_into(profiler: &Profiler, loader: Loader, bytes: &[u8]) -> Result<Library, Error> {
    // SAFETY: the tests load only our own library, the compiler's, and files that are refused.
    unsafe { loader.load(profiler, "sample", bytes) }
}

pub fn load(loader: Loader, bytes: &[u8]) -> Result<Library, Error> {
    load_into(&profiler(), loader, bytes)
}

pub fn library(version: u32, flags: &[&str]) -> Library {
    load(Loader::new(), &compile(version, flags)).unwrap()
}

pub fn run(library: &Library, export: usize, dispatch: Dispatch) -> Result<(), Error> {
    // SAFETY: each test gives the kernel the buffers that its source asks for, or is refused.
    unsafe { library.dispatch(export, &dispatch) }
}

/// Runs one workgroup on one buffer.
pub fn run_on<T: Copy>(library: &Library, export: usize, buffer: &mut [T]) -> Result<(), Error> {
    let bindings = [Binding::new(buffer)];
    run(library, export, Dispatch::new([1; 3]).bindings(&bindings))
}

/// What `echo` reports for the input 41 and the constant 42.
pub fn echo(library: &Library) -> [u32; 12] {
    let (input, mut output) = (Aligned([41u32; 3]), Aligned([0; 12]));
    let bindings = [Binding::read_only(&input.0), Binding::new(&mut output.0)];
    let dispatch = Dispatch::new([1; 3]).constants(&[42]).bindings(&bindings);
    run(library, ECHO, dispatch).unwrap();
    output.0
}

/// An import that adds `amount` to a `u32`, and fails with code 7 on overflow.
pub fn add_context(amount: &'static u32) -> Import {
    unsafe extern "C" fn add(value: *mut c_void, amount: *mut c_void, _: *mut c_void) -> i32 {
        // SAFETY: `call` passes an element of its buffer, and the context is a static `u32`.
        let (value, amount) = unsafe { (&mut *value.cast::<u32>(), *amount.cast::<u32>()) };
        value.checked_add(amount).map_or(7, |sum| {
            *value = sum;
            0
        })
    }
    Import::new(add).with_context(std::ptr::from_ref(amount).cast_mut().cast())
}

/// An import that flips the bits of a `u32`.
pub fn negate() -> Import {
    unsafe extern "C" fn negate(value: *mut c_void, _: *mut c_void, _: *mut c_void) -> i32 {
        // SAFETY: `call` passes an element of its buffer.
        unsafe { *value.cast::<u32>() ^= u32::MAX };
        0
    }
    Import::new(negate)
}

#[track_caller]
pub fn assert_error<T>(result: Result<T, Error>, kind: kernelscope::run::ErrorKind, text: &str) {
    let error = result.err().expect("an error");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(text), "{error}");
}
