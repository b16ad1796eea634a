//! Follows the program's calls into the driver, and the modules and graph nodes that those make.
//!
//! A call of the runtime also fires the callback of the driver's function beneath it, so only the
//! driver's are enabled.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::abi::{self, CallData, GraphData, ModuleData, ResourceData};
use super::cupti::Subscriber;
use super::record::{Call, Capture, Effect, Record};
use super::session::Session;
use super::{cubin, nvtx};
use crate::process::{self, PerProcess};
use crate::{CodeHash, Probe};

/// CUPTI 13.5 has about 900 ids for the driver's functions.
const MAX_ID: u32 = 2048;

/// Each function's role, by its id.
static ROLES: PerProcess<Vec<Option<Role>>> = PerProcess::new();
/// Set once this process has begun to launch.
static HAS_LAUNCHED: PerProcess<()> = PerProcess::new();

/// When the latest capture of any thread began.
static LATEST_CAPTURE_NS: AtomicU64 = AtomicU64::new(u64::MAX);

/// What a function of the driver does, and so which of its arguments mean what.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    /// The kernel's handle is the argument at this index.
    Launch(usize),
    LaunchGraph,
    Copy,
    Wait,
    Load,
    LookUp,
    Unload,
    BeginCapture,
    EndCapture,
    UpdateGraph,
    DestroyGraph,
    StartProfiler,
    StopProfiler,
}

impl Role {
    /// Functions are chosen by name, since each has several ids: one for each version, such as `_v2`, and
    /// one more for a default stream for each thread, `_ptsz`.
    fn of(name: &str) -> Option<Self> {
        Some(match name.split('_').next()? {
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => Self::Launch(0),
            "cuLaunch" | "cuLaunchGrid" | "cuLaunchGridAsync" => Self::Launch(0),
            "cuLaunchKernelEx" => Self::Launch(1),
            "cuGraphLaunch" => Self::LaunchGraph,
            "cuCtxSynchronize" | "cuStreamSynchronize" | "cuEventSynchronize" => Self::Wait,
            "cuModuleLoad" | "cuModuleLoadData" | "cuModuleLoadDataEx" => Self::Load,
            "cuModuleLoadFatBinary" | "cuLibraryLoadData" | "cuLibraryLoadFromFile" => Self::Load,
            "cuModuleGetFunction" | "cuKernelGetFunction" => Self::LookUp,
            "cuLibraryGetKernel" | "cuLibraryGetModule" => Self::LookUp,
            "cuModuleUnload" | "cuLibraryUnload" => Self::Unload,
            "cuStreamBeginCapture" | "cuStreamBeginCaptureToGraph" => Self::BeginCapture,
            "cuStreamEndCapture" => Self::EndCapture,
            "cuGraphExecUpdate" => Self::UpdateGraph,
            "cuGraphExecDestroy" => Self::DestroyGraph,
            "cuProfilerStart" => Self::StartProfiler,
            "cuProfilerStop" => Self::StopProfiler,
            name if name.starts_with("cuMemcpy") || name.starts_with("cuMemset") => Self::Copy,
            _ => return None,
        })
    }

    fn launches(self) -> bool {
        matches!(self, Self::Launch(_) | Self::LaunchGraph | Self::Copy)
    }
}

/// What has happened on a thread since it entered the driver.
#[derive(Clone, Copy)]
struct Inside {
    /// In a call that launches, the kernel's handle, or 0 if the work is no kernel.
    launching: Option<u64>,
    cubin: Option<CodeHash>,
    has_made_node: bool,
}

impl Inside {
    const NOTHING: Self = Self {
        launching: None,
        cubin: None,
        has_made_node: false,
    };
}

thread_local! {
    static INSIDE: Cell<Inside> = const { Cell::new(Inside::NOTHING) };
    /// When the capture that this thread has open began.
    static CAPTURE_NS: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Kernels are timed without any callback, so one that CUPTI refuses is only noted.
pub(super) fn enable(session: &Session, subscriber: Subscriber) {
    let cupti = &session.cupti;
    let resources = [
        abi::MODULE_LOADED,
        abi::NODE_CREATED,
        abi::NODE_CLONED,
        abi::NODE_DESTROYED,
    ];
    let mut callbacks = Vec::from(resources.map(|id| (abi::RESOURCES, id)));
    let role_of = |id| Role::of(&cupti.function_name(id)?);
    let roles = ROLES.get_or_init(|| (0..MAX_ID).map(role_of).collect());
    for (id, _) in (0..).zip(roles).filter(|(_, role)| role.is_some()) {
        let name = &cupti.function_name(id).unwrap_or_default();
        session.append(Record::Function { id, name });
        callbacks.push((abi::DRIVER_CALLS, id));
    }
    for (domain, id) in callbacks {
        if let Err(failure) = cupti.enable_callback(subscriber, domain, id) {
            let cause = cupti.explain(failure);
            (session.probe.directory()).note(format_args!(
                "some CUDA kernels may lack their ranges or source: {cause}"
            ));
        }
    }
}

pub(super) unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const u8) {
    if data.is_null() {
        return;
    }
    // SAFETY: the domain says which structure CUPTI gives, and the id which call or resource it is about.
    Session::with(|session| unsafe {
        match (domain, ROLES.get().and_then(|roles| roles.get(id as usize))) {
            (abi::DRIVER_CALLS, Some(&Some(role))) => session.on_call(id, role, CallData::at(data)),
            (abi::RESOURCES, _) => session.on_resource(id, ResourceData::at(data).descriptor()),
            _ => {}
        }
    });
}

impl Session {
    /// # Safety
    ///
    /// `data` must be that of a running callback, for a function that has this `role`.
    #[inline]
    unsafe fn on_call(&self, id: u32, role: Role, data: CallData) {
        // SAFETY: each index below is that of a handle or a pointer, with only such arguments before it.
        let argument = |index| unsafe { data.arguments().add(index).read() };
        // SAFETY: CUPTI keeps this word for us from a call's entry to its exit.
        let start_ns = unsafe { data.scratch().as_mut() };
        if data.site() == abi::ENTRY {
            let launching = match role {
                Role::Launch(index) => Some(argument(index)),
                _ => role.launches().then_some(0),
            };
            if role.launches() {
                HAS_LAUNCHED.get_or_init(|| self.probe.announce(0));
            }
            INSIDE.set(Inside {
                launching,
                ..Inside::NOTHING
            });
            if let Some(start_ns) = start_ns {
                *start_ns = process::now_ns();
            }
            return;
        }

        let (end_ns, inside) = (process::now_ns(), INSIDE.replace(Inside::NOTHING));
        let start_ns = start_ns.map_or(end_ns, |it| end_ns.min(*it));
        // SAFETY: at a call's exit this points at its result.
        let result = unsafe { data.result().as_ref() }.copied().unwrap_or(0);
        let made = || match result {
            // SAFETY: a load or a look-up that succeeds writes a handle through its first argument.
            0 => unsafe { (argument(0) as *const u64).read() },
            _ => 0,
        };
        let effect = match role {
            _ if role.launches() && inside.has_made_node => Effect::Captured,
            Role::Launch(index) => Effect::Launch(argument(index)),
            Role::LaunchGraph => Effect::LaunchGraph(argument(0)),
            Role::Copy => Effect::Copy,
            Role::Wait => Effect::Wait,
            Role::Load => Effect::Load(made()),
            Role::LookUp => Effect::LookUp {
                handle: made(),
                owner: argument(1),
            },
            Role::Unload => Effect::Unload(argument(0)),
            Role::UpdateGraph => Effect::UpdateGraph {
                executable: argument(0),
                graph: argument(1),
            },
            Role::DestroyGraph => Effect::DestroyGraph(argument(0)),
            Role::StartProfiler => Effect::StartProfiler,
            Role::StopProfiler => Effect::StopProfiler,
            Role::BeginCapture => {
                LATEST_CAPTURE_NS.store(end_ns, Relaxed);
                return CAPTURE_NS.set(Some(end_ns));
            }
            Role::EndCapture => return CAPTURE_NS.set(None),
        };
        self.append(Record::Call(Call {
            function: id,
            thread: self.probe.thread(),
            start_ns,
            duration_ns: end_ns - start_ns,
            ranges: nvtx::open_ranges(),
            correlation: data.correlation(),
            result,
            cubin: inside.cubin,
            effect,
        }));
    }

    /// # Safety
    ///
    /// `descriptor` must be null, or that of a running callback with this `id`.
    unsafe fn on_resource(&self, id: u32, descriptor: *const u8) {
        if descriptor.is_null() {
            return;
        }
        // SAFETY: the id says which structure this is. The cubin and the nodes live until we return.
        unsafe {
            if id == abi::MODULE_LOADED {
                let module = ModuleData::at(descriptor);
                if !module.cubin().is_null() {
                    self.on_cubin(std::slice::from_raw_parts(module.cubin(), module.size()));
                }
                return;
            }
            let data = GraphData::at(descriptor);
            let node = || self.cupti.node_id(data.node());
            let record = match id {
                abi::NODE_CREATED => node().map(|id| new_node(self.probe, id, data.graph())),
                abi::NODE_CLONED => (node().zip(self.cupti.node_id(data.original_node())))
                    .map(|(id, original)| Record::NodeCloned { id, original }),
                abi::NODE_DESTROYED => node().map(Record::NodeDestroyed),
                _ => None,
            };
            if let Some(record) = record {
                self.append(record);
            }
        }
    }

    /// A small model loads cubins of about 100 MB, of which only those with lines are of any use.
    fn on_cubin(&self, bytes: &[u8]) {
        let hash = if cubin::has_lines(bytes) {
            let hash = self.probe.directory().store_code(bytes);
            self.append(Record::Cubin(hash));
            hash
        } else {
            CodeHash::of(bytes)
        };
        INSIDE.set(Inside {
            cubin: Some(hash),
            ..INSIDE.get()
        });
    }
}

/// A node that a launching call makes has been captured. A thread that has no capture of its own open is
/// taking part in another's, as PyTorch's thread for the backward pass does.
fn new_node(probe: &Probe, id: u64, graph: u64) -> Record<'static> {
    let inside = INSIDE.replace(Inside {
        has_made_node: true,
        ..INSIDE.get()
    });
    let since_ns = CAPTURE_NS.get().unwrap_or(LATEST_CAPTURE_NS.load(Relaxed));
    let capture = inside.launching.map(|function| Capture {
        thread: probe.thread(),
        ranges: nvtx::open_ranges(),
        older_ranges: nvtx::ranges_older_than(since_ns),
        function,
        cubin: inside.cubin,
    });
    Record::Node { id, graph, capture }
}

#[cfg(test)]
mod tests {
    use super::Role;

    #[test]
    fn every_variant_of_a_function_has_its_role_and_its_namesakes_have_none() {
        for (name, role) in [
            ("cuLaunchKernelEx_ptsz", Some(Role::Launch(1))),
            ("cuGraphLaunch_ptsz", Some(Role::LaunchGraph)),
            ("cuMemcpyHtoDAsync_v2_ptsz", Some(Role::Copy)),
            ("cuLaunchHostFunc", None),
            ("cuModuleGetFunctionCount", None),
            ("cuGraphMemcpyNodeSetParams", None),
        ] {
            assert_eq!(Role::of(name), role, "{name}");
        }
    }
}
