//! The driver's functions that the stand-in knows, by their ids in `cupti_driver_cbid.h`.

use std::ffi::CStr;

pub const FUNCTIONS: &[(u32, &CStr)] = &[
    (17, c"cuCtxSynchronize"),
    (18, c"cuModuleLoad"),
    (19, c"cuModuleLoadData"),
    (22, c"cuModuleUnload"),
    (23, c"cuModuleGetFunction"),
    (126, c"cuStreamSynchronize"),
    (216, c"cuMemsetD8Async"),
    (276, c"cuMemcpyHtoD_v2"),
    (277, c"cuMemcpyHtoDAsync_v2"),
    (278, c"cuMemcpyDtoH_v2"),
    (279, c"cuMemcpyDtoHAsync_v2"),
    (281, c"cuMemcpyDtoDAsync_v2"),
    (307, c"cuLaunchKernel"),
    (308, c"cuProfilerStart"),
    (309, c"cuProfilerStop"),
    (442, c"cuLaunchKernel_ptsz"),
    (497, c"cuStreamEndCapture"),
    (514, c"cuGraphLaunch"),
    (516, c"cuGraphExecDestroy"),
    (527, c"cuLaunchHostFunc"),
    (539, c"cuStreamBeginCapture_v2"),
    (643, c"cuGraphInstantiateWithFlags"),
    (652, c"cuLaunchKernelEx"),
    (678, c"cuLibraryLoadData"),
    (681, c"cuLibraryGetKernel"),
    (683, c"cuKernelGetFunction"),
    (696, c"cuGraphExecUpdate_v2"),
];
