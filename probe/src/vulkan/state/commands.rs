//! One command buffer, as it is recorded.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, CommandBufferUsageFlags as Usage};
use kernelscope_vulkan_queries::Queries;

use super::device::Device;
use super::recorded::{Command, Recorded, Results};
use super::shaders::Shader;
use crate::vulkan::record::Lost;

pub struct Commands {
    handle: vk::CommandBuffer,
    family: u32,
    is_protected: bool,
    is_secondary: bool,
    /// How many commands its last recording had. The next is likely to have as many.
    length: usize,
    open: Open,
    /// An execution keeps its own reference, since the program may free the command buffer before
    /// the results have been read.
    ended: Option<Arc<Recorded>>,
}

/// What lasts from `vkBeginCommandBuffer` to `vkEndCommandBuffer`.
#[derive(Default)]
struct Open {
    /// Whether `record` was listening when it began. If not, nothing is added to it.
    is_followed: bool,
    recorded: Recorded,
    queries: Option<Queries>,
    bound: Option<Shader>,
    /// Whether the latest work was a timed dispatch, whose end can be the start of the next.
    follows_dispatch: bool,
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
            length: 0,
            open: Open::default(),
            ended: None,
        }
    }

    pub fn reset(&mut self) {
        (self.open, self.ended) = Default::default();
    }

    /// # Safety
    ///
    /// `info` is valid for this command buffer.
    pub unsafe fn begin(&mut self, device: &Device, info: &vk::CommandBufferBeginInfo) {
        self.reset();
        let open = &mut self.open;
        open.is_followed = device.probe.is_heard();
        open.recorded.commands.reserve(self.length);
        open.recorded.may_overlap = info.flags.contains(Usage::SIMULTANEOUS_USE);
        // SAFETY: for a secondary command buffer, this pointer is valid.
        let inherited = (self.is_secondary).then(|| unsafe { *info.p_inheritance_info });
        let is_hindered = inherited.is_some_and(|inherited| {
            info.flags.contains(Usage::RENDER_PASS_CONTINUE)
                || device.counts_invocations && !inherited.pipeline_statistics.is_empty()
        });
        open.obstacles = u32::from(is_hindered || self.is_protected || device.is_group);
    }

    /// # Safety
    ///
    /// The command buffer is recording, and is about to be ended.
    pub unsafe fn end(&mut self) {
        let Open {
            mut recorded,
            queries,
            is_suspended,
            ..
        } = std::mem::take(&mut self.open);
        if let Some(mut queries) = queries.filter(|queries| queries.dispatches() > 0) {
            let readable = match is_suspended {
                _ if queries.can_be_polled() => Ok(()),
                true => Err(Lost::NoTimestamps),
                // SAFETY: a command buffer that has timed a dispatch ends outside a render pass.
                false => unsafe { queries.add_mirror() }.map_err(Lost::from),
            };
            recorded.results.insert(0, Results::new(queries, readable));
            recorded.has_queries = true;
        }
        // Nothing may come between a suspended render pass and its sequel, not even a copy.
        if is_suspended && recorded.may_overlap {
            (recorded.results.iter_mut()).for_each(|it| *it = it.lost(Lost::NoTimestamps));
        }
        self.length = recorded.commands.len();
        self.ended = (self.length > 0).then(|| Arc::new(recorded));
    }

    pub fn ended(&self) -> Option<Arc<Recorded>> {
        self.ended.clone()
    }

    #[inline]
    pub fn bind(&mut self, shader: Shader) {
        self.open.bound = Some(shader);
    }

    /// Notes work that is no dispatch, and whose time must not count for the next one.
    pub fn other_work(&mut self) {
        self.open.follows_dispatch = false;
    }

    pub fn add_obstacle(&mut self) {
        self.other_work();
        self.open.obstacles += 1;
    }

    pub fn begin_rendering(&mut self, flags: vk::RenderingFlags) {
        self.open.is_suspended = flags.contains(vk::RenderingFlags::SUSPENDING);
        self.add_obstacle();
    }

    pub fn remove_obstacle(&mut self) {
        self.open.obstacles = self.open.obstacles.saturating_sub(1);
    }

    pub fn note(&mut self, command: Command) {
        if self.open.is_followed {
            self.open.recorded.commands.push(command);
        }
    }

    /// Takes in a secondary command buffer that has just been executed. One that may overlap itself
    /// may also come again right away, so its results are saved.
    ///
    /// # Safety
    ///
    /// The command buffer is recording, and its latest command executes `secondary` last.
    pub unsafe fn executed(&mut self, secondary: Arc<Recorded>) {
        let recorded = &mut self.open.recorded;
        recorded.dispatches += secondary.dispatches;
        recorded.may_overlap &= secondary.may_overlap;
        for results in &secondary.results {
            recorded.results.push(match secondary.may_overlap {
                // SAFETY: a secondary that has results to save runs outside a render pass.
                true => unsafe { results.save(self.handle) },
                false => results.clone(),
            });
        }
        recorded.commands.push(Command::Execute(secondary));
    }

    /// Times `record`, which records the program's dispatch. Where it cannot, `record` is not called.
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
        let open = Some(&mut self.open).filter(|open| open.is_followed)?;
        let queries = match &mut open.queries {
            Some(queries) => queries,
            none => {
                let family = device.family(self.family)?;
                open.recorded.id = family.recordings.fetch_add(1, Relaxed);
                none.insert(Queries::new(
                    &family.pools,
                    self.handle,
                    open.recorded.may_overlap,
                ))
            }
        };
        let lost = match open.obstacles {
            // SAFETY: the queries are this family's, and nothing forbids one here.
            0 => unsafe { queries.start(open.follows_dispatch) }
                .err()
                .map(Lost::from),
            _ => Some(Lost::NoTimestamps),
        };
        open.follows_dispatch = lost.is_none();
        if lost.is_none() {
            record();
            // SAFETY: the dispatch was started, and the command buffer is still recording.
            unsafe { queries.stop() };
        }
        let shader = open
            .bound
            .map_or(0, |it| device.shaders.id(device.probe, it));
        open.recorded.dispatches += 1;
        (open.recorded.commands).push(Command::Dispatch {
            shader,
            workgroups,
            lost,
        });
        Some(())
    }
}
