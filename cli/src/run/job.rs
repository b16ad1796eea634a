//! What the command line asks for, and the error for asking wrongly.

use std::fmt;

use kernelscope::Profiler;
use kernelscope::executable::Format;

/// What to dispatch, on any device.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Job<'a> {
    pub device: Device,
    /// The executable's name, or else the file's.
    pub identifier: &'a str,
    /// One executable, and the export's ordinal in it.
    pub bytes: &'a [u8],
    pub ordinal: usize,
    pub workgroups: [u32; 3],
    pub constants: &'a [u32],
    /// With none, the call is only checked.
    pub repeat: u64,
    /// Whether a CPU library must pass verification.
    pub verify: bool,
    /// Whether each dispatch is a frame, as it is if the user chooses among frames.
    pub has_frames: bool,
}

impl Job<'_> {
    /// Follows each of the `repeat` dispatches.
    pub fn end_round(&self, profiler: &Profiler) {
        if self.has_frames {
            profiler.frame();
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Cpu,
    Vulkan,
    Cuda,
}

impl Device {
    pub const ALL: [Self; 3] = [Self::Cpu, Self::Vulkan, Self::Cuda];

    /// Whether it runs executables of that format.
    pub fn runs(self, format: Format) -> bool {
        matches!(
            (self, format),
            (Self::Cpu, Format::Cpu)
                | (Self::Vulkan, Format::Vulkan | Format::VulkanLegacy)
                | (Self::Cuda, Format::Cuda | Format::CudaLegacy)
        )
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Vulkan => "vulkan",
            Self::Cuda => "cuda",
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An error that changing the command line mends. Its exit status is 2.
#[derive(Debug)]
pub struct WrongCall(pub String);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}
