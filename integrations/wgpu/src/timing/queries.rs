//! The query sets and buffers that a timer owns, and lends to its encoders.
//!
//! Metal allows a device only 32 query sets, so each is as large as wgpu permits, and encoders
//! borrow it in blocks. The lowest free block goes first, so that an encoder's blocks tend to be
//! neighbours, which one command resolves.

use std::collections::BTreeSet;
use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use kernelscope::Loss;
use parking_lot::Mutex;

use super::wgpu::{self, BufferUsages, ErrorFilter};

/// The queries in a block. wgpu resolves only to offsets that are multiples of their size.
const BLOCK: u32 = wgpu::QUERY_RESOLVE_BUFFER_ALIGNMENT as u32 / wgpu::QUERY_SIZE;
const SET: u32 = wgpu::QUERY_SET_MAX_QUERIES;
const MAX_SETS: usize = 32;
const MAX_SETS_ON_METAL: usize = 8;
const MAX_SPARE_READBACKS: usize = 64;

/// A query set, and the buffer that it resolves to, query for query.
#[derive(Clone, Debug)]
struct Set {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
}

/// A buffer from which the host reads one encoder's timestamps.
#[derive(Debug)]
pub struct Readback {
    pub buffer: wgpu::Buffer,
    /// The first timestamp that it held when it was last read.
    pub last_seen: u64,
}

/// What is not on loan. Queries are numbered on from one set to the next.
#[derive(Debug)]
pub struct Pool {
    sets: Vec<Set>,
    max_sets: usize,
    /// The first query of each free block.
    free: BTreeSet<u32>,
    readbacks: Vec<Readback>,
    /// What each query held when it was last read. Only a timer that resolves late keeps this.
    last_seen: Vec<u64>,
}

impl Pool {
    pub fn new(backend: wgpu::Backend) -> Self {
        Self {
            sets: Vec::new(),
            max_sets: match backend {
                wgpu::Backend::Metal => MAX_SETS_ON_METAL,
                _ => MAX_SETS,
            },
            free: BTreeSet::new(),
            readbacks: Vec::new(),
            last_seen: Vec::new(),
        }
    }

    fn take_block(&mut self, device: &wgpu::Device) -> Result<u32, Loss> {
        if self.free.is_empty() && self.sets.len() < self.max_sets {
            let Some(set) = without_errors(device, || Set::new(device)) else {
                self.max_sets = self.sets.len();
                return Err(Loss::DeviceError);
            };
            let first = self.sets.len() as u32 * SET;
            self.free
                .extend((first..first + SET).step_by(BLOCK as usize));
            self.sets.push(set);
        }
        self.free.pop_first().ok_or(Loss::Capacity)
    }

    fn take_readback(&mut self, device: &wgpu::Device, queries: u32) -> Option<Readback> {
        let size = bytes(queries.max(BLOCK).next_power_of_two());
        if let Some(at) = self.readbacks.iter().rposition(|r| r.buffer.size() == size) {
            return Some(self.readbacks.remove(at));
        }
        let usage = BufferUsages::COPY_DST | BufferUsages::MAP_READ;
        without_errors(device, || Readback {
            buffer: buffer(device, size, usage),
            last_seen: 0,
        })
    }
}

impl Set {
    fn new(device: &wgpu::Device) -> Self {
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        Self {
            queries: device.create_query_set(&wgpu::QuerySetDescriptor {
                label: Some("kernelscope"),
                ty: wgpu::QueryType::Timestamp,
                count: SET,
            }),
            resolved: buffer(device, bytes(SET), usage),
        }
    }
}

/// One query, or two neighbours, that the borrower must write.
pub struct Queries<'a> {
    pub set: &'a wgpu::QuerySet,
    /// The first one's index in the set.
    pub index: u32,
    /// How many queries the lease gave before these, which is their place in its readback.
    pub number: u32,
}

/// One encoder's queries. They go back to the pool when this drops.
#[derive(Debug)]
pub struct Lease {
    pool: Arc<Mutex<Pool>>,
    /// The queries in use. Each run starts where a block does.
    runs: Vec<(Set, Range<u32>)>,
    count: u32,
}

impl Lease {
    pub fn new(pool: Arc<Mutex<Pool>>) -> Self {
        Self {
            pool,
            runs: Vec::new(),
            count: 0,
        }
    }

    /// Moves the queries to a new lease, and leaves this one empty.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.pool.clone()))
    }

    /// Gives one query, or two that are neighbours.
    pub fn take_queries(&mut self, count: u32, device: &wgpu::Device) -> Result<Queries<'_>, Loss> {
        let end = self.runs.last().map(|(_, run)| run.end);
        if end.is_none_or(|end| end + count > end.next_multiple_of(BLOCK)) {
            let mut pool = self.pool.lock();
            let first = pool.take_block(device)?;
            let follows_on = end.is_some_and(|end| end.next_multiple_of(BLOCK) == first);
            if !follows_on || first.is_multiple_of(SET) {
                let set = pool.sets[(first / SET) as usize].clone();
                self.runs.push((set, first..first));
            }
        }
        let (set, run) = self.runs.last_mut().expect("a block was just added");
        let queries = Queries {
            set: &set.queries,
            index: run.end % SET,
            number: self.count,
        };
        run.end += count;
        self.count += count;
        Ok(queries)
    }

    /// A buffer with room for the timestamps, if there are any.
    pub fn take_readback(&self, device: &wgpu::Device) -> Option<Readback> {
        (self.count > 0).then(|| self.pool.lock().take_readback(device, self.count))?
    }

    /// Records the commands that copy the timestamps to `readback`, in the order of their numbers.
    pub fn resolve(&self, readback: &Readback, encoder: &mut wgpu::CommandEncoder) {
        let mut offset = 0;
        for (set, run) in &self.runs {
            let (first, count) = (run.start % SET, run.end - run.start);
            let (at, size) = (bytes(first), bytes(count));
            encoder.resolve_query_set(&set.queries, first..first + count, &set.resolved, at);
            encoder.copy_buffer_to_buffer(&set.resolved, at, &readback.buffer, offset, size);
            offset += size;
        }
    }

    /// Notes the timestamp that each query now holds, and says whether all are as last noted.
    pub fn remember(&self, tick: impl Fn(u32) -> u64) -> bool {
        let pool = &mut *self.pool.lock();
        pool.last_seen.resize(pool.sets.len() * SET as usize, 0);
        let queries = self.runs.iter().flat_map(|(_, run)| run.clone());
        queries.zip(0..).fold(true, |is_same, (query, number)| {
            let earlier = std::mem::replace(&mut pool.last_seen[query as usize], tick(number));
            is_same && earlier == tick(number)
        })
    }

    /// Ends the lease, and keeps its unmapped buffer for another.
    pub fn give_back(self, readback: Readback) {
        let readbacks = &mut self.pool.lock().readbacks;
        if readbacks.len() == MAX_SPARE_READBACKS {
            readbacks.remove(0);
        }
        readbacks.push(readback);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        for (_, run) in self.runs.drain(..) {
            self.pool.lock().free.extend(run.step_by(BLOCK as usize));
        }
    }
}

fn bytes(queries: u32) -> u64 {
    u64::from(queries * wgpu::QUERY_SIZE)
}

fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("kernelscope"),
        size,
        usage,
        mapped_at_creation: false,
    })
}

/// Gives `None` if `create` fails, and keeps that from the program's own error handler, which by
/// default panics.
pub fn without_errors<T>(device: &wgpu::Device, create: impl FnOnce() -> T) -> Option<T> {
    let filters = [
        ErrorFilter::OutOfMemory,
        ErrorFilter::Internal,
        ErrorFilter::Validation,
    ];
    let scopes = filters.map(|filter| device.push_error_scope(filter));
    let mut created = Some(create());
    for scope in scopes.into_iter().rev() {
        let error = pin!(scope.pop()).poll(&mut Context::from_waker(Waker::noop()));
        created = created.filter(|_| !matches!(error, Poll::Ready(Some(_))));
    }
    created
}
