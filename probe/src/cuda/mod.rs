//! The CUDA side: it subscribes to NVIDIA's CUPTI, and appends what that reports.
//!
//! The driver calls [`initialise`] inside `cuInit`. From then on CUPTI tells the probe of each
//! call of interest on the calling thread, and hands over buffers of finished work on any thread. The
//! probe itself never calls the driver.

pub mod abi;
mod activities;
mod calls;
pub mod cubin;
mod cupti;
pub mod nvtx;
mod record;
mod search;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_int};

use self::cupti::{Cupti, Failure};
pub use self::record::{Activity, Call, Capture, Effect, RangeId, Record, Transfer, Work};
use crate::process::PerProcess;
use crate::{Mark, Probe, guard, poller};

/// A forked child has none. It must not call CUPTI, which would wait for a thread that it lacks.
static SESSION: PerProcess<Option<Session>> = PerProcess::new();

/// What the callbacks of one process share.
struct Session {
    probe: &'static Probe,
    cupti: Cupti,
    /// Such as `NVIDIA 580.65.06`.
    driver: String,
    roles: calls::Roles,
    buffers: activities::Buffers,
}

impl Session {
    #[inline]
    fn get() -> Option<&'static Self> {
        SESSION.get()?.as_ref()
    }

    /// Runs a callback's work, if this process is being recorded.
    #[inline]
    fn with(work: impl FnOnce(&'static Self)) {
        guard::attempt(|| Some(work(Self::get()?)));
    }

    #[inline]
    fn append(&self, record: Record) {
        self.probe.append(&crate::Record::Cuda(record));
    }

    fn open(probe: &'static Probe) -> Result<Self, String> {
        let cupti = search::open(probe.settings())?;
        Ok(Self {
            probe,
            driver: search::driver_version()
                .map_or("unknown driver".into(), |it| format!("NVIDIA {it}")),
            roles: calls::Roles::new(&cupti),
            buffers: activities::Buffers::default(),
            cupti,
        })
    }

    /// Subscribing comes first, since nothing else may be touched if another profiler has CUPTI.
    fn start(&self) -> Result<(), Failure> {
        let subscriber = self.cupti.subscribe(calls::on_callback)?;
        activities::enable(&self.cupti).inspect_err(|_| {
            activities::disable(&self.cupti);
            self.cupti.unsubscribe(subscriber);
        })?;
        Ok(calls::enable(self, subscriber))
    }
}

/// `InitializeInjection`, which the driver calls in the library that `CUDA_INJECTION64_PATH` names.
///
/// It always reports success, since the driver would otherwise unload the probe.
pub fn initialise() -> c_int {
    guard::attempt(|| {
        let probe = Probe::get().filter(|_| SESSION.get().is_none())?;
        let directory = probe.directory();
        directory.mark(Mark::CudaDriver);
        let refuse = |cause| directory.note(format_args!("CUDA is not recorded: {cause}"));
        let session = SESSION.get_or_init(|| Session::open(probe).map_err(refuse).ok());
        let session = session.as_ref()?;
        match session.start() {
            Ok(()) => {
                directory.mark(Mark::CudaTraced);
                poller::watch(activities::SOURCE);
            }
            Err(failure) => refuse(session.cupti.explain(failure)),
        }
        Some(())
    });
    1
}

/// # Safety
///
/// `string` must be null, or end in NUL and stay as it is for `'a`.
unsafe fn c_text<'a>(string: *const c_char) -> Cow<'a, str> {
    match string.is_null() {
        true => Cow::Borrowed(""),
        // SAFETY: it is not null, so it ends in NUL and lives long enough.
        false => unsafe { CStr::from_ptr(string) }.to_string_lossy(),
    }
}
