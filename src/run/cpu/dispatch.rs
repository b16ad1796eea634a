//! The arguments of one dispatch, and the loop over its workgroups.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use parking_lot::Mutex;

use super::processor::call_flushing_denormals;
use super::{ExportInfo, abi};
use crate::Kernel;
use crate::run::{Error, ErrorKind};

/// A buffer lent to a dispatch. It must start at a multiple of 64 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Binding<'a> {
    pointer: *mut c_void,
    bytes: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Binding<'a> {
    /// A buffer that the kernel may read and write.
    pub fn new<T: Copy>(buffer: &'a mut [T]) -> Self {
        Self {
            bytes: size_of_val(buffer),
            pointer: buffer.as_mut_ptr().cast(),
            borrow: PhantomData,
        }
    }

    /// A buffer that the kernel only reads.
    pub fn read_only<T: Copy>(buffer: &'a [T]) -> Self {
        Self {
            bytes: size_of_val(buffer),
            pointer: buffer.as_ptr().cast_mut().cast(),
            borrow: PhantomData,
        }
    }
}

/// The arguments of [`Library::dispatch`](super::Library::dispatch). It can be used many times.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Dispatch<'a> {
    workgroups: [u32; 3],
    constants: &'a [u32],
    bindings: &'a [Binding<'a>],
    flops: Option<u64>,
    bytes: Option<u64>,
    recorded: bool,
}

impl<'a> Dispatch<'a> {
    /// That many workgroups in x, y and z, with no constants and no bindings.
    pub fn new(workgroups: [u32; 3]) -> Self {
        Self {
            workgroups,
            constants: &[],
            bindings: &[],
            flops: None,
            bytes: None,
            recorded: true,
        }
    }

    /// Sets the constants, at most 64.
    pub fn constants(self, constants: &'a [u32]) -> Self {
        Self { constants, ..self }
    }

    /// Sets the bindings, at most 64.
    pub fn bindings(self, bindings: &'a [Binding<'a>]) -> Self {
        Self { bindings, ..self }
    }

    /// Says how many floating-point operations it does, for the statistics.
    pub fn flops(self, flops: u64) -> Self {
        let flops = Some(flops);
        Self { flops, ..self }
    }

    /// Says how many bytes it reads and writes, for the statistics.
    pub fn bytes(self, bytes: u64) -> Self {
        let bytes = Some(bytes);
        Self { bytes, ..self }
    }

    /// Hides it from the profiler, as for a warm-up or a trial.
    pub fn unrecorded(self) -> Self {
        let recorded = false;
        Self { recorded, ..self }
    }

    /// # Safety
    ///
    /// That of `Library::dispatch`, and `export` and `environment` are one loaded library's.
    pub(super) unsafe fn run(
        &self,
        export: &ExportInfo,
        kernel: Kernel,
        environment: &abi::Environment,
        local_memory: &LocalMemory,
    ) -> Result<(), Error> {
        let (constants, bindings) = (self.constants.len(), self.bindings.len());
        let expected = export.constant_count();
        check_count(export, "constant", constants, expected, abi::MAX_CONSTANTS)?;
        let expected = export.binding_count();
        check_count(export, "binding", bindings, expected, abi::MAX_BINDINGS)?;
        let [count_x, count_y, count_z] = self.workgroups;
        let count_z = u16::try_from(count_z).map_err(|_| {
            wrong_call(format_args!(
                "{count_z} workgroups in z: the limit is 65535"
            ))
        })?;

        let mut pointers = [MaybeUninit::uninit(); abi::MAX_BINDINGS];
        let mut lengths = [MaybeUninit::uninit(); abi::MAX_BINDINGS];
        for (index, binding) in self.bindings.iter().enumerate() {
            if binding.bytes != 0
                && !binding
                    .pointer
                    .addr()
                    .is_multiple_of(abi::BINDING_ALIGNMENT)
            {
                return Err(wrong_call(format_args!(
                    "binding {index} of {export} is not aligned to 64 bytes"
                )));
            }
            pointers[index].write(binding.pointer);
            lengths[index].write(binding.bytes);
        }
        let [size_x, size_y, size_z] = export.workgroup_size().unwrap_or_default();
        let state = abi::DispatchState {
            size_x: size_x.max(1),
            size_y: size_y.max(1),
            size_z: size_z.max(1) as u16,
            constant_count: constants as u16,
            count_x,
            count_y,
            count_z,
            max_concurrency: 1,
            binding_count: bindings as u8,
            constants: self.constants.as_ptr(),
            binding_pointers: pointers.as_ptr().cast(),
            binding_lengths: lengths.as_ptr().cast(),
        };

        let mut zone = kernel.zone().workgroups(self.workgroups);
        if let Some(flops) = self.flops {
            zone = zone.flops(flops);
        }
        if let Some(bytes) = self.bytes {
            zone = zone.bytes(bytes);
        }
        let mut pages = (export.local_memory_bytes() != 0).then(|| local_memory.take());
        let local = pages.as_mut().map_or(null_mut(), |p| p.as_mut_ptr().cast());
        // SAFETY: `local` has room for any export of the library, and the caller vouches for the rest.
        let call = || unsafe { run_workgroups(export, environment, &state, local) };
        let outcome = if self.recorded {
            zone.run(call)
        } else {
            call()
        };
        if let Some(pages) = pages {
            local_memory.give_back(pages);
        }
        outcome.map_err(|(code, [x, y, z])| {
            Error::new(
                ErrorKind::Kernel(code),
                format_args!("{export} failed with code {code} in workgroup {x},{y},{z}"),
            )
        })
    }
}

/// Stops at the first failure, and returns its code and its workgroup.
///
/// # Safety
///
/// The arguments are valid for the export's function.
#[inline]
unsafe fn run_workgroups(
    export: &ExportInfo,
    environment: &abi::Environment,
    state: &abi::DispatchState,
    local_memory: *mut c_void,
) -> Result<(), (i32, [u32; 3])> {
    let mut workgroup = abi::WorkgroupState {
        x: 0,
        y: 0,
        z: 0,
        reserved: 0,
        processor: 0,
        local_memory,
        local_memory_bytes: export.local_memory_bytes() as u32,
    };
    if state.count_x == 0 {
        return Ok(());
    }
    for z in 0..state.count_z {
        for y in 0..state.count_y {
            for x in 0..state.count_x {
                (workgroup.x, workgroup.y, workgroup.z) = (x, y, z);
                // SAFETY: by this function's contract.
                match unsafe {
                    call_flushing_denormals(export.function, environment, state, &workgroup)
                } {
                    0 => {}
                    code => return Err((code, [x, y, z.into()])),
                }
            }
        }
    }
    Ok(())
}

#[inline]
fn check_count(
    export: &ExportInfo,
    what: &str,
    given: usize,
    expected: Option<usize>,
    limit: usize,
) -> Result<(), Error> {
    match expected {
        Some(expected) if given != expected => {
            let plural = if expected == 1 { "" } else { "s" };
            Err(wrong_call(format_args!(
                "{export} takes {expected} {what}{plural}, not {given}"
            )))
        }
        _ if given > limit => Err(wrong_call(format_args!(
            "{given} {what}s for {export}: the limit is {limit}"
        ))),
        _ => Ok(()),
    }
}

fn wrong_call(message: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

#[repr(C, align(4096))]
#[derive(Debug)]
struct Page([u8; abi::LOCAL_PAGE_BYTES]);

type Pages = Box<[MaybeUninit<Page>]>;

/// Scratch memory for workgroups: one block per running dispatch, each large enough for any export.
#[derive(Debug)]
pub(super) struct LocalMemory {
    pages: usize,
    idle: Mutex<Vec<Pages>>,
}

impl LocalMemory {
    pub fn for_exports(exports: &[ExportInfo]) -> Self {
        let pages = exports.iter().map(|export| export.attributes.local_pages);
        let pages = pages.max().unwrap_or(0).into();
        let idle = Mutex::new(vec![Box::new_uninit_slice(pages)]);
        Self { pages, idle }
    }

    fn take(&self) -> Pages {
        let idle = self.idle.lock().pop();
        idle.unwrap_or_else(|| Box::new_uninit_slice(self.pages))
    }

    fn give_back(&self, pages: Pages) {
        self.idle.lock().push(pages);
    }
}
