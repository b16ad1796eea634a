//! Small Vulkan programs that know nothing of kernelscope: `vulkan-programs NAME [NUMBER]`.
//!
//! Their shader counts its workgroups on the device, and each prints that count as `executed N`. A
//! dispatch has one workgroup unless it says otherwise, so the count owes nothing to the layer.
//!
//! Every `unsafe` block here calls Vulkan on handles that its program has made and not yet destroyed.
#![expect(clippy::undocumented_unsafe_blocks, reason = "given once, above")]

mod buffers;
mod costs;
mod endings;
mod gpu;
mod names;
mod objects;

type Program<F> = (&'static str, F);

/// The programs that take a device as `Gpu::new` makes it, and leave it to be destroyed.
const SIMPLE: &[Program<fn(&gpu::Gpu)>] = &[
    ("forms", buffers::forms),
    ("secondary", buffers::secondary),
    ("reused", buffers::reused),
    ("simultaneous", buffers::simultaneous),
    ("twice", buffers::twice),
    ("ahead", buffers::ahead),
    ("recycled", buffers::recycled),
    ("repeated-secondary", buffers::repeated_secondary),
    ("interleaved", buffers::interleaved),
    ("copies", buffers::copies),
    ("side-by-side", buffers::side_by_side),
    ("paced", buffers::paced),
    ("names", names::names),
    ("replaced", names::replaced),
    ("patched", names::patched),
    ("one-name-for-all", names::one_name_for_all),
    ("labels", names::labels),
    ("memory", objects::memory),
    ("queues", objects::queues),
    ("both-queues", objects::both_queues),
    ("threads", objects::threads),
    ("shared-queue", objects::shared_queue),
    ("render-pass", objects::render_pass),
];

const OTHERS: &[Program<fn(u32)>] = &[
    ("plain", buffers::plain),
    ("frames", buffers::frames),
    ("queued", buffers::queued),
    ("variants", names::variants),
    ("markers", names::markers),
    ("inline-code", names::inline_code),
    ("shader-objects", names::shader_objects),
    ("devices", objects::devices),
    ("vulkan-1.0", objects::oldest),
    ("protected", objects::protected),
    ("group", objects::group),
    ("unknown-chain", objects::unknown_chain),
    ("own-statistics", objects::own_statistics),
    ("read-only-features", objects::read_only_features),
    ("exit-in-flight", endings::exit_in_flight),
    ("exit-at-once", endings::exit_at_once),
    ("exit-stuck", endings::exit_stuck),
    ("exit-while-busy", endings::exit_while_busy),
    ("late-destructor", endings::late_destructor),
    ("killed", endings::killed),
    ("fork", endings::fork),
    ("complain", endings::complain),
    ("abrupt", endings::abrupt),
    ("workers", endings::workers),
    ("main-leaves", endings::main_leaves),
    ("on-request", endings::on_request),
    ("scribble", endings::scribble),
    ("count-signals", endings::count_signals),
    ("tokens", costs::tokens),
    ("stream", costs::stream),
    ("cost", costs::cost),
];

fn main() {
    let name = std::env::args().nth(1).unwrap_or_default();
    let number = std::env::args().nth(2).map_or(0, |n| n.parse().unwrap());
    if let Some((_, program)) = SIMPLE.iter().find(|&&(known, _)| known == name) {
        let gpu = gpu::Gpu::new();
        program(&gpu);
        return gpu.report();
    }
    let (_, program) = (OTHERS.iter().find(|&&(known, _)| known == name))
        .unwrap_or_else(|| panic!("there is no program called {name:?}"));
    program(number);
}
