//! What it takes to launch one export of a CUDA, HIP or Vulkan executable.

use std::fmt;

use flatbuffers::{Follow, Vector};

use super::generated as wire;
use super::interface::constant_count;
use super::tables::{dims, slice};
use super::verifier::{optional, root, without_header};
use crate::executable::budget::Budget;
use crate::executable::kind::Kind;
use crate::executable::{Format, ParseError};

/// `VK_DESCRIPTOR_TYPE_STORAGE_BUFFER`.
const STORAGE_BUFFER: u32 = 7;

/// The code and calling convention of one export.
///
/// - CUDA and HIP: one device pointer for each binding, then one 32-bit parameter for each constant.
/// - Vulkan: storage buffers from 0 in set 0, and the constants as push constants from offset 0.
/// - Vulkan [with buffer addresses](Self::uses_buffer_addresses): no descriptors. The push
///   constants are a 32-byte root, which starts with the address of an array of the buffers'
///   addresses, and then the constants.
#[derive(Clone)]
pub struct Pipeline {
    format: Format,
    code: Vec<u8>,
    entry_point: String,
    workgroup_size: Option<[u32; 3]>,
    shared_memory_bytes: u32,
    constant_count: Option<u32>,
    binding_count: Option<u32>,
    subgroup_size: u32,
    uses_buffer_addresses: bool,
}

impl Pipeline {
    /// Reads an export of one executable, such as an [`Entry`](super::Entry)'s bytes.
    ///
    /// # Errors
    ///
    /// The executable is damaged or for another kind of device, has no such export, or has a
    /// calling convention other than those above.
    pub fn parse(bytes: &[u8], ordinal: usize) -> Result<Self, ParseError> {
        let kind = Kind::of(bytes);
        let Kind::Tables { format, header } = kind else {
            let other = || ParseError::new("this is not one IREE executable for a GPU");
            return Err(kind.refusal(bytes).unwrap_or_else(other));
        };
        let mut pipeline = Self {
            format,
            code: Vec::new(),
            entry_point: String::new(),
            workgroup_size: None,
            shared_memory_bytes: 0,
            constant_count: None,
            binding_count: None,
            subgroup_size: 0,
            uses_buffer_addresses: false,
        };
        let read = without_header(bytes, header).and_then(|bytes| pipeline.read(bytes, ordinal));
        read.map_err(|e| e.at(format_args!("{format} executable")))?;
        Ok(pipeline)
    }

    fn read(&mut self, bytes: &[u8], ordinal: usize) -> Result<(), ParseError> {
        let budget = &Budget::new(bytes.len(), 1);
        match self.format {
            Format::Cuda | Format::Hip => {
                self.cuda(root::<wire::CudaExecutable>(bytes, budget)?, ordinal)
            }
            Format::Vulkan => self.vulkan(root::<wire::VulkanExecutable>(bytes, budget)?, ordinal),
            Format::CudaLegacy | Format::RocmLegacy => {
                self.legacy_cuda(root::<wire::LegacyCudaExecutable>(bytes, budget)?, ordinal)
            }
            Format::VulkanLegacy => self.legacy_vulkan(
                root::<wire::LegacyVulkanExecutable>(bytes, budget)?,
                ordinal,
            ),
            _ => Err(ParseError::new(
                "only CUDA, HIP and Vulkan executables can be launched",
            )),
        }?;
        for (field, is_empty) in [
            ("entry point", self.entry_point.is_empty()),
            ("code", self.code.is_empty()),
        ] {
            if is_empty {
                return Err(ParseError::new(format!(
                    "exports[{ordinal}] has no {field}"
                )));
            }
        }
        Ok(())
    }

    fn cuda(&mut self, root: wire::CudaExecutable<'_>, ordinal: usize) -> Result<(), ParseError> {
        let export = element("exports", root.exports(), ordinal)?;
        let module = element("modules", root.modules(), export.module_index() as usize)?;
        self.code = slice(module.bytes()).into();
        self.entry_point = export.entry_point().unwrap_or_default().into();
        self.workgroup_size = export.block().map(dims);
        self.shared_memory_bytes = export.shared_memory_bytes();
        self.constant_count = Some(export.constant_count());
        self.binding_count = Some(export.binding_flags().map_or(0, |flags| flags.len() as u32));
        Ok(())
    }

    fn legacy_cuda(
        &mut self,
        root: wire::LegacyCudaExecutable<'_>,
        ordinal: usize,
    ) -> Result<(), ParseError> {
        self.entry_point = element("exports", root.entry_points(), ordinal)?.into();
        self.code = slice(root.code()).into();
        self.workgroup_size = optional(root.blocks(), ordinal).map(dims);
        self.shared_memory_bytes = optional(root.shared_memory_bytes(), ordinal).unwrap_or(0);
        Ok(())
    }

    fn legacy_vulkan(
        &mut self,
        root: wire::LegacyVulkanExecutable<'_>,
        ordinal: usize,
    ) -> Result<(), ParseError> {
        self.entry_point = element("exports", root.entry_points(), ordinal)?.into();
        let index = optional(root.module_indices(), ordinal).unwrap_or(0);
        self.code = spirv(element("modules", root.modules(), index as usize)?);
        self.subgroup_size = optional(root.subgroup_sizes(), ordinal).unwrap_or(0);
        Ok(())
    }

    fn vulkan(
        &mut self,
        root: wire::VulkanExecutable<'_>,
        ordinal: usize,
    ) -> Result<(), ParseError> {
        let export = element("exports", root.exports(), ordinal)?;
        self.code = spirv(element(
            "modules",
            root.modules(),
            export.module_index() as usize,
        )?);
        self.entry_point = export.entry_point().unwrap_or_default().into();
        self.subgroup_size = export.subgroup_size();
        let convention = match (export.abi(), export.address_layout()) {
            (0, _) => self.descriptors(root, export.layout_index() as usize),
            (1, Some(layout)) => self.addresses(layout),
            (1, None) => Err(ParseError::new(
                "it takes buffer addresses, but has no layout for them",
            )),
            (abi, _) => Err(ParseError::new(format!("dispatch ABI {abi} is unknown"))),
        };
        convention.map_err(|e| e.at(format_args!("exports[{ordinal}]")))
    }

    fn descriptors(
        &mut self,
        root: wire::VulkanExecutable<'_>,
        index: usize,
    ) -> Result<(), ParseError> {
        let layout = element("layouts", root.layouts(), index)?;
        let mut count = 0;
        for (number, index) in layout.set_indices().into_iter().flatten().enumerate() {
            let set = element("sets", root.sets(), index as usize)?;
            for binding in set.bindings().into_iter().flatten() {
                let shape = (number, binding.binding(), binding.kind(), binding.count());
                if shape != (0, count, STORAGE_BUFFER, 1) {
                    return Err(ParseError::new(
                        "its bindings are not single storage buffers, numbered from 0 in set 0",
                    ));
                }
                count += 1;
            }
        }
        self.constant_count = Some(constant_count(layout));
        self.binding_count = Some(count);
        Ok(())
    }

    fn addresses(&mut self, layout: wire::VulkanAddressLayout<'_>) -> Result<(), ParseError> {
        let root = (layout.root_offset(), layout.root_length());
        let shape = (
            layout.version(),
            root,
            layout.constants_offset(),
            layout.entry_kind(),
        );
        if shape != (1, (0, 32), 32, 0) {
            return Err(ParseError::new(
                "its buffer addresses are not laid out as in version 1, with a 32-byte root",
            ));
        }
        self.uses_buffer_addresses = true;
        self.constant_count = Some(layout.constant_count());
        self.binding_count = Some(layout.binding_count()).filter(|&count| count > 0);
        Ok(())
    }

    /// The format of the executable, which says what kind of device it is for.
    pub fn format(&self) -> Format {
        self.format
    }

    /// PTX (with no terminator), a code object, or SPIR-V as little-endian words. Never empty.
    pub fn code(&self) -> &[u8] {
        &self.code
    }

    /// The kernel's name in the code. Never empty.
    pub fn entry_point(&self) -> &str {
        &self.entry_point
    }

    /// The threads in a block. Vulkan has none here, since its SPIR-V holds the size.
    pub fn workgroup_size(&self) -> Option<[u32; 3]> {
        self.workgroup_size
    }

    /// The dynamic shared memory that each block needs.
    pub fn shared_memory_bytes(&self) -> u32 {
        self.shared_memory_bytes
    }

    /// The number of 32-bit constants. The legacy formats do not record it.
    pub fn constant_count(&self) -> Option<u32> {
        self.constant_count
    }

    /// The number of buffers. The legacy formats do not record it, and others may omit it.
    pub fn binding_count(&self) -> Option<u32> {
        self.binding_count
    }

    /// The subgroup size that the code requires, if it requires one.
    pub fn subgroup_size(&self) -> Option<u32> {
        Some(self.subgroup_size).filter(|&size| size > 0)
    }

    /// Whether Vulkan buffers are passed by device address, and not through descriptors.
    pub fn uses_buffer_addresses(&self) -> bool {
        self.uses_buffer_addresses
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("format", &self.format)
            .field("entry_point", &self.entry_point)
            .finish_non_exhaustive()
    }
}

fn element<'a, T: Follow<'a> + 'a>(
    field: &str,
    vector: Option<Vector<'a, T>>,
    index: usize,
) -> Result<T::Inner, ParseError> {
    let count = vector.as_ref().map_or(0, Vector::len);
    let missing = || {
        ParseError::new(format!(
            "{field}[{index}] is out of range: the count is {count}"
        ))
    };
    optional(vector, index).ok_or_else(missing)
}

fn spirv(module: wire::SpirvCode<'_>) -> Vec<u8> {
    module
        .words()
        .map(|words| words.bytes().into())
        .unwrap_or_default()
}
