//! Kernels, as a runtime holds them.

#![cfg_attr(not(feature = "measure"), allow(unused_variables))]

use std::fmt;

#[cfg(feature = "measure")]
use super::engine::{KernelData, Loaded};
use crate::live::{live, state, unwind_safe};

/// A kernel to launch, from [`Kernels`] or [`Profiler::kernel`](crate::Profiler::kernel). It stays
/// valid after its executable and its `Kernels` are dropped.
#[derive(Clone, Copy)]
pub struct Kernel(pub(crate) state!(&'static KernelData));

#[cfg(feature = "measure")]
impl Kernel {
    /// For `kernelscope record`: the id that its row has in the statistics.
    #[doc(hidden)]
    pub fn id(self) -> u64 {
        self.0.info.id
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name: &str = live!(self.0.info.label());
        f.debug_tuple("Kernel").field(&name).finish()
    }
}

/// A loaded executable's kernels. It clones cheaply.
#[derive(Clone)]
pub struct Kernels(pub(super) state!(std::sync::Arc<Loaded>));

impl Kernels {
    /// The export at `ordinal`. If there is none, this is a kernel called `<identifier>#<ordinal>`.
    #[inline]
    pub fn by_ordinal(&self, ordinal: usize) -> Kernel {
        Kernel(live!(self.0.by_ordinal(ordinal)))
    }

    /// The first export with this name or entry point, by one hashed look-up. If there is none, this
    /// is a kernel called `name`, with no source.
    #[inline]
    pub fn by_name(&self, name: &str) -> Kernel {
        Kernel(live!(self.0.by_name(name)))
    }
}

impl fmt::Debug for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let identifier: &str = live!(&self.0.identifier);
        f.debug_tuple("Kernels").field(&identifier).finish()
    }
}

unwind_safe!(Kernel, Kernels);
