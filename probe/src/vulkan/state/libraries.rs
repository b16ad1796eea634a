//! The files that are loaded into the process, whose exported symbols may name a shader.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use foldhash::HashSet;
use parking_lot::Mutex;

use crate::Probe;
use crate::process::PerProcess;
use crate::vulkan::record::Record;

static ANNOUNCED: PerProcess<Mutex<HashSet<PathBuf>>> = PerProcess::new();

/// The exported symbol that starts where `bytes` do.
pub fn symbol_at(bytes: &[u8]) -> Option<String> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address. If it succeeds it fills `info`, whose strings last as long
    // as the library that holds `bytes`.
    unsafe {
        let is_found = libc::dladdr(bytes.as_ptr().cast(), info.as_mut_ptr()) != 0;
        let info = is_found.then(|| info.assume_init())?;
        let starts_here = std::ptr::addr_eq(info.dli_saddr, bytes.as_ptr());
        (starts_here && !info.dli_sname.is_null()).then(|| {
            CStr::from_ptr(info.dli_sname)
                .to_string_lossy()
                .into_owned()
        })
    }
}

/// Tells `record` of each file that has been loaded since the last call.
pub fn announce(probe: &Probe) {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the loader gives a valid entry, whose name is a C string, and `paths` is the list below.
        unsafe {
            let name = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes());
            (*paths.cast::<Vec<PathBuf>>()).push(name.into());
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: the callback only adds to `paths`, during this call.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };

    let mut announced = ANNOUNCED.get_or_init(Mutex::default).lock();
    for path in paths.into_iter().filter(|it| announced.insert(it.clone())) {
        // The program itself is listed with no name.
        let path = match path.as_os_str().is_empty() {
            true => std::env::current_exe(),
            false => std::path::absolute(path),
        };
        if let Ok(path) = path {
            let path = path.as_os_str().as_bytes();
            probe.append(&Record::Library { path }.into());
        }
    }
}
