//! Says what tells a pipeline from the others of its name, in words that survive an edit of its code.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;
use kernelscope_probe::vulkan::record::Setting;

/// Larger values are more likely to be the bits of a float or of a negative number.
const MAX_DECIMAL: u64 = 1 << 24;

/// What a pipeline was specialised with.
pub type Settings = BTreeMap<Setting, u64>;

/// For each name, the settings of the first pipeline that had it, and those in which any other differs.
#[derive(Default)]
pub struct Variants(HashMap<String, (Settings, BTreeSet<Setting>)>);

impl Variants {
    pub fn add(&mut self, name: &str, settings: &Settings) {
        let new = || (settings.clone(), BTreeSet::new());
        let (first, differing) = self.0.entry(name.to_owned()).or_insert_with(new);
        let all = first.keys().chain(settings.keys());
        differing.extend(all.filter(|key| first.get(key) != settings.get(key)));
    }

    /// Such as `3=4, subgroup=32`. It is empty if the pipelines of this name differ only in their code.
    pub fn describe(&self, name: &str, settings: &Settings) -> String {
        let differing = self.0.get(name).into_iter().flat_map(|(_, keys)| keys);
        differing
            .map(|key| describe_setting(key, settings))
            .join(", ")
    }
}

/// Such as `3=4` for the constant with the id 3.
pub fn describe_setting(key: &Setting, settings: &Settings) -> String {
    let value = match settings.get(key) {
        None => "default".to_owned(),
        Some(value @ ..MAX_DECIMAL) => value.to_string(),
        Some(bits) => format!("{bits:#x}"),
    };
    match key {
        Setting::Constant(id) => format!("{id}={value}"),
        Setting::SubgroupSize => format!("subgroup={value}"),
    }
}
