//! Every public type has the same auto traits, whichever features are on. A change here breaks
//! someone's program.

use std::panic::{RefUnwindSafe, UnwindSafe};

use kernelscope::device::{DeviceApi, Launch, RecordedZone, Timeline, TimelineBuilder};
use kernelscope::*;

/// Gives a type's own constant where the bound holds, and the trait's where it does not.
macro_rules! has {
    ($type:ty: $bound:path) => {{
        struct Probe<T>(std::marker::PhantomData<T>);
        #[allow(dead_code)]
        trait Otherwise {
            const HOLDS: bool = false;
        }
        impl<T> Otherwise for Probe<T> {}
        #[allow(dead_code)]
        impl<T: $bound> Probe<T> {
            const HOLDS: bool = true;
        }
        Probe::<$type>::HOLDS
    }};
}

/// Pins whether each type is `Send`, `Sync` and `Copy`. All are `Unpin`.
macro_rules! pin {
    (Send: $send:literal, Sync: $sync:literal, Copy: $copy:literal; $($type:ty),*) => {$(
        const _: () = assert!(has!($type: Send) == $send && has!($type: Sync) == $sync);
        const _: () = assert!(has!($type: Copy) == $copy && has!($type: Unpin));
    )*};
}

macro_rules! unwind_safe {
    ($($type:ty),*) => {$(
        const _: () = assert!(has!($type: UnwindSafe) && has!($type: RefUnwindSafe));
    )*};
}

pin! { Send: true, Sync: true, Copy: true;
    Kernel, Memory, Clock, Counter, Loss, DeviceApi, TimelineBuilder<'_>, RecordedZone, sink::Interval<'_>,
    executable::Format
}
pin! { Send: true, Sync: true, Copy: false;
    Profiler, FinishGuard, Kernels, Options, Report, SetupError, Timeline, Launch,
    sink::Statistics, sink::KernelStatistics, sink::ShapeStatistics, sink::RegionStatistics,
    sink::QueueStatistics, sink::MemoryStatistics,
    executable::Executable, executable::ExecutableBuilder, executable::Export, executable::Location,
    executable::Stage, executable::SourceFile, executable::ParseError, executable::VerifyError
}
pin! { Send: false, Sync: false, Copy: true; Zone<'_> }
pin! { Send: false, Sync: false, Copy: false; ZoneGuard }
unwind_safe! {
    Profiler, FinishGuard, Kernel, Kernels, Memory, Options, Report, SetupError, Zone<'_>, ZoneGuard,
    Timeline, Launch, RecordedZone, sink::Interval<'_>, sink::Statistics, executable::Executable
}

#[cfg(feature = "vulkan")]
mod vulkan {
    use super::*;
    use kernelscope::device::vulkan::*;

    pin! { Send: true, Sync: true, Copy: false; VulkanTimer, Recording, VulkanTimerBuilder<'_> }
    unwind_safe! { VulkanTimer, Recording }
}

#[cfg(feature = "cuda")]
mod cuda {
    use super::*;
    use kernelscope::device::cuda::*;

    pin! { Send: true, Sync: true, Copy: false; CudaTimer, CudaTimerBuilder }
    unwind_safe! { CudaTimer }
}

#[cfg(feature = "iree")]
pin! { Send: true, Sync: true, Copy: false; executable::Module, executable::Entry, executable::Pipeline }

#[cfg(all(feature = "run", target_os = "linux"))]
mod run {
    use kernelscope::run::*;

    pin! { Send: true, Sync: true, Copy: false; Error, cpu::Library, cpu::ExportInfo, cpu::Parameter }
    pin! { Send: true, Sync: true, Copy: true; ErrorKind, cpu::ParameterKind }
    pin! { Send: false, Sync: false, Copy: true; cpu::Binding<'_>, cpu::Dispatch<'_>, cpu::Import }
    pin! { Send: false, Sync: false, Copy: false; cpu::Loader<'_> }

    #[cfg(feature = "vulkan")]
    const _: () = {
        pin! { Send: true, Sync: false, Copy: false; vulkan::Device }
        pin! { Send: false, Sync: false, Copy: false; vulkan::Buffer<'_>, vulkan::Function<'_> }
        pin! { Send: false, Sync: false, Copy: true; vulkan::Dispatch<'_> }
    };

    #[cfg(feature = "cuda")]
    const _: () = {
        pin! { Send: true, Sync: true, Copy: false; cuda::Device, cuda::Buffer<'_> }
        pin! { Send: false, Sync: false, Copy: false; cuda::Function<'_> }
        pin! { Send: false, Sync: false, Copy: true; cuda::Dispatch<'_> }
    };
}

#[test]
fn the_probe_tells_both_ways() {
    assert_eq!([has!(u8: Send), has!(*mut u8: Send)], [true, false]);
}
