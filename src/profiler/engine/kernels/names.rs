//! Gives different kernels different names.
//!
//! Kernels that have the same name each get their identifier added, or failing that a hash.

use foldhash::HashMap;

use crate::profiler::engine::launch::kernel_data::KernelData;
use crate::sink::statistics::KernelId;

/// Each name that any kernel has had, with the first kernel that had it.
#[derive(Default)]
pub(super) struct Names(HashMap<&'static str, &'static KernelData>);

impl Names {
    /// Finds a name for a new kernel. Gives the earlier kernels whose names changed because of it.
    ///
    /// If names are `fixed_late`, a kernel's name may change until it is fixed, and never afterwards.
    /// Otherwise it is fixed now for the outputs that cannot rename, and may still change in the statistics.
    pub(super) fn add(
        &mut self,
        kernel: &'static KernelData,
        fixed_late: bool,
    ) -> Vec<&'static KernelData> {
        let mut renamed = Vec::new();
        self.settle(kernel, fixed_late, &mut renamed);
        let info = &kernel.info;
        if !fixed_late && info.distinct_name() != &*info.name {
            info.fix_label();
        }
        renamed
    }

    /// Lengthens a kernel's name, and those of the kernels that it collides with, until all are distinct.
    fn settle(
        &mut self,
        kernel: &'static KernelData,
        fixed_late: bool,
        renamed: &mut Vec<&'static KernelData>,
    ) {
        loop {
            let name = kernel.info.distinct_name();
            let holder = *self.0.entry(name).or_insert(kernel);
            if std::ptr::eq(holder, kernel) {
                return;
            }
            let keeps_it = fixed_late && holder.info.fixed_label().is_some();
            if holder.info.distinct_name() == name && !keeps_it && self.lengthen(holder) {
                renamed.push(holder);
                self.settle(holder, fixed_late, renamed);
            }
            if !self.lengthen(kernel) {
                return;
            }
        }
    }

    /// Moves a kernel on to its next name, if it has one left.
    fn lengthen(&self, kernel: &KernelData) -> bool {
        let (info, others) = (&kernel.info, kernel.info.other_names());
        if others.with_hash.get().is_some() {
            return false;
        }
        if let Some(name) = with_identifier(kernel)
            && others.with_identifier.set(name.into()).is_ok()
        {
            return true;
        }
        let short = Some(with_hash(kernel)).filter(|name| !self.0.contains_key(&**name));
        let name = short.unwrap_or_else(|| format!("{} (#{:016x})", info.name, info.id));
        others.with_hash.set(name.into()).is_ok()
    }
}

pub(super) fn with_identifier(kernel: &KernelData) -> Option<String> {
    let (name, identifier) = (&*kernel.info.name, kernel.origin.identifier.as_deref()?);
    (!identifier.is_empty() && identifier != name).then(|| format!("{name} ({identifier})"))
}

pub(super) fn with_hash(kernel: &KernelData) -> String {
    KernelId(kernel.info.id).after(&kernel.info.name)
}
