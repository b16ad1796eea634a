//! How much of each kind of memory is in use.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use indexmap::IndexMap;

use crate::process::Inherited;
use crate::sink::tracy::MemoryPlot;

/// Once there are this many gauges, all further names share one, which is called `other`.
const MAX_GAUGES: usize = 1_024;

#[derive(Default)]
pub(crate) struct Gauge {
    pub(crate) name: String,
    pub(super) plot: MemoryPlot,
    bytes: AtomicU64,
    peak: AtomicU64,
    /// The peak since the statistics were last taken.
    recent_peak: AtomicU64,
}

impl Gauge {
    /// Applies `change` to the bytes in use, and returns the new figure.
    pub(super) fn change(&self, change: impl Fn(u64) -> u64) -> u64 {
        let bytes = change(self.bytes.update(Relaxed, Relaxed, &change));
        self.peak.fetch_max(bytes, Relaxed);
        self.recent_peak.fetch_max(bytes, Relaxed);
        bytes
    }
}

#[derive(Default)]
pub(crate) struct Gauges(Inherited<IndexMap<&'static str, &'static Gauge>>);

impl Gauges {
    pub(crate) fn named(&self, name: &str) -> &'static Gauge {
        let known = self.0.read(|gauges| gauges.get(name).copied());
        known.unwrap_or_else(|| {
            self.0.write(|gauges| {
                let has_room = gauges.len() < MAX_GAUGES || gauges.contains_key(name);
                let name = if has_room { name } else { "other" };
                gauges.get(name).copied().unwrap_or_else(|| {
                    let gauge = &*Box::leak(Box::new(Gauge {
                        name: name.to_owned(),
                        ..Gauge::default()
                    }));
                    gauges.insert(&gauge.name, gauge);
                    gauge
                })
            })
        })
    }

    /// Each gauge's name, current bytes and peak. For `take_statistics` (`takes`), the peak covers only the
    /// time since its previous call, and starts afresh.
    pub(super) fn read(&self, takes: bool) -> Vec<(String, u64, u64)> {
        let read = |gauge: &&Gauge| {
            let bytes = gauge.bytes.load(Relaxed);
            let peak = match takes {
                true => gauge.recent_peak.swap(bytes, Relaxed),
                false => gauge.peak.load(Relaxed),
            };
            (gauge.name.clone(), bytes, peak.max(bytes))
        };
        self.0.read(|gauges| gauges.values().map(read).collect())
    }
}
