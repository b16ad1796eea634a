//! Has the Vulkan loader take the probe as a layer, and explains a recording in which it did not.
//!
//! The layer is published twice, under one name. As an *implicit* layer it is found by loaders before
//! 1.3.207, and in programs that set the loader's variables themselves. As an *explicit* one it is found
//! where implicit layers are disabled.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use kernelscope::device::vulkan::ash;
use kernelscope_probe::{Directory, Mark};

const LAYER: &str = "VK_LAYER_KERNELSCOPE_record";
/// What an unset `XDG_DATA_DIRS` stands for. Drivers are found through it too.
const DEFAULT_DATA_DIRS: &str = "/usr/local/share:/usr/share";

fn given(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// Writes the manifests of the layer in the file `probe` under `dir`. Gives the variables that put it
/// into a program, beside any layers that it has already.
pub fn publish_layer(dir: &Path, probe: &Path) -> Result<[(&'static str, OsString); 3]> {
    ensure!(
        !dir.to_string_lossy().contains(':'),
        "the Vulkan loader cannot take a path with a colon; TMPDIR moves it"
    );
    let manifest = serde_json::json!({
        "file_format_version": "1.1.2",
        "layer": {
            "name": LAYER,
            "type": "GLOBAL",
            "library_path": serde_json::to_value(probe)?,
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "Times compute dispatches for kernelscope record",
            // The loader refuses an implicit layer that has no such variable.
            "disable_environment": {"VK_KERNELSCOPE_NOT_IMPLICIT": "1"},
        },
    });
    let explicit = dir.join("layer");
    for dir in [&explicit, &dir.join("vulkan/implicit_layer.d")] {
        fs::create_dir_all(dir)?;
        fs::write(dir.join("kernelscope.json"), manifest.to_string())?;
    }

    // The loader ignores the second of these when the first is set, even to nothing.
    let search = match std::env::var_os("VK_LAYER_PATH") {
        Some(_) => "VK_LAYER_PATH",
        None => "VK_ADD_LAYER_PATH",
    };
    // First in the list is nearest to the program, so that the others see what this layer adds.
    let ahead = |name, mut list: OsString, default: Option<&str>| {
        if let Some(others) = given(name).or(default.map(Into::into)) {
            list.extend([":".into(), others]);
        }
        (name, list)
    };
    Ok([
        ahead("XDG_DATA_DIRS", dir.into(), Some(DEFAULT_DATA_DIRS)),
        ahead(search, explicit.into(), None),
        ahead("VK_INSTANCE_LAYERS", LAYER.into(), None),
    ])
}

/// The likely causes of a recording without dispatches. A missing loader is an error.
pub fn why_nothing(directory: &Directory) -> Result<String> {
    if directory.has(Mark::VulkanDevice) {
        return Ok(
            "the program made a Vulkan device, but submitted no compute work. It may only \
                   draw, or its model may have stayed on the CPU"
                .into(),
        );
    }
    let causes = if directory.has(Mark::VulkanInstance) {
        "the program started Vulkan, but made no device. There may be no driver (`vulkaninfo \
         --summary` lists them), or none that it accepts: some programs pass over software drivers"
    } else {
        // A program may bring a loader of its own, so the lack of one shows only now.
        // SAFETY: the system's loader is as safe to load here as it is in the program.
        unsafe { ash::Entry::load() }.context(
            "no dispatch was seen, and the Vulkan loader is missing (on Debian, it is libvulkan1)",
        )?;
        "the layer was never loaded. The program may not use Vulkan, or only when asked to; there \
         may be no driver; or the program may clear its environment, or be setuid, 32-bit or in a \
         container"
    };
    let drivers = ["VK_ICD_FILENAMES", "VK_DRIVER_FILES"].into_iter();
    let bypasses = drivers.filter(|name| given(name).is_some()).map(|name| {
        format!(". {name} is set, and ncnn then opens the driver itself, past the loader: unset it")
    });
    Ok(causes.to_owned() + &String::from_iter(bypasses))
}
