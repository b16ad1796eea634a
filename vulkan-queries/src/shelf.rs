//! The queries of one kind, which are lent to command buffers in blocks.

use ash::vk;

use crate::untimed::Untimed;

/// The queries in a block.
pub const BLOCK: u32 = 32;
/// The blocks in a query pool.
const POOL: u32 = 64;
/// How many blocks a command buffer is expected to need, until one has shown what it needs.
const FIRST_GUESS: u32 = 32;

/// A shelf that is tidied grows to this many pools, before it lends a block that has not been reset.
const TIDY_POOLS: usize = 8;

/// Queries that follow each other in one pool.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub pool: vk::QueryPool,
    pub first: u32,
    pub count: u32,
}

/// The first of a block's queries.
#[derive(Clone, Copy, Debug)]
struct Block {
    pool: vk::QueryPool,
    first: u32,
}

/// The blocks that one command buffer holds.
#[derive(Debug, Default)]
pub struct Loan {
    blocks: Vec<Block>,
    /// The blocks that count against the shelf's limit. The rest are spares, which have been reset
    /// ahead of need.
    in_use: u32,
    /// The queries that have been written.
    pub written: u32,
    /// Whether any block still had an earlier loan's results when it was lent.
    pub has_stale: bool,
}

impl Loan {
    /// How many more queries can be written without another block.
    pub fn room(&self) -> u32 {
        self.in_use * BLOCK - self.written
    }

    /// The pool and the index of the query at `position`.
    pub fn query(&self, position: u32) -> (vk::QueryPool, u32) {
        let block = self.blocks[(position / BLOCK) as usize];
        (block.pool, block.first + position % BLOCK)
    }

    /// The queries that have been written, in order.
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        runs(&self.blocks, self.written)
    }
}

/// The first `queries` of `blocks`, in as few runs as can be.
fn runs(blocks: &[Block], mut queries: u32) -> impl Iterator<Item = Run> {
    let neighbours = blocks.chunk_by(|a, b| a.pool == b.pool && a.first + BLOCK == b.first);
    neighbours.map_while(move |run| {
        let (Block { pool, first }, count) = (run[0], queries.min(run.len() as u32 * BLOCK));
        queries -= count;
        (count > 0).then_some(Run { pool, first, count })
    })
}

/// Query pools of one kind. They grow on demand, and are reused.
#[derive(Debug)]
pub struct Shelf {
    kind: vk::QueryPoolCreateInfo<'static>,
    pools: Vec<vk::QueryPool>,
    /// The blocks that have come back, and those that have been reset since.
    free: Vec<Block>,
    fresh: Vec<Block>,
    is_tidied: bool,
    /// The most blocks that may be in use, and also the most that may be spares.
    limit: u32,
    in_use: u32,
    spares: u32,
    /// How many more blocks may be made.
    allowance: u32,
    /// About the most blocks that a recent command buffer has used.
    expected: Option<u32>,
}

impl Shelf {
    pub fn new(kind: vk::QueryPoolCreateInfo<'static>, limit: u32) -> Self {
        Self {
            kind,
            pools: Vec::new(),
            free: Vec::new(),
            fresh: Vec::new(),
            is_tidied: false,
            limit,
            in_use: 0,
            spares: 0,
            allowance: limit.saturating_mul(2),
            expected: None,
        }
    }

    /// Lets `loan` use one more block.
    ///
    /// With `reset`, the command buffer resets its own queries. It then gets spares too, so that one
    /// reset at its start is likely to cover them all.
    ///
    /// # Safety
    ///
    /// `device` is alive, and the same at each call.
    pub unsafe fn extend(
        &mut self,
        device: &ash::Device,
        loan: &mut Loan,
        reset: Option<impl FnMut(Run)>,
    ) -> Result<(), Untimed> {
        if self.in_use >= self.limit {
            return Err(Untimed::Capacity);
        }
        let held = loan.blocks.len();
        if loan.in_use as usize == held {
            let wanted = self.expected.unwrap_or(FIRST_GUESS).max(loan.in_use);
            let spares = reset.as_ref().map_or(0, |_| wanted.saturating_sub(1));
            for _ in 0..=spares.min(self.limit - self.spares) {
                // SAFETY: the device is alive.
                match unsafe { self.take(device) } {
                    Ok((block, is_stale)) => {
                        loan.blocks.push(block);
                        loan.has_stale |= is_stale;
                    }
                    Err(cause) if loan.blocks.len() == held => return Err(cause),
                    Err(_) => break,
                }
                self.spares += 1;
            }
            if let Some(reset) = reset {
                runs(&loan.blocks[held..], u32::MAX).for_each(reset);
            }
        }
        (self.spares, self.in_use, loan.in_use) =
            (self.spares - 1, self.in_use + 1, loan.in_use + 1);
        Ok(())
    }

    /// Notes how many blocks a whole command buffer needed. One very long buffer is slowly forgotten.
    pub fn learn_from(&mut self, loan: &Loan) {
        if loan.in_use > 0 {
            let before = self.expected.unwrap_or(0);
            self.expected = Some(loan.in_use.max(before - before / 32));
        }
    }

    pub fn take_back(&mut self, loan: &mut Loan) {
        self.learn_from(loan);
        self.in_use -= loan.in_use;
        self.spares -= loan.blocks.len() as u32 - loan.in_use;
        // Blocks are taken from the end, and so come in the same order again.
        self.free.extend(loan.blocks.drain(..).rev());
        (loan.in_use, loan.written, loan.has_stale) = (0, 0, false);
    }

    /// Resets the blocks that have come back.
    ///
    /// # Safety
    ///
    /// `device` has `hostQueryReset`, and is alive unless the shelf has been destroyed.
    pub unsafe fn tidy(&mut self, device: &ash::Device) {
        self.is_tidied = true;
        self.free.reverse();
        for Run { pool, first, count } in runs(&self.free, u32::MAX) {
            // SAFETY: no command buffer holds these queries.
            unsafe { device.reset_query_pool(pool, first, count) };
        }
        self.fresh.extend(self.free.drain(..).rev());
    }

    /// A block, and whether it has yet to be reset.
    ///
    /// # Safety
    ///
    /// `device` is alive, and has the feature that this kind of query needs.
    unsafe fn take(&mut self, device: &ash::Device) -> Result<(Block, bool), Untimed> {
        let wants_pool = self.free.is_empty() || (self.is_tidied && self.pools.len() < TIDY_POOLS);
        if self.fresh.is_empty() && wants_pool && self.allowance > 0 {
            let blocks = self.allowance.min(POOL);
            // A failure uses up the allowance too, so that a device out of memory is not asked for ever.
            self.allowance -= blocks;
            let info = self.kind.query_count(blocks * BLOCK);
            // SAFETY: the device is alive and has the feature.
            let pool = unsafe { device.create_query_pool(&info, None) };
            let pool = pool.map_err(|_| Untimed::DeviceError)?;
            self.pools.push(pool);
            let new = (0..blocks).rev().map(|at| Block {
                pool,
                first: at * BLOCK,
            });
            match self.is_tidied {
                true => {
                    // SAFETY: only a shelf whose device has `hostQueryReset` is tidied.
                    unsafe { device.reset_query_pool(pool, 0, blocks * BLOCK) };
                    self.fresh.extend(new);
                }
                false => self.free.extend(new),
            }
        }
        let fresh = self.fresh.pop().map(|block| (block, false));
        (fresh.or_else(|| Some((self.free.pop()?, true)))).ok_or(Untimed::Capacity)
    }

    /// # Safety
    ///
    /// No query is in use on the device, or will be.
    pub unsafe fn destroy(&mut self, device: &ash::Device) {
        self.limit = 0;
        self.free.clear();
        for pool in self.pools.drain(..) {
            // SAFETY: the pool is ours, and nothing uses it.
            unsafe { device.destroy_query_pool(pool, None) };
        }
    }
}
