//! Passes calls on to wgpu.

/// Defines methods that call those of the same name on `self.untimed()`.
///
/// Without them the calls would go through `DerefMut`, and be taken for work that needs timing.
macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) $(-> $output:ty)?;)*) => {$(
        #[doc = concat!("wgpu's own `", stringify!($name), "`, which is not timed.")]
        #[inline]
        pub fn $name(&mut self, $($argument: $kind),*) $(-> $output)? {
            self.untimed().$name($($argument),*)
        }
    )*};
}

pub(crate) use forward;
