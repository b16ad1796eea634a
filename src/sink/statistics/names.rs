//! What rows are called, and what tells two kernels of one name apart.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

/// A profiler's names live for ever, so its snapshots borrow them.
pub(super) type Text = Cow<'static, str>;

/// Totals by name. A file may have names that this release does not know.
pub(super) type Counts = BTreeMap<Text, u64>;

/// A hash of what makes a kernel that kernel. It is shown as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId(pub u64);

impl KernelId {
    /// `name`, with the suffix that tells this kernel from its namesakes.
    pub(crate) fn after(self, name: &str) -> String {
        format!("{name} (#{:08x})", self.0 >> 32)
    }
}

impl fmt::Display for KernelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
