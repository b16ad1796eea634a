//! How the driver and NVTX find the probe, and how the probe finds CUPTI.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kernelscope_probe::{Directory, Mark};

use crate::files::expand_home;
use crate::output::complain;

/// Each variable can name only one library. One that the user has set stays, with a message, unless it
/// names the probe of a `record` further out.
pub fn injection_variables(probe: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    for (name, missed) in [
        ("CUDA_INJECTION64_PATH", "CUDA kernels"),
        ("NVTX_INJECTION64_PATH", "NVTX ranges"),
    ] {
        let is_foreign =
            |path: &OsString| !path.is_empty() && Path::new(path).file_name() != probe.file_name();
        match std::env::var_os(name).filter(is_foreign) {
            Some(path) => complain(&format!(
                "{missed} are not recorded, since {name} is set to {path:?}; unset it to record them"
            )),
            None => variables.push((name, probe.into())),
        }
    }
    variables
}

/// The file of `--cupti`, by a path that stays right when the program changes its directory.
pub fn check_cupti(given: &Path) -> Result<OsString> {
    let path =
        std::path::absolute(expand_home(given)).and_then(|path| Ok((path.metadata()?, path)));
    let (file, path) = path.with_context(|| format!("--cupti: cannot read {given:?}"))?;
    ensure!(
        file.is_file(),
        "--cupti: {given:?} is no file; give the library itself, such as libcupti.so.13"
    );
    Ok(path.into())
}

/// pip puts the command into an environment's `bin`, and the CUPTI of an extra under the same root.
pub fn own_prefix() -> Option<OsString> {
    Some(std::env::current_exe().ok()?.parent()?.parent()?.into())
}

/// Why no CUDA kernel was seen, unless the program has used Vulkan and never started CUDA.
pub fn why_nothing(directory: &Directory) -> Option<String> {
    let cause = if directory.has(Mark::CudaTraced) {
        "the program started CUDA, but launched nothing. Its model may have stayed on the CPU"
    } else if directory.has(Mark::CudaDriver) {
        "the program started CUDA, which could not be recorded, as is said above"
    } else if directory.has(Mark::VulkanInstance) {
        return None;
    } else {
        "NVIDIA's driver never loaded the probe. The program may not use CUDA, or there may be no \
         driver (`nvidia-smi` shows it)"
    };
    Some(format!("no CUDA kernel was seen: {cause}"))
}
