//! One command buffer, as it is recorded.

use std::sync::Arc;

use ash::vk::{self, CommandBufferUsageFlags as Usage};
use kernelscope::Loss;

use super::device::Device;
use super::recorded::{Event, Recorded};
use super::shaders::{Recent, Shader};

pub struct Commands {
    handle: vk::CommandBuffer,
    family: u32,
    is_protected: bool,
    is_secondary: bool,
    recent: Recent,
    open: Open,
    /// A submission keeps its own reference, since another thread may see the work finish and free
    /// the command buffer before the submitting call has returned.
    ended: Option<Arc<Recorded>>,
}

/// What lasts from `vkBeginCommandBuffer` to `vkEndCommandBuffer`.
#[derive(Default)]
struct Open {
    recorded: Recorded,
    usage: Usage,
    dispatches: usize,
    bound: Option<Shader>,
    /// The open render passes, and the program's queries that the layer's own would clash with.
    obstacles: u32,
    /// Whether the latest render pass goes on in another command buffer, with nothing in between.
    is_suspended: bool,
}

impl Commands {
    pub fn new(
        handle: vk::CommandBuffer,
        level: vk::CommandBufferLevel,
        family: u32,
        is_protected: bool,
    ) -> Self {
        Self {
            handle,
            family,
            is_protected,
            is_secondary: level == vk::CommandBufferLevel::SECONDARY,
            recent: Recent::default(),
            open: Open::default(),
            ended: None,
        }
    }

    /// A run that has not been collected yet keeps its queries until it is.
    pub fn reset(&mut self) {
        (self.open, self.ended) = Default::default();
    }

    /// # Safety
    ///
    /// `info` is valid for this command buffer.
    pub unsafe fn begin(&mut self, device: &Device, info: &vk::CommandBufferBeginInfo) {
        self.reset();
        self.open.usage = info.flags;
        self.open.recorded.may_overlap = info.flags.contains(Usage::SIMULTANEOUS_USE);
        // SAFETY: for a secondary command buffer, this pointer is valid.
        let inherited = (self.is_secondary).then(|| unsafe { *info.p_inheritance_info });
        let is_hindered = inherited.is_some_and(|inherited| {
            info.flags.contains(Usage::RENDER_PASS_CONTINUE)
                || device.counts_invocations && !inherited.pipeline_statistics.is_empty()
        });
        self.open.obstacles = u32::from(is_hindered || self.is_protected || device.is_group);
    }

    /// # Safety
    ///
    /// The command buffer is recording, and is about to be ended.
    pub unsafe fn end(&mut self) {
        let Open {
            mut recorded,
            is_suspended,
            ..
        } = std::mem::take(&mut self.open);
        if let Some(recording) = recorded.recording.as_mut().filter(|_| !is_suspended) {
            // SAFETY: a command buffer ends outside a render pass, unless it has no timed dispatch.
            unsafe { recording.end() };
        }
        let matters = recorded.recording.is_some() || !recorded.events.is_empty();
        self.ended = matters.then(|| Arc::new(recorded));
    }

    pub fn ended(&self) -> Option<Arc<Recorded>> {
        self.ended.clone()
    }

    #[inline]
    pub fn bind(&mut self, shader: Shader) {
        self.open.bound = Some(shader);
    }

    pub fn add_obstacle(&mut self) {
        self.open.obstacles += 1;
    }

    pub fn begin_rendering(&mut self, flags: vk::RenderingFlags) {
        self.open.is_suspended = flags.contains(vk::RenderingFlags::SUSPENDING);
        self.add_obstacle();
    }

    pub fn remove_obstacle(&mut self) {
        self.open.obstacles = self.open.obstacles.saturating_sub(1);
    }

    pub fn note(&mut self, event: Event) {
        let open = &mut self.open;
        open.recorded.events.push((open.dispatches, event));
    }

    /// Times `record`, the program's dispatch. Where it cannot be timed, `record` is not called.
    ///
    /// # Safety
    ///
    /// The command buffer is recording, on `device`.
    #[inline]
    pub unsafe fn dispatch(
        &mut self,
        device: &Device,
        workgroups: Option<[u32; 3]>,
        record: impl FnOnce(),
    ) -> Option<()> {
        let open = &mut self.open;
        let shader = open.bound.unwrap_or(Shader::Pipeline(vk::Pipeline::null()));
        let zone = self
            .recent
            .kernel(&device.shaders, device.session, shader)?
            .zone();
        let zone = workgroups.map_or(zone, |count| zone.workgroups(count));
        let recording = match &mut open.recorded.recording {
            Some(recording) => recording,
            none => none.insert(device.timer(self.family)?.begin(self.handle, open.usage)),
        };
        open.dispatches += 1;
        match open.obstacles {
            // SAFETY: the timer is this family's, and nothing forbids a query here.
            0 => unsafe { recording.dispatch(zone, record) },
            _ => recording.untimed(zone, Loss::NoTimestamps),
        }
        Some(())
    }
}
