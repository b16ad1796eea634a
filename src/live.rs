//! The off switch.
//!
//! Without `measure`, neither the engine nor the crates that it needs are built. The public handles
//! are the same either way: they declare their state with [`state!`] and use it inside [`live!`], so
//! that with the feature off they are zero-sized and their methods are empty.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

/// Whether the `measure` or the `profile` feature is on. With neither, every call in this crate that
/// would record something does nothing.
pub const ENABLED: bool = cfg!(feature = "measure");

/// The first expression with `measure`. Without it the second, or else the default value.
#[cfg(feature = "measure")]
macro_rules! live {
    ($on:expr $(, $off:expr)? $(,)?) => {
        $on
    };
}

#[cfg(not(feature = "measure"))]
macro_rules! live {
    ($on:expr $(,)?) => {
        Default::default()
    };
    ($on:expr, $off:expr $(,)?) => {
        $off
    };
}

/// This type with `measure`, and one of no size without it.
#[cfg(feature = "measure")]
macro_rules! state {
    ($type:ty) => {
        $type
    };
}

#[cfg(not(feature = "measure"))]
macro_rules! state {
    ($type:ty) => {
        std::marker::PhantomData<()>
    };
}

/// A panic in a launch ends its zone, and leaves the profiler as sound as before.
macro_rules! unwind_safe {
    ($($type:ty),*) => {$(
        impl std::panic::UnwindSafe for $type {}
        impl std::panic::RefUnwindSafe for $type {}
    )*};
}

pub(crate) use {live, state, unwind_safe};

/// State that exists only with `measure`, for the timers. They are built on the public handles, so
/// their code compiles either way, and is optimised away because every access gives `None`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Live<T>(Held<T>);

#[cfg(feature = "measure")]
type Held<T> = T;
#[cfg(not(feature = "measure"))]
type Held<T> = std::marker::PhantomData<T>;

impl<T> std::panic::UnwindSafe for Live<T> {}
impl<T> std::panic::RefUnwindSafe for Live<T> {}

// Each timer uses only some of these.
#[allow(dead_code)]
impl<T> Live<T> {
    #[inline]
    pub(crate) fn new(make: impl FnOnce() -> T) -> Self {
        Self(live!(make()))
    }

    #[inline]
    pub(crate) fn try_new<E>(make: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        Ok(Self(live!(make()?)))
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        live!(Some(&self.0))
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
        live!(Some(&mut self.0))
    }

    #[inline]
    pub(crate) fn into_inner(self) -> Option<T> {
        live!(Some(self.0))
    }

    /// Derives one live value from another.
    #[inline]
    pub(crate) fn map<'a, U>(&'a self, derive: impl FnOnce(&'a T) -> U) -> Live<U> {
        Live(live!(derive(&self.0)))
    }
}
