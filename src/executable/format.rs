//! The formats that can be read.

use std::fmt;

/// What kind of file an [`Executable`](super::Executable) came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// An IREE CPU library (ELF).
    Cpu,
    /// IREE's `CDA1` tables.
    Cuda,
    /// IREE's `HIP1` tables.
    Hip,
    /// IREE's `AMD1` tables.
    Amdgpu,
    /// IREE's `MTL1` tables.
    Metal,
    /// IREE's `VKE1` tables.
    Vulkan,
    /// IREE's `WGS1` tables.
    Webgpu,
    /// IREE's `CUDA` tables, from before September 2024.
    CudaLegacy,
    /// IREE's `ROCM` tables, from before September 2024.
    RocmLegacy,
    /// IREE's `SPVE` tables, from before September 2024.
    VulkanLegacy,
    /// A SPIR-V module from any compiler.
    Spirv,
    /// PTX text from any compiler.
    Ptx,
    /// No file: the executable came from the builder.
    Custom,
    /// NVIDIA's machine code for one kind of GPU.
    Cubin,
    /// NVIDIA's bundle of cubins and PTX, by itself or inside a program, library or object file.
    Fatbin,
    /// WGSL text.
    Wgsl,
}

impl Format {
    /// A short lower-case name, such as `cpu` or `rocm-legacy`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::Amdgpu => "amdgpu",
            Self::Metal => "metal",
            Self::Vulkan => "vulkan",
            Self::Webgpu => "webgpu",
            Self::CudaLegacy => "cuda-legacy",
            Self::RocmLegacy => "rocm-legacy",
            Self::VulkanLegacy => "vulkan-legacy",
            Self::Spirv => "spirv",
            Self::Ptx => "ptx",
            Self::Custom => "custom",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::Wgsl => "wgsl",
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
