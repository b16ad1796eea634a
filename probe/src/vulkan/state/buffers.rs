//! Finds a command buffer's state from its handle, and follows the pools that they come from.
//!
//! Vulkan has the program keep each command buffer, and its pool, to one thread at a time. So the
//! state of a command buffer has no lock, and most are found without one too.

use std::cell::UnsafeCell;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

use ash::vk::{self, Handle};
use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use parking_lot::RwLock;

use super::commands::Commands;
use super::device::Device;
use super::recorded::Recorded;
use crate::process::PerProcess;

static TABLE: PerProcess<RwLock<Table>> = PerProcess::new();
static SHORTCUTS: [Shortcut; 4096] = [const {
    Shortcut {
        handle: AtomicU64::new(0),
        buffer: AtomicPtr::new(std::ptr::null_mut()),
    }
}; _];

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

/// Where one command buffer's state is, for as long as that lives. It changes only under the table's
/// lock, and whatever gives a thread the handle comes after that.
struct Shortcut {
    /// 0 if it is free.
    handle: AtomicU64,
    buffer: AtomicPtr<Buffer>,
}

impl Shortcut {
    #[inline]
    fn of(handle: vk::CommandBuffer) -> &'static Self {
        &SHORTCUTS[FixedState::default().hash_one(handle) as usize % SHORTCUTS.len()]
    }

    fn offer(&self, handle: vk::CommandBuffer, buffer: &Arc<Buffer>) {
        if [0, handle.as_raw()].contains(&self.handle.load(Relaxed)) {
            self.buffer.store(Arc::as_ptr(buffer).cast_mut(), Relaxed);
            self.handle.store(handle.as_raw(), Relaxed);
        }
    }

    fn withdraw(&self, handle: vk::CommandBuffer) {
        if self.handle.load(Relaxed) == handle.as_raw() {
            self.handle.store(0, Relaxed);
        }
    }
}

fn table() -> &'static RwLock<Table> {
    TABLE.get_or_init(RwLock::default)
}

pub fn create_pool(id: PoolId, device: Arc<Device>, info: &vk::CommandPoolCreateInfo) {
    let pool = Pool {
        device,
        family: info.queue_family_index,
        is_protected: info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED),
        buffers: HashSet::default(),
    };
    table().write().pools.insert(id, pool);
}

pub fn allocate(id: PoolId, level: vk::CommandBufferLevel, handles: &[vk::CommandBuffer]) {
    let Table { buffers, pools } = &mut *table().write();
    let Some(pool) = pools.get_mut(&id) else {
        return;
    };
    pool.buffers.extend(handles);
    for &handle in handles {
        let buffer = Buffer {
            device: pool.device.clone(),
            commands: Commands::new(handle, level, pool.family, pool.is_protected).into(),
        };
        let buffer = Arc::new(buffer);
        Shortcut::of(handle).offer(handle, &buffer);
        buffers.insert(handle, buffer);
    }
}

pub fn free(id: PoolId, handles: &[vk::CommandBuffer]) {
    let Table { buffers, pools } = &mut *table().write();
    if let Some(pool) = pools.get_mut(&id) {
        for handle in handles {
            pool.buffers.remove(handle);
            Shortcut::of(*handle).withdraw(*handle);
            buffers.remove(handle);
        }
    }
}

pub fn destroy_pool(id: PoolId) {
    let Table { buffers, pools } = &mut *table().write();
    for handle in pools.remove(&id).into_iter().flat_map(|pool| pool.buffers) {
        Shortcut::of(handle).withdraw(handle);
        buffers.remove(&handle);
    }
}

/// Forgets the pools that the program leaves to go with `device`.
pub fn destroy_pools_of(device: vk::Device) {
    let all = Vec::from_iter(table().read().pools.keys().copied());
    let left = all.into_iter().filter(|&(owner, _)| owner == device);
    left.for_each(destroy_pool);
}

/// # Safety
///
/// This is inside the program's `vkResetCommandPool`.
pub unsafe fn reset_pool(id: PoolId) {
    let table = table().read();
    for handle in table.pools.get(&id).iter().flat_map(|pool| &pool.buffers) {
        // SAFETY: that call has the pool's command buffers to itself.
        unsafe { (*table.buffers[handle].commands.get()).reset() };
    }
}

/// # Safety
///
/// The result is used only inside a call that was given `handle`.
#[inline]
unsafe fn find<'a>(handle: vk::CommandBuffer) -> Option<&'a Buffer> {
    #[cold]
    fn look_up(handle: vk::CommandBuffer) -> Option<*const Buffer> {
        table().read().buffers.get(&handle).map(Arc::as_ptr)
    }
    let shortcut = Shortcut::of(handle);
    let buffer = match shortcut.handle.load(Relaxed) == handle.as_raw() {
        true => shortcut.buffer.load(Relaxed).cast_const(),
        false => look_up(handle)?,
    };
    // SAFETY: the table keeps it until the program frees it, which it may not do during this call.
    Some(unsafe { &*buffer })
}

/// # Safety
///
/// The result is used only inside a call for which the program has `handle` to itself.
#[inline]
pub unsafe fn get<'a>(handle: vk::CommandBuffer) -> Option<(&'a Device, &'a mut Commands)> {
    // SAFETY: the call that has the command buffer to itself has its state to itself too.
    unsafe { find(handle).map(|buffer| (&*buffer.device, &mut *buffer.commands.get())) }
}

/// What the command buffer holds, if that is anything of interest.
///
/// # Safety
///
/// This is inside a call that submits or executes it.
pub unsafe fn ended(handle: vk::CommandBuffer) -> Option<Arc<Recorded>> {
    // SAFETY: the command buffer can be neither changed nor freed during that call.
    unsafe { (*find(handle)?.commands.get()).ended() }
}
