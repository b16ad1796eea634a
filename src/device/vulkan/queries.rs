//! Query pools, handed out in blocks, and the commands that use them.

use ash::vk;

use super::mirror::{Answer, FORMAT, Mirror};
use crate::Loss;

/// Dispatches in a block.
pub(super) const BLOCK: u32 = 16;
/// Blocks in a pool.
const POOL: u32 = 64;

/// Both ends wait for earlier commands. A start at the top of the pipe would include their time.
const STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;

/// What the device wrote for one dispatch.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub ticks: [u64; 2],
    pub invocations: Option<u64>,
}

/// Those of a block. One that the device has not written is `None`.
pub(super) type Samples = [Option<Sample>; BLOCK as usize];

#[derive(Clone, Copy)]
struct Pool {
    handle: vk::QueryPool,
    mirror: Option<Mirror>,
}

/// The queries of [`BLOCK`] dispatches: two timestamps each, and perhaps a count of invocations.
///
/// Every method needs the device that made the block, before its pools are destroyed. Those that take
/// a command buffer need it to be recording, outside a render pass.
#[derive(Clone, Copy)]
pub(super) struct Block {
    timestamps: Pool,
    statistics: Option<Pool>,
    first: u32,
}

impl Block {
    /// Records the start of the dispatch at `index`. The first one resets the block.
    #[inline]
    pub unsafe fn start(&self, device: &ash::Device, commands: vk::CommandBuffer, index: u32) {
        let query = self.first + index;
        // SAFETY: the queries are in range, and are reset before use in each execution.
        unsafe {
            if index == 0 {
                device.cmd_reset_query_pool(commands, self.timestamps.handle, 2 * query, 2 * BLOCK);
                if let Some(pool) = self.statistics {
                    device.cmd_reset_query_pool(commands, pool.handle, query, BLOCK);
                }
            }
            device.cmd_write_timestamp(commands, STAGE, self.timestamps.handle, 2 * query);
            if let Some(pool) = self.statistics {
                device.cmd_begin_query(
                    commands,
                    pool.handle,
                    query,
                    vk::QueryControlFlags::empty(),
                );
            }
        }
    }

    /// Records the end of the dispatch that was started at `index`.
    #[inline]
    pub unsafe fn end(&self, device: &ash::Device, commands: vk::CommandBuffer, index: u32) {
        let query = self.first + index;
        // SAFETY: `start` reset these queries and began the count.
        unsafe {
            if let Some(pool) = self.statistics {
                device.cmd_end_query(commands, pool.handle, query);
            }
            device.cmd_write_timestamp(commands, STAGE, self.timestamps.handle, 2 * query + 1);
        }
    }

    /// Whether the queries of `next` come right after these, in the same pools.
    pub fn is_followed_by(&self, next: &Self) -> bool {
        self.timestamps.handle == next.timestamps.handle && self.first + BLOCK == next.first
    }

    /// Records the copying of `count` dispatches to the pools' mirrors, from this block and those that
    /// follow it.
    pub unsafe fn copy(&self, device: &ash::Device, commands: vk::CommandBuffer, count: u32) {
        for (pool, each) in [(Some(self.timestamps), 2), (self.statistics, 1)] {
            if let Some((pool, mirror)) = pool.and_then(|pool| Some((pool.handle, pool.mirror?))) {
                // SAFETY: the queries are in range, and were written earlier in this command buffer.
                unsafe { mirror.copy(device, commands, pool, each * self.first, each * count) };
            }
        }
    }

    /// Reads the first `count` dispatches, whose command buffer has finished.
    pub unsafe fn read(
        &self,
        device: &ash::Device,
        count: usize,
        was_copied: bool,
    ) -> Result<Samples, vk::Result> {
        // SAFETY: the queries are in range, and each has room for its answer.
        let read = |pool: Pool, first, into: &mut [Answer]| unsafe {
            if let Some(mirror) = pool.mirror.filter(|_| was_copied) {
                mirror.read(first, into);
                return Ok(());
            }
            match device.get_query_pool_results(pool.handle, first, into, FORMAT) {
                Err(vk::Result::NOT_READY) => Ok(()),
                other => other,
            }
        };
        let mut times = [[0; 2]; 2 * BLOCK as usize];
        let mut counts = [[0; 2]; BLOCK as usize];
        read(self.timestamps, 2 * self.first, &mut times[..2 * count])?;
        if let Some(pool) = self.statistics {
            read(pool, self.first, &mut counts[..count])?;
        }
        let value = |[value, available]: Answer| (available != 0).then_some(value);
        Ok(std::array::from_fn(|index| {
            Some(Sample {
                ticks: [value(times[2 * index])?, value(times[2 * index + 1])?],
                invocations: value(counts[index]),
            })
        }))
    }
}

/// The pools of one timer. They grow on demand, up to a limit.
pub(super) struct Queries {
    has_timestamps: bool,
    invocations: bool,
    /// How many more blocks may be made.
    allowance: u32,
    /// The memory types for mirrors, or 0 if the pools have none.
    mirror_types: u32,
    pools: Vec<Pool>,
    pub free: Vec<Block>,
}

impl Queries {
    pub fn new(
        has_timestamps: bool,
        invocations: bool,
        max_dispatches: u32,
        mirror_types: u32,
    ) -> Self {
        Self {
            has_timestamps,
            invocations,
            allowance: max_dispatches.div_ceil(BLOCK),
            mirror_types,
            pools: Vec::new(),
            free: Vec::new(),
        }
    }

    pub fn has_mirrors(&self) -> bool {
        self.mirror_types != 0
    }

    /// # Safety
    ///
    /// `device` is alive, and the same at each call.
    pub unsafe fn take(&mut self, device: &ash::Device) -> Result<Block, Loss> {
        if !self.has_timestamps {
            return Err(Loss::NoTimestamps);
        }
        if self.free.is_empty() && self.allowance > 0 {
            // SAFETY: the caller's promise is the same.
            unsafe { self.grow(device) }.map_err(|_| Loss::DeviceError)?;
        }
        self.free.pop().ok_or(Loss::Capacity)
    }

    #[cold]
    unsafe fn grow(&mut self, device: &ash::Device) -> Result<(), vk::Result> {
        let blocks = self.allowance.min(POOL);
        // A failure uses up the allowance too, so that a device out of memory is not asked for ever.
        self.allowance -= blocks;
        let invocations = self.invocations;
        // SAFETY: the device is alive, and has pipeline statistics enabled if they are asked for.
        let mut create = |info: vk::QueryPoolCreateInfo| unsafe {
            let handle = device.create_query_pool(&info, None)?;
            let mirror = || Mirror::new(device, self.mirror_types, info.query_count);
            let mirror = (self.has_mirrors().then(mirror).transpose())
                .inspect_err(|_| device.destroy_query_pool(handle, None))?;
            self.pools.push(Pool { handle, mirror });
            Ok(Pool { handle, mirror })
        };
        let timestamps = create(
            vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(2 * BLOCK * blocks),
        )?;
        let statistics = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::PIPELINE_STATISTICS)
            .pipeline_statistics(vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS)
            .query_count(BLOCK * blocks);
        let statistics = invocations.then(|| create(statistics)).transpose()?;
        self.free.extend((0..blocks).rev().map(|block| Block {
            timestamps,
            statistics,
            first: block * BLOCK,
        }));
        Ok(())
    }

    /// # Safety
    ///
    /// No block is in use, or will be.
    pub unsafe fn destroy(&mut self, device: &ash::Device) {
        self.allowance = 0;
        self.free.clear();
        for pool in self.pools.drain(..) {
            // SAFETY: the pool is ours, and nothing uses it.
            unsafe {
                device.destroy_query_pool(pool.handle, None);
                pool.mirror.inspect(|mirror| mirror.destroy(device));
            }
        }
    }
}
