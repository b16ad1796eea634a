//! Finds a track's process and device in its name, which is all that a stored trace has.
//!
//! `CUDA 0 stream 7: NVIDIA H100 (pid 12) (lane 2)` belongs to process 12, and to `CUDA 0: NVIDIA H100`.

/// The process that a track's name gives, if it gives one.
pub fn process_of(track: &str) -> Option<u32> {
    without_number(track, " (pid ", ")").1
}

/// The name of the device that a queue belongs to. A queue whose name does not say is a device by itself.
pub fn device_of(queue: &str) -> String {
    let parts = [
        (" (lane ", ")"),
        (" (pid ", ")"),
        (" regions ", ""),
        (" queue ", ""),
        (" stream ", ""),
        (" thread ", ""),
    ];
    let remove = |name: String, (before, after)| without_number(&name, before, after).0;
    parts.into_iter().fold(queue.to_owned(), remove)
}

/// Takes the last `<before><number><after>` out of `name`, and gives the rest and the number.
fn without_number(name: &str, before: &str, after: &str) -> (String, Option<u32>) {
    let split = name.rsplit_once(before).and_then(|(head, rest)| {
        let tail = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = rest[..rest.len() - tail.len()].parse().ok()?;
        Some((format!("{head}{}", tail.strip_prefix(after)?), Some(number)))
    });
    split.unwrap_or_else(|| (name.to_owned(), None))
}

#[test]
fn every_timer_and_record_name_their_device() {
    for (track, device, process) in [
        (
            "CUDA 0 stream 7: NVIDIA H100 (pid 12) (lane 2)",
            "CUDA 0: NVIDIA H100",
            Some(12),
        ),
        (
            "CUDA 1 stream 0 (NVIDIA H200) thread 3",
            "CUDA 1 (NVIDIA H200)",
            None,
        ),
        (
            "Vulkan 0 queue 1: llvmpipe (LLVM 15) regions 2",
            "Vulkan 0: llvmpipe (LLVM 15)",
            None,
        ),
        ("upload queue of mine", "upload queue of mine", None),
    ] {
        assert_eq!((&*device_of(track), process_of(track)), (device, process));
    }
}
