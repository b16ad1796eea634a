//! What a device can do. Every feature that it has is enabled, so any kernel that fits it runs.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use spirv::Capability;

use super::needs::Needs;
use crate::run::{Error, ErrorKind};

/// The subgroup size of Arm's GPUs, the narrowest that the compiler targets.
const NARROWEST_TARGET: u32 = 16;

/// The structures here are never left chained to one another.
#[derive(Default)]
pub(super) struct Abilities {
    pub name: String,
    pub limits: vk::PhysicalDeviceLimits,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub core: vk::PhysicalDeviceFeatures,
    /// The extension that reads the device's clock.
    pub calibration: Option<&'static CStr>,
    has_1_3: bool,
    has_matrices: bool,
    v11: vk::PhysicalDeviceVulkan11Features<'static>,
    v12: vk::PhysicalDeviceVulkan12Features<'static>,
    v13: vk::PhysicalDeviceVulkan13Features<'static>,
    matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    subgroups: vk::PhysicalDeviceSubgroupProperties<'static>,
    sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
}

impl Abilities {
    /// # Safety
    ///
    /// The device belongs to the instance, and has Vulkan 1.2.
    pub unsafe fn of(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
    ) -> Result<Self, vk::Result> {
        let mut this = Self::default();
        // SAFETY: each structure and command is used only if the device has its version or extension.
        unsafe {
            let properties = instance.get_physical_device_properties(physical);
            let name = properties.device_name_as_c_str().unwrap_or_default();
            this.name = name.to_string_lossy().into_owned();
            this.limits = properties.limits;
            this.has_1_3 = properties.api_version >= vk::API_VERSION_1_3;
            this.memory = instance.get_physical_device_memory_properties(physical);

            let extensions = instance.enumerate_device_extension_properties(physical)?;
            let has = |name| {
                extensions
                    .iter()
                    .any(|e| e.extension_name_as_c_str() == Ok(name))
            };
            this.has_matrices = has(khr::cooperative_matrix::NAME);
            if has(ext::calibrated_timestamps::NAME) {
                let domains = ext::calibrated_timestamps::Instance::new(entry, instance)
                    .get_physical_device_calibrateable_time_domains(physical)?;
                let readable = domains.contains(&vk::TimeDomainEXT::DEVICE);
                this.calibration = readable.then_some(ext::calibrated_timestamps::NAME);
            } else if has(khr::calibrated_timestamps::NAME) {
                let domains = khr::calibrated_timestamps::Instance::new(entry, instance)
                    .get_physical_device_calibrateable_time_domains(physical)?;
                let readable = domains.contains(&vk::TimeDomainKHR::DEVICE);
                this.calibration = readable.then_some(khr::calibrated_timestamps::NAME);
            }

            let mut properties =
                vk::PhysicalDeviceProperties2::default().push_next(&mut this.subgroups);
            let mut features = (vk::PhysicalDeviceFeatures2::default())
                .push_next(&mut this.v11)
                .push_next(&mut this.v12);
            if this.has_1_3 {
                properties = properties.push_next(&mut this.sizes);
                features = features.push_next(&mut this.v13);
            }
            if this.has_matrices {
                features = features.push_next(&mut this.matrices);
            }
            instance.get_physical_device_properties2(physical, &mut properties);
            instance.get_physical_device_features2(physical, &mut features);
            this.core = features.features;
        }
        for next in [
            &mut this.v11.p_next,
            &mut this.v12.p_next,
            &mut this.v13.p_next,
            &mut this.matrices.p_next,
            &mut this.subgroups.p_next,
            &mut this.sizes.p_next,
        ] {
            *next = std::ptr::null_mut();
        }
        // These would slow kernels down, and spoil their times.
        this.core.robust_buffer_access = vk::FALSE;
        this.matrices.cooperative_matrix_robust_buffer_access = vk::FALSE;
        this.v12.buffer_device_address_capture_replay = vk::FALSE;
        this.v13.robust_image_access = vk::FALSE;
        Ok(this)
    }

    /// # Safety
    ///
    /// These are the abilities of `physical`, which has the queue family.
    pub unsafe fn create_device(
        &self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        family: u32,
    ) -> Result<ash::Device, vk::Result> {
        let mut v11 = self.v11;
        let mut v12 = self.v12;
        let mut v13 = self.v13;
        let mut matrices = self.matrices;
        let names = [
            self.calibration,
            self.has_matrices.then_some(khr::cooperative_matrix::NAME),
        ];
        let names: Vec<_> = names.into_iter().flatten().map(CStr::as_ptr).collect();
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(family)
            .queue_priorities(&[1.0])];
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names)
            .enabled_features(&self.core)
            .push_next(&mut v11)
            .push_next(&mut v12);
        if self.has_1_3 {
            info = info.push_next(&mut v13);
        }
        if self.has_matrices {
            info = info.push_next(&mut matrices);
        }
        // SAFETY: it asks only for what the device has.
        unsafe { instance.create_device(physical, &info, None) }
    }

    pub fn has_addresses(&self) -> bool {
        self.v12.buffer_device_address == vk::TRUE
    }

    pub fn lacks(&self, what: impl std::fmt::Display) -> Error {
        Error::new(
            ErrorKind::Unsupported,
            format_args!("{} lacks {what}", self.name),
        )
    }

    /// Fails if a kernel needs more than the device has.
    pub fn check(&self, needs: &Needs, push_bytes: usize, descriptors: usize) -> Result<(), Error> {
        let (major, minor) = needs.version;
        if needs.version > (1, 5 + u8::from(self.has_1_3)) {
            return Err(self.lacks(format_args!(
                "SPIR-V {major}.{minor}, which the kernel needs"
            )));
        }
        for &number in &needs.capabilities {
            let known = Capability::from_u32(number);
            let name = known.map_or_else(|| number.to_string(), |known| format!("{known:?}"));
            match known.and_then(|known| self.feature(known)) {
                Some((_, true)) => {}
                Some((feature, false)) => {
                    return Err(self.lacks(format_args!(
                        "{feature}, which the kernel needs for the SPIR-V capability {name}"
                    )));
                }
                None => {
                    let message = format!(
                        "the kernel needs the SPIR-V capability {name}, which this runner does not enable"
                    );
                    return Err(Error::new(ErrorKind::Unsupported, message));
                }
            }
        }
        let limits = &self.limits;
        let [x, y, z] = needs.workgroup_size.map(u64::from);
        let [max_x, max_y, max_z] = limits.max_compute_work_group_size;
        let threads = (x * y).saturating_mul(z);
        for (what, needed, limit) in [
            (
                "threads in a workgroup",
                threads,
                limits.max_compute_work_group_invocations,
            ),
            ("threads along x", x, max_x),
            ("threads along y", y, max_y),
            ("threads along z", z, max_z),
            (
                "bytes of shared memory",
                needs.shared_bytes,
                limits.max_compute_shared_memory_size,
            ),
            (
                "bytes of push constants",
                push_bytes as u64,
                limits.max_push_constants_size,
            ),
            (
                "storage buffers",
                descriptors as u64,
                limits.max_per_stage_descriptor_storage_buffers,
            ),
        ] {
            if needed > limit.into() {
                return Err(self.lacks(format_args!(
                    "the {needed} {what} that the kernel needs: its limit is {limit}"
                )));
            }
        }
        Ok(())
    }

    /// The subgroup size to ask for, for a kernel with subgroup operations that `names` one or not.
    ///
    /// The compiler assumes its target's size, and often leaves it unnamed. A kernel then computes
    /// nonsense on a device whose subgroups are narrower than any target's, so that is refused.
    pub fn subgroups_to_request(&self, names: Option<u32>) -> Result<Option<u32>, Error> {
        let own = self.subgroups.subgroup_size;
        let Some(size) = names else {
            return match own < NARROWEST_TARGET {
                true => Err(self.lacks(format_args!(
                    "the subgroups of a GPU, which the kernel was compiled for: its own have {own} \
                     threads. Compile without --iree-vulkan-target"
                ))),
                false => Ok(None),
            };
        };
        let stages = self.sizes.required_subgroup_size_stages;
        let can_choose = self.v13.subgroup_size_control == vk::TRUE
            && stages.contains(vk::ShaderStageFlags::COMPUTE)
            && size.is_power_of_two()
            && (self.sizes.min_subgroup_size..=self.sizes.max_subgroup_size).contains(&size);
        if !can_choose && size != own {
            return Err(self.lacks(format_args!(
                "subgroups of {size} threads, which the kernel needs: its own have {own}"
            )));
        }
        Ok(can_choose.then_some(size))
    }

    /// The feature behind a capability, and whether the device has it.
    #[rustfmt::skip]
    fn feature(&self, capability: Capability) -> Option<(&'static str, bool)> {
        use Capability as C;
        use vk::SubgroupFeatureFlags as S;
        let Self { core, v11, v12, v13, matrices, .. } = self;
        let subgroup = |operation| self.subgroups.supported_operations.contains(operation).into();
        let (name, has) = match capability {
            C::Matrix | C::Shader => ("", vk::TRUE),
            C::Float64 => ("shaderFloat64", core.shader_float64),
            C::Float16 => ("shaderFloat16", v12.shader_float16),
            C::Int64 => ("shaderInt64", core.shader_int64),
            C::Int16 => ("shaderInt16", core.shader_int16),
            C::Int8 => ("shaderInt8", v12.shader_int8),
            C::Int64Atomics => ("shaderBufferInt64Atomics", v12.shader_buffer_int64_atomics),
            C::StorageBuffer16BitAccess => ("storageBuffer16BitAccess", v11.storage_buffer16_bit_access),
            C::UniformAndStorageBuffer16BitAccess => ("uniformAndStorageBuffer16BitAccess", v11.uniform_and_storage_buffer16_bit_access),
            C::StoragePushConstant16 => ("storagePushConstant16", v11.storage_push_constant16),
            C::StorageBuffer8BitAccess => ("storageBuffer8BitAccess", v12.storage_buffer8_bit_access),
            C::UniformAndStorageBuffer8BitAccess => ("uniformAndStorageBuffer8BitAccess", v12.uniform_and_storage_buffer8_bit_access),
            C::StoragePushConstant8 => ("storagePushConstant8", v12.storage_push_constant8),
            C::VariablePointers => ("variablePointers", v11.variable_pointers),
            C::VariablePointersStorageBuffer => ("variablePointersStorageBuffer", v11.variable_pointers_storage_buffer),
            C::PhysicalStorageBufferAddresses => ("bufferDeviceAddress", v12.buffer_device_address),
            C::VulkanMemoryModel => ("vulkanMemoryModel", v12.vulkan_memory_model),
            C::VulkanMemoryModelDeviceScope => ("vulkanMemoryModelDeviceScope", v12.vulkan_memory_model_device_scope),
            C::DotProduct | C::DotProductInputAll | C::DotProductInput4x8Bit | C::DotProductInput4x8BitPacked => ("shaderIntegerDotProduct", v13.shader_integer_dot_product),
            C::CooperativeMatrixKHR => ("cooperativeMatrix", matrices.cooperative_matrix),
            C::GroupNonUniform => ("subgroups", subgroup(S::BASIC)),
            C::GroupNonUniformVote => ("subgroup votes", subgroup(S::VOTE)),
            C::GroupNonUniformArithmetic => ("subgroup arithmetic", subgroup(S::ARITHMETIC)),
            C::GroupNonUniformBallot => ("subgroup ballots", subgroup(S::BALLOT)),
            C::GroupNonUniformShuffle => ("subgroup shuffles", subgroup(S::SHUFFLE)),
            C::GroupNonUniformShuffleRelative => ("relative subgroup shuffles", subgroup(S::SHUFFLE_RELATIVE)),
            C::GroupNonUniformClustered => ("clustered subgroup operations", subgroup(S::CLUSTERED)),
            C::GroupNonUniformQuad => ("subgroup quads", subgroup(S::QUAD)),
            _ => return None,
        };
        Some((name, has == vk::TRUE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(capability: Capability) -> String {
        let device = Abilities {
            name: "Tiny GPU".into(),
            ..Abilities::default()
        };
        let header = [spirv::MAGIC_NUMBER, 0x0001_0000, 0, 1, 0];
        let declaration = [2 << 16 | spirv::Op::Capability as u32, capability as u32];
        let needs = Needs::of(&[&header[..], &declaration].concat()).unwrap();
        let error = device.check(&needs, 0, 0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        error.to_string()
    }

    #[test]
    fn subgroups_are_requested_or_refused() {
        let mut device = Abilities::default();
        device.subgroups.subgroup_size = 8;
        let error = device.subgroups_to_request(None).unwrap_err();
        assert!(error.to_string().contains("its own have 8"));

        device.subgroups.subgroup_size = 64;
        assert_eq!(device.subgroups_to_request(None).unwrap(), None);
        assert_eq!(device.subgroups_to_request(Some(64)).unwrap(), None);
        assert!(device.subgroups_to_request(Some(32)).is_err());

        device.v13.subgroup_size_control = vk::TRUE;
        device.sizes.required_subgroup_size_stages = vk::ShaderStageFlags::COMPUTE;
        (
            device.sizes.min_subgroup_size,
            device.sizes.max_subgroup_size,
        ) = (32, 64);
        assert_eq!(device.subgroups_to_request(Some(32)).unwrap(), Some(32));
    }

    #[test]
    fn a_missing_feature_is_named() {
        assert_eq!(
            refusal(Capability::Float16),
            "Tiny GPU lacks shaderFloat16, which the kernel needs for the SPIR-V capability Float16"
        );
        assert!(
            refusal(Capability::PhysicalStorageBufferAddresses).contains("bufferDeviceAddress")
        );
    }
}
