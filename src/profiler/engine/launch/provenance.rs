//! What the statistics say about a run besides its figures: its label, its date and its devices.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::process::Inherited;
use crate::sink::statistics::DeviceDescription;
use crate::text::clip;

const MAX_DEVICES: usize = 1_024;
const MAX_TEXT: usize = 256;

pub(crate) struct Provenance {
    pub(super) label: Option<String>,
    devices: Inherited<BTreeSet<DeviceDescription>>,
}

impl Provenance {
    pub(crate) fn new(label: Option<String>) -> Self {
        let devices = Inherited::default();
        Self { label, devices }
    }

    pub(crate) fn add_device(&self, name: &str, driver: &str) {
        let [name, driver] = [name, driver].map(|text| clip(text.trim(), MAX_TEXT).to_owned());
        self.devices.write(|devices| {
            if devices.len() < MAX_DEVICES {
                devices.insert(DeviceDescription { name, driver });
            }
        });
    }

    pub(super) fn devices(&self) -> Vec<DeviceDescription> {
        self.devices.read(|all| all.iter().cloned().collect())
    }
}

/// The present, unless the system's clock is set to a year that cannot be written. It has
/// milliseconds, because it tells a restarted process from the one whose id it took.
pub(super) fn date() -> Option<String> {
    const YEAR_10000: Duration = Duration::from_secs(253_402_300_800);
    let now = SystemTime::now();
    let age = now.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    (age < YEAR_10000).then(|| humantime::format_rfc3339_millis(now).to_string())
}
