//! The arguments of one dispatch, and its commands.

use ash::vk;

use super::buffer::Buffer;
use super::commands::Commands;
use super::device::Device;
use super::function::{Function, ROOT_WORDS};
use super::handles::failed;
use crate::Zone;
use crate::device::vulkan::Recording;
use crate::run::{Error, gpu};

impl Device {
    /// Records the dispatches in one command buffer, and submits it `repeat` times, waiting for each.
    ///
    /// Each dispatch sees what earlier ones wrote. Calls are numbered from 0 as command buffers, and
    /// a dispatch's position is its command index.
    ///
    /// # Errors
    ///
    /// If a dispatch does not match its function or the device's limits, or if the device fails.
    ///
    /// # Safety
    ///
    /// Each kernel must stay within its bindings, given its constants and workgroup count.
    pub unsafe fn run(&self, dispatches: &[Dispatch], repeat: u64) -> Result<(), Error> {
        // SAFETY: the caller says that each kernel stays within its bindings.
        unsafe { self.run_with(dispatches, repeat, || ()) }
    }

    /// As [`run`](Self::run), but calls `after_round` after each repetition, as for ending a frame.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run).
    #[doc(hidden)]
    pub unsafe fn run_with(
        &self,
        dispatches: &[Dispatch],
        repeat: u64,
        mut after_round: impl FnMut(),
    ) -> Result<(), Error> {
        let bound = dispatches.iter().map(|dispatch| dispatch.bind(self));
        let bound = bound.collect::<Result<Vec<_>, _>>()?;
        let commands = Commands::begin(&self.gpu)?;
        let mut recording = self.timer.begin(commands.buffer, Commands::USAGE);
        for dispatch in &bound {
            commands.barrier();
            // SAFETY: the command buffer is recording, and is submitted only below.
            unsafe { dispatch.record(commands.buffer, &mut recording) };
        }
        commands.end()?;
        for _ in 0..repeat {
            // SAFETY: the previous submission has finished, `bound` outlives this one, and the
            // caller vouches for the kernels.
            unsafe {
                recording.submit(|| commands.submit())?;
                commands.wait()?;
                recording.completed();
            }
            after_round();
        }
        Ok(())
    }
}

/// One dispatch for [`Device::run`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Dispatch<'a> {
    function: &'a Function<'a>,
    workgroups: [u32; 3],
    constants: &'a [u32],
    bindings: &'a [&'a Buffer<'a>],
    zone: Zone<'static>,
}

impl<'a> Dispatch<'a> {
    /// That many workgroups in x, y and z, with no constants and no bindings.
    pub fn new(function: &'a Function<'a>, workgroups: [u32; 3]) -> Self {
        Self {
            function,
            workgroups,
            constants: &[],
            bindings: &[],
            zone: function.kernel.zone().workgroups(workgroups),
        }
    }

    /// Sets the constants.
    pub fn constants(self, constants: &'a [u32]) -> Self {
        Self { constants, ..self }
    }

    /// Sets the bindings.
    pub fn bindings(self, bindings: &'a [&'a Buffer<'a>]) -> Self {
        Self { bindings, ..self }
    }

    /// Says how many floating-point operations it does, for the statistics.
    pub fn flops(self, flops: u64) -> Self {
        let zone = self.zone.flops(flops);
        Self { zone, ..self }
    }

    /// Says how many bytes it reads and writes, for the statistics.
    pub fn bytes(self, bytes: u64) -> Self {
        let zone = self.zone.bytes(bytes);
        Self { zone, ..self }
    }

    /// Checks the dispatch, and makes its descriptor set or its table of addresses.
    fn bind(&self, device: &Device) -> Result<Bound<'a>, Error> {
        let owners = self.bindings.iter().map(|buffer| buffer.device);
        gpu::check_owners(device, owners.chain([self.function.device]))?;
        (self.function.signature).check(self.bindings.len(), self.constants.len())?;
        let limits = &device.gpu.abilities.limits;
        gpu::check_workgroups(self.workgroups, limits.max_compute_work_group_count)?;

        let mut bound = Bound {
            dispatch: *self,
            push: Vec::new(),
            table: None,
            pool: vk::DescriptorPool::null(),
            set: None,
        };
        if self.function.uses_addresses {
            bound.push_root()?;
        } else if !self.bindings.is_empty() {
            bound.write_set()?;
        }
        (bound.push).extend(self.constants.iter().flat_map(|word| word.to_ne_bytes()));
        Ok(bound)
    }
}

/// A checked dispatch, with the objects that its commands use.
struct Bound<'a> {
    dispatch: Dispatch<'a>,
    push: Vec<u8>,
    table: Option<Buffer<'a>>,
    pool: vk::DescriptorPool,
    set: Option<vk::DescriptorSet>,
}

impl Bound<'_> {
    /// The root holds the address of a table of the bindings' addresses. The rest of it is zero.
    fn push_root(&mut self) -> Result<(), Error> {
        // SAFETY: such a function loads only on a device with buffer addresses.
        let address = |buffer: &Buffer| unsafe { buffer.address() }.to_ne_bytes();
        let bindings = self.dispatch.bindings.iter();
        let table: Vec<_> = bindings.flat_map(|buffer| address(buffer)).collect();
        if !table.is_empty() {
            let table = self.dispatch.function.device.buffer(&table)?;
            self.push.extend(address(self.table.insert(table)));
        }
        self.push.resize(4 * ROOT_WORDS, 0);
        Ok(())
    }

    fn write_set(&mut self) -> Result<(), Error> {
        const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
        let Dispatch {
            function, bindings, ..
        } = self.dispatch;
        let (raw, abilities) = (&function.device.gpu.raw, &function.device.gpu.abilities);
        let limit = abilities.limits.max_storage_buffer_range as usize & !3;
        if let Some(index) = bindings.iter().position(|buffer| buffer.bytes > limit) {
            return Err(abilities.lacks(format_args!(
                "room for binding {index}: a storage buffer holds at most {limit} bytes"
            )));
        }
        let failed = failed("cannot make a descriptor set");
        let sizes = [vk::DescriptorPoolSize::default()
            .ty(STORAGE)
            .descriptor_count(bindings.len() as u32)];
        let layouts = [function.set_layout];
        // SAFETY: the pool has room for the one set, whose layout has a descriptor for each binding.
        unsafe {
            let info = vk::DescriptorPoolCreateInfo::default()
                .max_sets(1)
                .pool_sizes(&sizes);
            self.pool = raw.create_descriptor_pool(&info, None).map_err(failed)?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.pool)
                .set_layouts(&layouts);
            let set = raw.allocate_descriptor_sets(&info).map_err(failed)?[0];
            for (index, buffer) in (0..).zip(bindings) {
                let whole = [vk::DescriptorBufferInfo::default()
                    .buffer(buffer.handle)
                    .range(vk::WHOLE_SIZE)];
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(index)
                    .descriptor_type(STORAGE)
                    .buffer_info(&whole);
                raw.update_descriptor_sets(&[write], &[]);
            }
            self.set = Some(set);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `commands` is the device's, is recording, and is what `recording` follows.
    unsafe fn record(&self, commands: vk::CommandBuffer, recording: &mut Recording) {
        const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
        let Dispatch {
            function,
            workgroups: [x, y, z],
            zone,
            ..
        } = self.dispatch;
        let raw = &function.device.gpu.raw;
        // SAFETY: the set and the push constants match the layout, and the counts are in range.
        unsafe {
            raw.cmd_bind_pipeline(commands, COMPUTE, function.handle);
            if let Some(set) = self.set {
                raw.cmd_bind_descriptor_sets(commands, COMPUTE, function.layout, 0, &[set], &[]);
            }
            if !self.push.is_empty() {
                let stage = vk::ShaderStageFlags::COMPUTE;
                raw.cmd_push_constants(commands, function.layout, stage, 0, &self.push);
            }
            recording.dispatch(zone, || raw.cmd_dispatch(commands, x, y, z));
        }
    }
}

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        let raw = &self.dispatch.function.device.gpu.raw;
        // SAFETY: the pool is ours or null, and `run` has waited for the device.
        unsafe { raw.destroy_descriptor_pool(self.pool, None) }
    }
}
