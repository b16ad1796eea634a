//! The off switch: a value that exists only with the `profile` feature.
//!
//! Public handles wrap their state in [`Live`]. With the feature off they are zero-sized and every
//! access gives `None`, so the code behind them is still type-checked, and then optimised away.

/// Whether the `profile` feature is on. Without it, every call in this crate that would record
/// something does nothing.
pub const ENABLED: bool = cfg!(feature = "profile");

#[derive(Clone, Copy, Debug)]
pub(crate) struct Live<T>(
    #[cfg(feature = "profile")] T,
    #[cfg(not(feature = "profile"))] std::marker::PhantomData<T>,
);

// A panic in a launch ends its zone, and leaves the profiler as sound as before.
impl<T> std::panic::UnwindSafe for Live<T> {}
impl<T> std::panic::RefUnwindSafe for Live<T> {}

#[cfg(feature = "profile")]
impl<T> Live<T> {
    #[inline(always)]
    pub(crate) fn try_new<E>(make: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        make().map(Self)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&T> {
        Some(&self.0)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
        Some(&mut self.0)
    }

    #[inline(always)]
    pub(crate) fn into_inner(self) -> Option<T> {
        Some(self.0)
    }
}

#[cfg(not(feature = "profile"))]
impl<T> Live<T> {
    pub(crate) const OFF: Self = Self(std::marker::PhantomData);

    #[inline(always)]
    pub(crate) fn try_new<E>(_: impl FnOnce() -> Result<T, E>) -> Result<Self, E> {
        Ok(Self::OFF)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&T> {
        None
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
        None
    }

    #[inline(always)]
    pub(crate) fn into_inner(self) -> Option<T> {
        None
    }
}

impl<T> Live<T> {
    #[inline(always)]
    pub(crate) fn new(make: impl FnOnce() -> T) -> Self {
        let Ok(live) = Self::try_new(
            #[inline(always)]
            || Ok::<T, std::convert::Infallible>(make()),
        );
        live
    }

    /// Derives one live value from another.
    #[inline(always)]
    pub(crate) fn map<'a, U>(&'a self, derive: impl FnOnce(&'a T) -> U) -> Live<U> {
        Live::new(
            #[inline(always)]
            || derive(self.get().expect("`new` runs this only when values exist")),
        )
    }
}
