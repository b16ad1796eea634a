//! Several of each kind of object, and the kinds that cannot be timed.

use std::sync::Mutex;

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

use crate::gpu::{Gpu, Wishes};

/// With the 4,096 bytes of the counter, the peak is 3 MiB and 4,096 bytes.
pub fn memory(gpu: &Gpu) {
    let device = &gpu.device;
    let allocate = |mebibytes: u64| {
        let info = vk::MemoryAllocateInfo::default().allocation_size(mebibytes << 20);
        unsafe { device.allocate_memory(&info, None) }.unwrap()
    };
    let (first, second) = (allocate(1), allocate(2));
    unsafe {
        device.free_memory(second, None);
        device.free_memory(allocate(1), None);
        device.free_memory(first, None);
        device.free_memory(vk::DeviceMemory::null(), None);
    }
    gpu.run(|commands| gpu.dispatch(commands, 1));
}

/// Each family has one command buffer of ten dispatches, which goes to its queues in turn: once to
/// the device's first queue, twice to its second, and so on.
pub fn queues(gpu: &Gpu) {
    let mut times = 0;
    for family in gpu.queues.chunk_by(|a, b| a.0 == b.0) {
        let commands = gpu.allocate(
            gpu.new_pool(family[0].0, Default::default()),
            Level::PRIMARY,
        );
        let commands = [gpu.fill(commands, Usage::empty(), |c| gpu.dispatch(c, 10))];
        let info = [vk::SubmitInfo::default().command_buffers(&commands)];
        let fence = gpu.fence();
        for &(_, queue) in family {
            times += 1;
            for _ in 0..times {
                unsafe { gpu.device.queue_submit(queue, &info, fence) }.unwrap();
                gpu.wait_for(fence);
            }
        }
    }
    println!("queues {}", gpu.queues.len());
}

/// Four threads record at once, and share a queue.
pub fn threads(gpu: &Gpu) {
    let queue = Mutex::new(());
    let work = || {
        let pool = gpu.new_pool(gpu.queues[0].0, Default::default());
        let fence = gpu.fence();
        for _ in 0..50 {
            let commands = gpu.allocate(pool, Level::PRIMARY);
            gpu.fill(commands, Usage::ONE_TIME_SUBMIT, |_| {
                gpu.dispatch(commands, 5)
            });
            let turn = queue.lock();
            gpu.submit(&[commands], fence);
            drop(turn);
            gpu.wait_for(fence);
            unsafe { gpu.device.free_command_buffers(pool, &[commands]) };
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
}

/// Instances and devices come and go beside one that stays, and then after it has gone.
pub fn devices(count: u32) {
    let brief = || {
        let gpu = Gpu::new();
        let (commands, fence) = (
            gpu.record(Usage::empty(), |c| gpu.dispatch(c, 1)),
            gpu.fence(),
        );
        gpu.submit(&[commands], fence);
        gpu.wait_for(fence);
        gpu.report();
    };
    let lasting = Gpu::new();
    for _ in 1..count {
        brief();
        lasting.run(|commands| lasting.dispatch(commands, 1));
    }
    lasting.report();
    drop(lasting);
    brief();
}

/// Vulkan 1.0 with no extension. Functions of extensions that are not enabled must stay missing.
pub fn oldest(dispatches: u32) {
    let gpu = Gpu::with(Wishes {
        api: vk::API_VERSION_1_0,
        extensions: &[],
        ..Wishes::default()
    });
    for name in [
        c"vkCreateShadersEXT",
        c"vkCmdEndRendering2KHR",
        c"vkNoSuchThing",
    ] {
        let found =
            unsafe { (gpu.instance).get_device_proc_addr(gpu.device.handle(), name.as_ptr()) };
        assert!(found.is_none(), "{name:?}");
    }
    gpu.run(|commands| gpu.dispatch(commands, dispatches));
    gpu.report();
}

/// One dispatch on either side of a render pass, and two in it. Only tile shading allows those two,
/// but lavapipe runs them.
pub fn render_pass(gpu: &Gpu) {
    let area = vk::Rect2D::default().extent(vk::Extent2D::default().width(1).height(1));
    let info = vk::RenderingInfo::default()
        .render_area(area)
        .layer_count(1);
    gpu.run(|commands| unsafe {
        gpu.dispatch(commands, 1);
        gpu.device.cmd_begin_rendering(commands, &info);
        gpu.dispatch(commands, 2);
        gpu.device.cmd_end_rendering(commands);
        gpu.dispatch(commands, 1);
    });
}

/// Lavapipe has no protected memory, but takes the flag.
pub fn protected(dispatches: u32) {
    let gpu = Gpu::new();
    let pool = gpu.new_pool(gpu.queues[0].0, vk::CommandPoolCreateFlags::PROTECTED);
    let commands = gpu.allocate(pool, Level::PRIMARY);
    gpu.fill(commands, Usage::empty(), |_| {
        gpu.dispatch(commands, dispatches)
    });
    gpu.submit(&[commands], vk::Fence::null());
    gpu.report();
}

/// Lavapipe has no groups, but takes one that lists it twice.
pub fn group(dispatches: u32) {
    let gpu = Gpu::with(Wishes {
        group: 2,
        ..Wishes::default()
    });
    gpu.run(|commands| gpu.dispatch(commands, dispatches));
    gpu.report();
}

/// Structures from a later Vulkan, in the chains of the device and of a submission.
pub fn unknown_chain(dispatches: u32) {
    let unknown = |kind| vk::BaseOutStructure {
        s_type: vk::StructureType::from_raw(kind),
        ..Default::default()
    };
    let (mut of_device, of_submission) = (unknown(1_999_999_001), unknown(1_999_999_002));
    let gpu = Gpu::with(Wishes {
        chain: (&raw mut of_device).cast(),
        ..Wishes::default()
    });
    let commands = [gpu.record(Usage::empty(), |c| gpu.dispatch(c, dispatches))];
    let mut info = vk::SubmitInfo::default().command_buffers(&commands);
    info.p_next = (&raw const of_submission).cast();
    unsafe { (gpu.device).queue_submit(gpu.queues[0].1, &[info], vk::Fence::null()) }.unwrap();
    gpu.report();
}

/// Counts the invocations of some dispatches itself, and then makes one more.
pub fn own_statistics(dispatches: u32) {
    let gpu = Gpu::with(Wishes {
        features: vk::PhysicalDeviceFeatures::default().pipeline_statistics_query(true),
        ..Wishes::default()
    });
    let device = &gpu.device;
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::PIPELINE_STATISTICS)
        .pipeline_statistics(vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS)
        .query_count(1);
    unsafe {
        let pool = device.create_query_pool(&info, None).unwrap();
        gpu.run(|commands| {
            device.cmd_reset_query_pool(commands, pool, 0, 1);
            device.cmd_begin_query(commands, pool, 0, Default::default());
            gpu.dispatch(commands, dispatches);
            device.cmd_end_query(commands, pool, 0);
            gpu.dispatch(commands, 1);
        });
        device.destroy_query_pool(pool, None);
    }
    gpu.report();
}

/// Four threads submit to one queue with no lock, which only an internally synchronised queue allows.
pub fn shared_queue(gpu: &Gpu) {
    let work = |dispatches| {
        let pool = gpu.new_pool(gpu.queues[0].0, Default::default());
        let (commands, fence) = (gpu.allocate(pool, Level::PRIMARY), gpu.fence());
        gpu.fill(commands, Usage::empty(), |_| {
            gpu.dispatch(commands, dispatches)
        });
        for _ in 0..50 {
            gpu.submit(&[commands], fence);
            gpu.wait_for(fence);
        }
    };
    std::thread::scope(|scope| (1..=4).for_each(|count| drop(scope.spawn(move || work(count)))));
}

/// The device's features lie in read-only memory, at its very end, and leave off all that a layer wants.
pub fn read_only_features(dispatches: u32) {
    type Chain<'a> = (
        vk::PhysicalDeviceVulkan11Features<'a>,
        vk::PhysicalDeviceVulkan12Features<'a>,
        vk::PhysicalDeviceFeatures2<'a>,
    );
    let chain = unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let pages = libc::mmap(
            std::ptr::null_mut(),
            2 * page,
            libc::PROT_NONE,
            flags,
            -1,
            0,
        );
        libc::mprotect(pages, page, libc::PROT_READ | libc::PROT_WRITE);
        let chain = pages.byte_add(page).cast::<Chain>().sub(1);
        chain.write(Default::default());
        (*chain).0.p_next = (&raw mut (*chain).1).cast();
        (*chain).1.p_next = (&raw mut (*chain).2).cast();
        libc::mprotect(pages, page, libc::PROT_READ);
        &raw mut (*chain).0
    };
    let gpu = Gpu::with(Wishes {
        api: vk::API_VERSION_1_2,
        extensions: &[],
        chain: chain.cast(),
        ..Wishes::default()
    });
    gpu.run(|commands| gpu.dispatch(commands, dispatches));
    gpu.report();
}

/// One dispatch is given to the first two queues at once, and then to each in turn.
pub fn both_queues(gpu: &Gpu) {
    let (commands, gate) = (
        [gpu.record(Usage::SIMULTANEOUS_USE, |c| gpu.dispatch(c, 1))],
        gpu.timeline(),
    );
    let info = [vk::SubmitInfo::default().command_buffers(&commands)];
    let submit = |queue: usize| unsafe {
        (gpu.device).queue_submit(gpu.queues[queue].1, &info, vk::Fence::null())
    };
    gpu.submit_behind(gate, &commands);
    submit(1).unwrap();
    gpu.open_gate(gate);
    for queue in 0..2 {
        gpu.wait();
        submit(queue).unwrap();
    }
}
