//! What a timer shares with its encoders.

use std::sync::Arc;

use kernelscope::device::Timeline;
use kernelscope::{Kernel, Profiler};
use parking_lot::Mutex;

use super::queries::Pool;
use super::wgpu::{self, Features};

#[derive(Debug)]
pub struct Shared {
    pub profiler: Profiler,
    pub timeline: Timeline,
    pub device: wgpu::Device,
    /// The device's features, without timestamps if its clock is of no use.
    pub features: Features,
    /// Whether queries are resolved in a later submission, once their work is done.
    pub resolves_late: bool,
    pub pool: Arc<Mutex<Pool>>,
}

impl Shared {
    /// Whether the device has timestamps, and can write them in this place.
    pub fn has_timestamps(&self, place: Features) -> bool {
        self.features.contains(Features::TIMESTAMP_QUERY | place)
    }

    /// The row of the work that names no kernel, in the pass or encoder with this label.
    pub fn unnamed_work(&self, label: &str) -> Kernel {
        self.profiler.kernel(&format!("{label} (unnamed work)"))
    }

    /// An encoder for the timer's own commands.
    pub fn create_encoder(&self) -> wgpu::CommandEncoder {
        let label = Some("kernelscope");
        (self.device).create_command_encoder(&wgpu::CommandEncoderDescriptor { label })
    }
}
