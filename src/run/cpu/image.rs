//! Maps a library's bytes into this process.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::sync::Once;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};
use object::{Object, ObjectSegment};
use rustix::fs::{MemfdFlags, memfd_create};

use super::abi;
use crate::run::{Error, ErrorKind};

const RTLD_NOLOAD: i32 = 4;

/// A loaded shared object, and the anonymous file behind it.
///
/// The dynamic loader knows the object by the file's `/proc/self/fd` path. Were that descriptor
/// closed first, the next library to get its number would be answered with this one.
#[derive(Debug)]
pub struct Image {
    library: ManuallyDrop<Library>,
    file: ManuallyDrop<File>,
}

impl Image {
    /// # Safety
    ///
    /// Runs the library's initialisers.
    pub unsafe fn open(bytes: &[u8]) -> Result<Self, Error> {
        check_elf(bytes)?;
        open_libm();
        let file = anonymous_file(bytes).map_err(|error| {
            let message = format_args!("cannot copy the library to memory: {error}");
            Error::new(ErrorKind::Device, message)
        })?;
        // SAFETY: the caller trusts the library's code.
        let library = unsafe { Library::open(Some(path_of(&file)), RTLD_NOW | RTLD_LOCAL) }
            .map_err(|error| invalid(format_args!("the library does not load: {error}")))?;
        Ok(Self {
            library: ManuallyDrop::new(library),
            file: ManuallyDrop::new(file),
        })
    }

    /// The library's entry point, which is valid while `self` lives.
    pub fn query(&self) -> Result<abi::QueryFn, Error> {
        // SAFETY: the ABI fixes this symbol's type, and calling it is itself unsafe.
        let symbol = unsafe { self.library.get::<abi::QueryFn>(abi::QUERY_SYMBOL) };
        symbol.map(|query| *query).map_err(|_| {
            invalid("not an IREE CPU library: it lacks iree_hal_executable_library_query")
        })
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // SAFETY: each field is dropped at most once, here. RTLD_NOLOAD runs no code.
        unsafe {
            ManuallyDrop::drop(&mut self.library);
            // A library can refuse to be unloaded. Its path is then taken for good.
            if Library::open(Some(path_of(&self.file)), RTLD_NOW | RTLD_NOLOAD).is_err() {
                ManuallyDrop::drop(&mut self.file);
            }
        }
    }
}

/// Refuses what `dlopen` would crash on (a file cut short) or misreport (another architecture).
fn check_elf(bytes: &[u8]) -> Result<(), Error> {
    let malformed = |error| invalid(format_args!("not a complete ELF CPU library: {error}"));
    let elf = object::File::parse(bytes).map_err(malformed)?;
    let target = format!("{:?}", elf.architecture()).to_lowercase();
    let host = std::env::consts::ARCH;
    if target != host {
        return Err(Error::new(
            ErrorKind::Unsupported,
            format_args!("the library was compiled for {target}, and this machine is {host}"),
        ));
    }
    elf.segments()
        .try_for_each(|segment| segment.data().map(drop).map_err(malformed))
}

/// IREE's system libraries call libm without declaring that they need it.
fn open_libm() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: libm's initialisers are sound. Where it is part of libc, the failure is harmless.
        std::mem::forget(unsafe { Library::open(Some("libm.so.6"), RTLD_NOW | RTLD_GLOBAL) });
    });
}

fn anonymous_file(bytes: &[u8]) -> std::io::Result<File> {
    let mut file = File::from(memfd_create("kernelscope-library", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    Ok(file)
}

fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidExecutable, message)
}
