//! The functions of a libcupti that has been opened at run time.

use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::abi;
use super::text::c_text;

pub(super) type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const u8);
pub(super) type Lend = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
pub(super) type TakeBack = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

/// The handle that subscribing gives.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Subscriber(*mut c_void);

/// A function that did not succeed, with its `CUptiResult`.
#[derive(Clone, Copy)]
pub(super) struct Failure(&'static str, u32);

/// Declares the table of functions, with a method for each that turns its result into a `Result`.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[expect(non_snake_case, reason = "these are CUPTI's names")]
        struct Functions {
            $($name: unsafe extern "C" fn($($type),*) -> u32,)*
        }

        #[expect(non_snake_case, reason = "these are CUPTI's names")]
        impl Functions {
            fn find(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: each has the type that CUPTI's headers declare, and the library is never closed.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }

            $(unsafe fn $name(&self, $($argument: $type),*) -> Result<(), Failure> {
                // SAFETY: the caller keeps to what CUPTI's header asks of the arguments.
                match unsafe { (self.$name)($($argument),*) } {
                    0 => Ok(()),
                    result => Err(Failure(stringify!($name), result)),
                }
            })*
        }
    };
}

functions! {
    cuptiGetVersion(version: &mut u32);
    cuptiGetResultString(result: u32, text: &mut *const c_char);
    cuptiGetCallbackName(domain: u32, id: u32, name: &mut *const c_char);
    cuptiSubscribe(subscriber: &mut Subscriber, callback: Callback, data: *mut c_void);
    cuptiUnsubscribe(subscriber: Subscriber);
    cuptiEnableCallback(is_on: u32, subscriber: Subscriber, domain: u32, id: u32);
    cuptiActivityRegisterTimestampCallback(clock: extern "C" fn() -> u64);
    cuptiActivityRegisterCallbacks(lend: Lend, take_back: TakeBack);
    cuptiActivityEnable(kind: u32);
    cuptiActivityDisable(kind: u32);
    cuptiActivityFlushAll(flags: u32);
    cuptiActivityGetNextRecord(buffer: *mut u8, size: usize, record: &mut *mut u8);
    cuptiActivityGetNumDroppedRecords(context: *mut c_void, stream: u32, count: &mut usize);
    cuptiGetGraphNodeId(node: *mut c_void, id: &mut u64);
}

pub(super) struct Cupti {
    path: PathBuf,
    functions: Functions,
}

impl Cupti {
    pub(super) fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the file is one that the user has installed or chosen as CUPTI.
        let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) }?;
        let functions = Functions::find(&std::mem::ManuallyDrop::new(library))?;
        let path = path.to_owned();
        Ok(Self { path, functions })
    }

    pub(super) fn subscribe(&self, callback: Callback) -> Result<Subscriber, Failure> {
        let mut subscriber = Subscriber(null_mut());
        // SAFETY: the callback is never unloaded, and ignores its data.
        unsafe { (self.functions).cuptiSubscribe(&mut subscriber, callback, null_mut()) }?;
        Ok(subscriber)
    }

    pub(super) fn unsubscribe(&self, subscriber: Subscriber) {
        // SAFETY: the handle came from `subscribe`.
        let _ = unsafe { self.functions.cuptiUnsubscribe(subscriber) };
    }

    pub(super) fn enable_callback(
        &self,
        to: Subscriber,
        domain: u32,
        id: u32,
    ) -> Result<(), Failure> {
        // SAFETY: the handle came from `subscribe`, and CUPTI checks the numbers.
        unsafe { self.functions.cuptiEnableCallback(1, to, domain, id) }
    }

    /// The name of the driver's function with this id, if there is one.
    pub(super) fn function_name(&self, id: u32) -> Option<Cow<'_, str>> {
        let mut name = null();
        // SAFETY: CUPTI checks the id, and gives a string that lives as long as the library.
        unsafe {
            (self
                .functions
                .cuptiGetCallbackName(abi::DRIVER_CALLS, id, &mut name))
            .ok()?;
            Some(c_text(name))
        }
    }

    /// To be called once, before any kind of record is enabled.
    pub(super) fn prepare_records(
        &self,
        clock: extern "C" fn() -> u64,
        lend: Lend,
        take_back: TakeBack,
    ) -> Result<(), Failure> {
        // SAFETY: the three functions are never unloaded.
        unsafe {
            self.functions
                .cuptiActivityRegisterTimestampCallback(clock)?;
            self.functions
                .cuptiActivityRegisterCallbacks(lend, take_back)
        }
    }

    pub(super) fn set_records(&self, kind: u32, is_on: bool) -> Result<(), Failure> {
        // SAFETY: both take only a number, which CUPTI checks.
        unsafe {
            match is_on {
                true => self.functions.cuptiActivityEnable(kind),
                false => self.functions.cuptiActivityDisable(kind),
            }
        }
    }

    /// Has buffers handed back, on this thread. No lock that the callbacks take may be held.
    pub(super) fn flush(&self, flags: u32) -> Result<(), Failure> {
        // SAFETY: this takes only flags, and may be called from any thread.
        unsafe { self.functions.cuptiActivityFlushAll(flags) }
    }

    /// The records in a buffer. Only CUPTI knows their sizes.
    ///
    /// # Safety
    ///
    /// CUPTI must have filled `size` bytes of `buffer`, which must outlive the iterator.
    pub(super) unsafe fn records(
        &self,
        buffer: *mut u8,
        size: usize,
    ) -> impl Iterator<Item = *const u8> {
        let mut record = null_mut();
        std::iter::from_fn(move || {
            // SAFETY: the buffer is filled and alive, and `record` is null or the previous record in it.
            unsafe { (self.functions).cuptiActivityGetNextRecord(buffer, size, &mut record) }
                .ok()?;
            Some(record.cast_const())
        })
    }

    /// How many records were dropped since the last call.
    ///
    /// # Safety
    ///
    /// `context` must be null, or the one that CUPTI has just named with a buffer.
    pub(super) unsafe fn take_dropped(&self, context: *mut c_void, stream: u32) -> usize {
        let mut count = 0;
        // SAFETY: the context is null or alive.
        let _ = unsafe {
            (self.functions).cuptiActivityGetNumDroppedRecords(context, stream, &mut count)
        };
        count
    }

    /// # Safety
    ///
    /// `node` must be null, or one that the running callback is about.
    pub(super) unsafe fn node_id(&self, node: *mut c_void) -> Option<u64> {
        let (node, mut id) = (std::ptr::NonNull::new(node)?, 0);
        // SAFETY: the node lives until the callback returns.
        unsafe { self.functions.cuptiGetGraphNodeId(node.as_ptr(), &mut id) }.ok()?;
        Some(id)
    }

    /// Says what failed in which library, and what the user can do.
    pub(super) fn explain(&self, Failure(function, result): Failure) -> String {
        let (mut version, mut name) = (0, null());
        // SAFETY: both only fill in their last argument, and the string lives as long as the library.
        let name = unsafe {
            let _ = self.functions.cuptiGetVersion(&mut version);
            let _ = self.functions.cuptiGetResultString(result, &mut name);
            c_text(name)
        };
        let remedy = match result {
            abi::ANOTHER_SUBSCRIBER => {
                "Another profiler, such as nsys, ncu, Proton or torch.profiler, has CUPTI already; \
                 run the program without it"
            }
            abi::NO_PRIVILEGE => "This GPU lets only root trace it",
            abi::INVALID_DEVICE => {
                "This CUPTI does not know the GPU; give a newer one with --cupti FILE"
            }
            _ => {
                "Check that nvidia-smi shows a GPU. If its CUDA version is older than this CUPTI's, \
                 give an older one with --cupti FILE"
            }
        };
        let path = self.path.display();
        format!(
            "{function} failed with error {result} ({name}) in {path}, of API version {version}. {remedy}"
        )
    }
}
