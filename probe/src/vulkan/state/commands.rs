//! One command buffer, as it is recorded.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, CommandBufferUsageFlags as Usage};
use foldhash::HashMap;
use kernelscope_vulkan_queries::Queries;

use super::device::{Device, Family};
use super::recorded::{Command, Recorded, Results};
use super::shaders::Shader;
use crate::vulkan::record::{CopyCommand, Lost, Subject};

/// A command that is to be timed.
#[derive(Clone, Copy)]
pub enum Timeable<'a> {
    /// With its workgroups, unless it is indirect.
    Dispatch(Option<[u32; 3]>),
    /// With a way to learn its bytes.
    Copy(CopyCommand, &'a dyn Fn(&Device) -> u64),
}

/// Whether the next launch must wait for the work before it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Fencing {
    /// That work lies in another command buffer.
    #[default]
    Unknown,
    Open,
    Closed,
}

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
    /// The ids of the shaders that it has used, which spare its later dispatches the device's lock.
    shader_ids: HashMap<Shader, u32>,
    /// Its number among the recordings of its queue family that have dispatches.
    id: Option<u64>,
    dispatches: u32,
    fencing: Fencing,
    /// Whether the latest work was a timed launch, whose end can be the start of the next.
    follows_launch: bool,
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

    /// Notes work that is not timed, and whose time must not count for the next launch.
    pub fn other_work(&mut self) {
        self.open.follows_launch = false;
    }

    pub fn barrier(&mut self) {
        self.open.fencing = Fencing::Closed;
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
        self.open.fencing = Fencing::Unknown;
        let recorded = &mut self.open.recorded;
        recorded.launches += secondary.launches;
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

    /// Times `record`, which records the program's command. Where it cannot, `record` is not called.
    ///
    /// # Safety
    ///
    /// The command buffer is recording, on `device`.
    #[inline]
    pub unsafe fn launch(
        &mut self,
        device: &Device,
        work: Timeable,
        record: impl FnOnce(),
    ) -> Option<()> {
        let open = Some(&mut self.open).filter(|open| open.is_followed)?;
        let family = device.family(self.family)?;
        let subject = open.subject(device, family, work);
        let new = || Queries::new(&family.pools, self.handle, open.recorded.may_overlap);
        let queries = open.queries.get_or_insert_with(new);

        let mut may_overlap = open.fencing == Fencing::Open;
        if device.probe.settings().isolates
            && open.fencing != Fencing::Closed
            && open.obstacles == 0
        {
            let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, Default::default());
            // SAFETY: the command buffer is recording, outside a render pass.
            unsafe {
                (device.next.core).cmd_pipeline_barrier(self.handle, all, all, flags, &[], &[], &[])
            };
            may_overlap = false;
        }
        let lost = match open.obstacles {
            // SAFETY: the queries are this family's, and nothing forbids one here.
            0 => unsafe { queries.start(open.follows_launch) }
                .err()
                .map(Lost::from),
            _ => Some(Lost::NoTimestamps),
        };
        if lost.is_none() {
            record();
            // SAFETY: the launch was started, and the command buffer is still recording.
            unsafe { queries.stop() };
        }
        (open.follows_launch, open.fencing) = (lost.is_none(), Fencing::Open);
        open.recorded.launches += 1;
        (open.recorded.commands).push(Command::Launch {
            subject,
            may_overlap,
            lost,
        });
        Some(())
    }
}

impl Open {
    #[inline]
    fn subject(&mut self, device: &Device, family: &Family, work: Timeable) -> Subject {
        match work {
            Timeable::Copy(command, bytes) => Subject::Copy {
                command,
                bytes: bytes(device),
            },
            Timeable::Dispatch(workgroups) => {
                self.dispatches += 1;
                let id = |shader| {
                    let look_up = || device.shaders.id(device.probe, shader);
                    *self.shader_ids.entry(shader).or_insert_with(look_up)
                };
                let next_id = || family.recordings.fetch_add(1, Relaxed);
                Subject::Dispatch {
                    shader: self.bound.map_or(0, id),
                    workgroups,
                    command_buffer: *self.id.get_or_insert_with(next_id),
                    command_index: self.dispatches - 1,
                }
            }
        }
    }
}
