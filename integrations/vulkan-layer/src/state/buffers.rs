//! Finds a command buffer's state from its handle, and follows the pools that they come from.
//!
//! Vulkan has the program keep each command buffer, and its pool, to one thread at a time. So the
//! state of a command buffer has no lock, and a thread remembers where it found the last one.

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use ash::vk;
use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;

use super::commands::Commands;
use super::device::Device;
use super::recorded::Recorded;

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);
/// Counts the times that command buffers were freed, after which a handle may mean another one.
static GENERATION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static LAST: Cell<Option<(vk::CommandBuffer, u64, NonNull<Buffer>)>> = const { Cell::new(None) };
}

/// A pool's handle is unique only within its device.
pub type PoolId = (vk::Device, vk::CommandPool);

#[derive(Default)]
struct Table {
    buffers: HashMap<vk::CommandBuffer, Arc<Buffer>>,
    pools: HashMap<PoolId, Pool>,
}

struct Pool {
    device: Arc<Device>,
    family: u32,
    is_protected: bool,
    buffers: HashSet<vk::CommandBuffer>,
}

struct Buffer {
    device: Arc<Device>,
    commands: UnsafeCell<Commands>,
}

// SAFETY: `commands` is changed only inside a call for which the program has it to itself.
unsafe impl Sync for Buffer {}

pub fn create_pool(id: PoolId, device: Arc<Device>, info: &vk::CommandPoolCreateInfo) {
    let pool = Pool {
        device,
        family: info.queue_family_index,
        is_protected: info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED),
        buffers: HashSet::default(),
    };
    TABLE.write().pools.insert(id, pool);
}

pub fn allocate(id: PoolId, level: vk::CommandBufferLevel, handles: &[vk::CommandBuffer]) {
    let Table { buffers, pools } = &mut *TABLE.write();
    let Some(pool) = pools.get_mut(&id) else {
        return;
    };
    pool.buffers.extend(handles);
    for &handle in handles {
        let buffer = Buffer {
            device: pool.device.clone(),
            commands: Commands::new(handle, level, pool.family, pool.is_protected).into(),
        };
        buffers.insert(handle, Arc::new(buffer));
    }
}

pub fn free(id: PoolId, handles: &[vk::CommandBuffer]) {
    let Table { buffers, pools } = &mut *TABLE.write();
    GENERATION.fetch_add(1, Relaxed);
    if let Some(pool) = pools.get_mut(&id) {
        for handle in handles {
            pool.buffers.remove(handle);
            buffers.remove(handle);
        }
    }
}

pub fn destroy_pool(id: PoolId) {
    let Table { buffers, pools } = &mut *TABLE.write();
    GENERATION.fetch_add(1, Relaxed);
    for handle in pools.remove(&id).into_iter().flat_map(|pool| pool.buffers) {
        buffers.remove(&handle);
    }
}

/// Forgets the pools that the program leaves to go with `device`.
pub fn destroy_pools_of(device: vk::Device) {
    let all = Vec::from_iter(TABLE.read().pools.keys().copied());
    let left = all.into_iter().filter(|&(owner, _)| owner == device);
    left.for_each(destroy_pool);
}

/// # Safety
///
/// This is inside the program's `vkResetCommandPool`.
pub unsafe fn reset_pool(id: PoolId) {
    let table = TABLE.read();
    for handle in table.pools.get(&id).iter().flat_map(|pool| &pool.buffers) {
        // SAFETY: that call has the pool's command buffers to itself.
        unsafe { (*table.buffers[handle].commands.get()).reset() };
    }
}

/// # Safety
///
/// The result is used only inside a call for which the program has `handle` to itself.
#[inline]
pub unsafe fn get<'a>(handle: vk::CommandBuffer) -> Option<(&'a Device, &'a mut Commands)> {
    // Whatever gave this thread a reused handle came after the increment that freed it.
    let generation = GENERATION.load(Relaxed);
    let buffer = match LAST.get() {
        Some((last, then, buffer)) if last == handle && then == generation => buffer,
        _ => {
            let buffer = NonNull::from(&**TABLE.read().buffers.get(&handle)?);
            LAST.set(Some((handle, generation, buffer)));
            buffer
        }
    };
    // SAFETY: the table keeps it until the program frees it, which it may not do during this call.
    unsafe {
        let buffer = buffer.as_ref();
        Some((&buffer.device, &mut *buffer.commands.get()))
    }
}

/// Those of `handles` that hold anything of interest.
///
/// # Safety
///
/// This is inside a call that submits or executes them, during which they cannot change.
pub unsafe fn ended(handles: impl Iterator<Item = vk::CommandBuffer>) -> Vec<Arc<Recorded>> {
    let table = TABLE.read();
    let buffers = handles.filter_map(|handle| table.buffers.get(&handle));
    // SAFETY: the caller's promise is the same.
    let ended = buffers.filter_map(|buffer| unsafe { (*buffer.commands.get()).ended() });
    ended.collect()
}
