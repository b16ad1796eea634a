//! State that stays usable in a forked child.
//!
//! A child has a copy of every lock, but none of the threads that held them. So state is either made
//! afresh in the child ([`PerProcess`]), or is never locked at the moment of a fork ([`Inherited`]).

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Once, PoisonError, RwLockWriteGuard};

use once_cell::sync::OnceCell;
use parking_lot::RwLock;

use super::unix::{on_fork, prepare_for_children};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Shared by the threads that use [`Inherited`] state, and taken alone for a fork. It is not
/// `parking_lot`'s, which in the child could be handed to a waiting thread that is not there.
static GATE: std::sync::RwLock<()> = std::sync::RwLock::new(());

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static FORKING: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, ()>>>> = const { Cell::new(None) };
}

/// How many forks lie between this process and the one that first set up a profiler.
#[inline]
pub(crate) fn generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

fn watch_forks() {
    extern "C" fn before() {
        // A signal handler may fork on a thread that is inside already.
        if !IS_INSIDE.get() {
            let alone = GATE.write().unwrap_or_else(PoisonError::into_inner);
            FORKING.set(Some(ManuallyDrop::new(alone)));
        }
    }
    extern "C" fn in_parent() {
        drop(FORKING.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
        in_parent();
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| on_fork(Some(before), Some(in_parent), Some(in_child)));
}

/// A lock whose content a child takes over, such as the kernels. A fork waits until it is free.
#[derive(Default)]
pub(crate) struct Inherited<T>(RwLock<T>);

impl<T> Inherited<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(RwLock::new(value))
    }

    pub(crate) fn read<R>(&self, read: impl FnOnce(&T) -> R) -> R {
        between_forks(|| read(&self.0.read()))
    }

    pub(crate) fn write<R>(&self, write: impl FnOnce(&mut T) -> R) -> R {
        between_forks(|| write(&mut self.0.write()))
    }
}

fn between_forks<R>(run: impl FnOnce() -> R) -> R {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_INSIDE.set(false);
        }
    }
    if IS_INSIDE.replace(true) {
        return run();
    }
    let _inside = (Leave, GATE.read());
    run()
}

/// A value that each process makes for itself, such as the counts. The parent's is never dropped in
/// a child, since that would close or flush what the parent still uses.
pub(crate) struct PerProcess<T: 'static>(AtomicPtr<(u32, OnceCell<T>)>);

impl<T: Send + Sync> PerProcess<T> {
    pub(crate) fn new() -> Self {
        watch_forks();
        prepare_for_children();
        Self(AtomicPtr::new(Self::empty()))
    }

    fn empty() -> *mut (u32, OnceCell<T>) {
        Box::into_raw(Box::new((generation(), OnceCell::new())))
    }

    #[inline]
    fn cell(&self) -> &'static OnceCell<T> {
        loop {
            let current = self.0.load(Ordering::Acquire);
            // SAFETY: the pointer is always that of a box that is never freed.
            let (made_in, cell) = unsafe { &*current };
            if *made_in == generation() {
                return cell;
            }
            std::hint::cold_path();
            let (success, failure) = (Ordering::Release, Ordering::Relaxed);
            let _ = (self.0).compare_exchange(current, Self::empty(), success, failure);
        }
    }

    /// This process's value, if it has made one.
    pub(crate) fn get(&self) -> Option<&'static T> {
        self.cell().get()
    }

    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.cell().get_or_init(make)
    }
}
