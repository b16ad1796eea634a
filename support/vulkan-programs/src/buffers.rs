//! The ways to dispatch, to submit, and to use a command buffer again.

use std::time::Duration;

use ash::khr;
use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

use crate::gpu::Gpu;

pub fn plain(dispatches: u32) {
    let gpu = Gpu::new();
    gpu.run(|commands| gpu.dispatch(commands, dispatches));
    gpu.report();
}

/// Four forms of dispatch, with 1 + 6 + 2 + 1 workgroups, through three forms of submission.
pub fn forms(gpu: &Gpu) {
    let (device, queue) = (&gpu.device, gpu.queues[0].1);
    let group = khr::device_group::Device::new(&gpu.instance, device);
    let synchronization = khr::synchronization2::Device::new(&gpu.instance, device);
    let commands = gpu.record(Usage::empty(), |commands| unsafe {
        gpu.dispatch(commands, 1);
        gpu.barrier(commands);
        device.cmd_dispatch_base(commands, 0, 0, 0, 1, 2, 3);
        gpu.barrier(commands);
        group.cmd_dispatch_base(commands, (0, 0, 0), (2, 1, 1));
        gpu.barrier(commands);
        device.cmd_dispatch_indirect(commands, gpu.buffer, 16);
    });
    let fence = gpu.fence();
    let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
    let empty = vk::SubmitInfo2::default();
    let batches = [empty, empty.command_buffer_infos(&buffers), empty];
    gpu.submit(&[commands], fence);
    gpu.wait_for(fence);
    unsafe { device.queue_submit2(queue, &batches, fence) }.unwrap();
    gpu.wait_for(fence);
    unsafe { synchronization.queue_submit2(queue, &batches, vk::Fence::null()) }.unwrap();
}

/// Two primaries execute one secondary in turn.
pub fn secondary(gpu: &Gpu) {
    let secondary = gpu.allocate(gpu.pool, Level::SECONDARY);
    gpu.fill(secondary, Usage::empty(), |inner| gpu.dispatch(inner, 20));
    for own in [0, 3] {
        gpu.run(|commands| {
            gpu.dispatch(commands, own);
            unsafe { gpu.device.cmd_execute_commands(commands, &[secondary]) };
            gpu.bind(commands, gpu.count);
            gpu.dispatch(commands, own);
        });
    }
}

pub fn reused(gpu: &Gpu) {
    let commands = gpu.record(Usage::empty(), |commands| gpu.dispatch(commands, 3));
    let fence = gpu.fence();
    for _ in 0..100 {
        gpu.submit(&[commands], fence);
        gpu.wait_for(fence);
    }
}

/// A command buffer that may overlap itself, but never does: a fence or a semaphore says so.
pub fn simultaneous(gpu: &Gpu) {
    let commands = [gpu.record(Usage::SIMULTANEOUS_USE, |commands| {
        gpu.dispatch(commands, 1)
    })];
    let (fence, semaphores) = (gpu.fence(), [gpu.timeline()]);
    for round in 1..=200 {
        gpu.submit(&commands, fence);
        gpu.wait_for(fence);

        let values = [round];
        let mut timeline =
            vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
        let info = vk::SubmitInfo::default()
            .command_buffers(&commands)
            .signal_semaphores(&semaphores)
            .push_next(&mut timeline);
        let wait = vk::SemaphoreWaitInfo::default()
            .semaphores(&semaphores)
            .values(&values);
        unsafe {
            (gpu.device
                .queue_submit(gpu.queues[0].1, &[info], vk::Fence::null()))
            .unwrap();
            gpu.device.wait_semaphores(&wait, u64::MAX).unwrap();
        }
    }
}

/// Two dispatches run twice in one submission, and then twice with the first run still waiting.
pub fn twice(gpu: &Gpu) {
    let commands = gpu.record(Usage::SIMULTANEOUS_USE, |commands| {
        gpu.dispatch(commands, 2)
    });
    gpu.submit(&[commands, commands], vk::Fence::null());
    gpu.wait();
    let gate = gpu.timeline();
    gpu.submit_behind(gate, &[commands]);
    gpu.submit(&[commands], vk::Fence::null());
    gpu.open_gate(gate);
}

/// Waits for a command buffer and submits it again, while another waits for the host.
pub fn ahead(gpu: &Gpu) {
    let [first, second] =
        [1, 2].map(|count| gpu.record(Usage::empty(), |c| gpu.dispatch(c, count)));
    let (fence, gate) = (gpu.fence(), gpu.timeline());
    gpu.submit(&[first], fence);
    gpu.submit_behind(gate, &[second]);
    gpu.wait_for(fence);
    gpu.submit(&[first], fence);
    gpu.open_gate(gate);
}

/// Every way to be done with a command buffer, straight after its fence.
pub fn recycled(gpu: &Gpu) {
    let (device, fence) = (&gpu.device, gpu.fence());
    let run = |commands, dispatches| {
        gpu.fill(commands, Usage::empty(), |_| {
            gpu.dispatch(commands, dispatches)
        });
        gpu.submit(&[commands], fence);
        gpu.wait_for(fence);
    };
    for _ in 0..20 {
        let info = vk::CommandPoolCreateInfo::default()
            .queue_family_index(gpu.queues[0].0)
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        unsafe {
            let pool = device.create_command_pool(&info, None).unwrap();
            let commands = gpu.allocate(pool, Level::PRIMARY);
            gpu.fill(commands, Usage::empty(), |_| gpu.dispatch(commands, 50));
            run(commands, 1);
            run(commands, 0);
            run(commands, 2);
            (device.reset_command_buffer(commands, Default::default())).unwrap();
            run(commands, 17);
            device.reset_command_pool(pool, Default::default()).unwrap();
            run(commands, 4);
            device.free_command_buffers(pool, &[commands, vk::CommandBuffer::null()]);
            run(gpu.allocate(pool, Level::PRIMARY), 5);
            device.destroy_command_pool(pool, None);
        }
    }
}

/// One, two and four dispatches, three seconds apart. All are recorded before the first runs.
pub fn paced(gpu: &Gpu) {
    let buffers = [1, 2, 4].map(|count| gpu.record(Usage::empty(), |c| gpu.dispatch(c, count)));
    for (commands, pause) in buffers.into_iter().zip([3, 3, 0]) {
        gpu.submit(&[commands], vk::Fence::null());
        std::thread::sleep(Duration::from_secs(pause));
    }
}

/// Two frames are in flight on one command buffer of five dispatches.
pub fn frames(frames: u32) {
    let gpu = Gpu::new();
    let commands = gpu.record(Usage::SIMULTANEOUS_USE, |c| gpu.dispatch(c, 5));
    let fences = [gpu.fence(), gpu.fence()];
    for (frame, fence) in (0..frames).zip(fences.into_iter().cycle()) {
        if frame >= 2 {
            gpu.wait_for(fence);
        }
        gpu.submit(&[commands], fence);
    }
    gpu.report();
}

/// A secondary of ten dispatches runs 24 times in one primary. That is then submitted in two forms, and
/// twice at once.
pub fn repeated_secondary(gpu: &Gpu) {
    let secondary = gpu.allocate(gpu.pool, Level::SECONDARY);
    gpu.fill(secondary, Usage::SIMULTANEOUS_USE, |c| gpu.dispatch(c, 10));
    let execute = |commands| unsafe { gpu.device.cmd_execute_commands(commands, &[secondary; 24]) };
    gpu.run(execute);
    let primary = gpu.record(Usage::SIMULTANEOUS_USE, execute);
    let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(primary); 2];
    let batch = [vk::SubmitInfo2::default().command_buffer_infos(&buffers)];
    unsafe { (gpu.device).queue_submit2(gpu.queues[0].1, &batch, vk::Fence::null()) }.unwrap();
}

/// That many executions of one command buffer are in flight, and are let go and awaited one by one.
pub fn queued(executions: u32) {
    let gpu = Gpu::new();
    let (commands, gate) = (
        gpu.record(Usage::SIMULTANEOUS_USE, |c| gpu.dispatch(c, 1)),
        gpu.timeline(),
    );
    let fences = Vec::from_iter((0..executions).map(|_| gpu.fence()));
    for (&fence, turn) in fences.iter().zip(1..) {
        gpu.submit_at(gate, turn, &[commands], fence);
    }
    for (&fence, turn) in fences.iter().zip(1..) {
        gpu.signal(gate, turn);
        gpu.wait_for(fence);
    }
    gpu.report();
}

/// Two dispatches, a reset of a query, and one more dispatch.
pub fn interleaved(gpu: &Gpu) {
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(1);
    let pool = unsafe { gpu.device.create_query_pool(&info, None) }.unwrap();
    gpu.defer(move |device| unsafe { device.destroy_query_pool(pool, None) });
    gpu.run(|commands| {
        gpu.dispatch(commands, 2);
        unsafe { gpu.device.cmd_reset_query_pool(commands, pool, 0, 1) };
        gpu.dispatch(commands, 1);
    });
}

/// Two fills of 128 and 8 bytes, an update of 12, and two copies of 16 + 32.
pub fn copies(gpu: &Gpu) {
    let (device, buffer) = (&gpu.device, gpu.buffer);
    let region = |offset, size| {
        vk::BufferCopy::default()
            .src_offset(offset)
            .dst_offset(offset + 64)
            .size(size)
    };
    let second = [vk::BufferCopy2::default()
        .src_offset(64)
        .dst_offset(128)
        .size(48)];
    let second = vk::CopyBufferInfo2::default()
        .src_buffer(buffer)
        .dst_buffer(buffer)
        .regions(&second);
    gpu.run(|commands| unsafe {
        device.cmd_fill_buffer(commands, buffer, 128, vk::WHOLE_SIZE, 0);
        device.cmd_fill_buffer(commands, buffer, 64, 8, 0);
        device.cmd_update_buffer(commands, buffer, 72, &[0; 12]);
        gpu.barrier(commands);
        device.cmd_copy_buffer(commands, buffer, buffer, &[region(64, 16), region(80, 32)]);
        gpu.barrier(commands);
        device.cmd_copy_buffer2(commands, &second);
    });
}

/// A dispatch behind a barrier, and two with none. One more is indirect, in the form that takes an
/// address, if the device has that.
pub fn side_by_side(gpu: &Gpu) {
    type Indirect = unsafe extern "system" fn(vk::CommandBuffer, *const std::ffi::c_void);
    gpu.run(|commands| unsafe {
        gpu.dispatch(commands, 1);
        (0..2).for_each(|_| gpu.device.cmd_dispatch(commands, 1, 1, 1));
        let name = c"vkCmdDispatchIndirect2KHR".as_ptr();
        if let Some(function) = gpu.instance.get_device_proc_addr(gpu.device.handle(), name) {
            // Only the imitating layer offers it here, and that reads no argument.
            std::mem::transmute::<unsafe extern "system" fn(), Indirect>(function)(
                commands,
                std::ptr::null(),
            );
        }
    });
}
