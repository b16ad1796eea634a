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
pub(crate) mod record;
mod search;
mod session;
mod text;

use std::ffi::c_int;

use self::cupti::Failure;
pub use self::record::{
    Activity, Call, Capture, Effect, RangeId, Record, StreamId, Transfer, Work,
};
use self::session::Session;
use crate::{Mark, Probe, guard, poller};

/// `InitializeInjection`, which the driver calls in the library that `CUDA_INJECTION64_PATH` names.
///
/// It always reports success, since the driver would otherwise unload the probe.
pub fn initialise() -> c_int {
    guard::attempt(|| {
        let probe = Probe::get()?;
        let directory = probe.directory();
        directory.mark(Mark::CudaDriver);
        let refuse = |cause| directory.note(format_args!("CUDA is not recorded: {cause}"));
        let session = Session::open(probe, refuse)?;
        match start(session) {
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

/// Subscribing comes first, since nothing else may be touched if another profiler has CUPTI.
fn start(session: &Session) -> Result<(), Failure> {
    let cupti = &session.cupti;
    let subscriber = cupti.subscribe(calls::on_callback)?;
    activities::enable(cupti).inspect_err(|_| {
        activities::disable(cupti);
        cupti.unsubscribe(subscriber);
    })?;
    calls::enable(session, subscriber);
    Ok(())
}
