//! The events of PyTorch's profiler, from NVIDIA's and AMD's GPUs.

use anyhow::Result;
use itertools::Itertools;
use kernelscope::internal::display_name;
use kernelscope::internal::statistics::DeviceDescription;
use serde_json::Value;

use super::event::{Event, value};
use super::slices::{NONE, Role, Slice, Slices, Subject, TrackFacts};
use super::stream::Stream;

/// A call that launches nothing and is shorter than this explains no gap, so it is not kept.
const MIN_CALL_NS: i64 = 2_000;

#[derive(Default)]
pub struct Reader {
    /// Whether an event has been seen that only PyTorch writes.
    pub is_source: bool,
}

impl Reader {
    pub fn take(&mut self, event: &Event<'_>, slices: &mut Slices) -> Result<()> {
        // The names with capitals are those of releases before 1.13.
        let (role, is_on_device, tag) = match (&*event.ph, &*event.cat) {
            ("X", "kernel" | "Kernel") => (Role::Launch, true, None),
            ("X", "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset") => {
                (Role::Launch, true, Some("copy"))
            }
            ("X", "cuda_runtime" | "cuda_driver" | "Runtime" | "overhead") => {
                (Role::Call, false, None)
            }
            ("X", "user_annotation") => (Role::Region, false, None),
            ("X", "cpu_op" | "python_function" | "Operator") => {
                self.is_source = true;
                if let Some(start_ns) = event.start_ns().ok().filter(|&ns| ns > 0) {
                    slices.note_time(start_ns);
                }
                // Those older releases have no category for annotations.
                if !is_step(event) {
                    return Ok(());
                }
                (Role::Region, false, None)
            }
            _ => return Ok(()),
        };
        let link = value(event.args.correlation).unwrap_or(0);
        self.is_source |= link != 0 || role == Role::Region;
        // CUPTI gives a time of 0 to a kernel that it could not time.
        if is_on_device && self.is_source && event.start_ns()? == 0 {
            slices.untimed += 1;
            return Ok(());
        }
        let times_ns = event.times_ns()?;
        if is_step(event) {
            slices.note_time(times_ns.start);
            slices.frames.push(times_ns);
            return Ok(());
        }
        let launches = ["Launch", "Memcpy", "Memset"]
            .iter()
            .any(|it| event.name.contains(it));
        if role == Role::Call && !launches && times_ns.end - times_ns.start < MIN_CALL_NS {
            return Ok(());
        }
        let subject = || Subject {
            role,
            name: event.name.to_string(),
            tag: tag.map(str::to_owned),
            ..Subject::default()
        };
        let slice = Slice {
            times_ns,
            link,
            subject: slices.subjects.index(&[&event.cat, &event.name], subject),
            track: slices.tracks.index(&event.track(), TrackFacts::default),
            facts: slices.facts_of(&event.args),
            path: NONE,
        };
        slices.add(slice, is_on_device)
    }

    /// Names the tracks and the kernels as `record` would.
    pub fn finish(self, stream: &Stream, slices: &mut Slices) {
        let properties = stream.header("deviceProperties").and_then(Value::as_array);
        let devices = || properties.into_iter().flatten();
        let driver = [
            ("cuda_driver_version", "CUDA"),
            ("hip_driver_version", "HIP"),
        ];
        let driver =
            (driver.iter()).find_map(|(key, api)| Some(format!("{api} {}", stream.header(key)?)));
        slices.header.pid = 0;
        for (key, track) in &mut slices.tracks.rows {
            let (device, number) = (&key[0], key[1].trim_start_matches("stream "));
            if !track.is_device {
                track.name = format!("thread {number}");
                continue;
            }
            // AMD's events may number a device differently from the list, which then has one model.
            let listed = devices().find(|it| it["id"].as_u64() == device.parse().ok());
            let model = listed
                .or(devices().next())
                .and_then(|it| it["name"].as_str());
            track.name = format!("GPU {device} stream {number}");
            if let Some(model) = model {
                track.name += &format!(": {model}");
                slices.header.devices.push(DeviceDescription {
                    name: model.to_owned(),
                    driver: driver.clone().unwrap_or_default(),
                });
            }
        }
        slices.header.devices.sort();
        slices.header.devices.dedup();

        let is_kernel = |it: &&mut Subject| it.role == Role::Launch && it.tag.is_none();
        let kernels = slices.subjects.rows.values_mut().filter(is_kernel);
        for (short, mut kernels) in kernels.into_group_map_by(|it| short_name(&it.name)) {
            // Overloads keep their parameters, which tell them apart.
            if let [only] = &mut kernels[..] {
                only.name = short;
            }
        }
    }
}

fn is_step(event: &Event<'_>) -> bool {
    event.name.starts_with("ProfilerStep#")
}

/// A kernel's name without its return type and its parameters. PyTorch leaves some names mangled.
fn short_name(name: &str) -> String {
    let Some(signature) = name.strip_suffix(')') else {
        return display_name(name);
    };
    let mut depth = 0_usize;
    let opening = signature.rfind(|c| {
        let is_opening = c == '(' && depth == 0;
        depth = (depth + usize::from(c == ')')).saturating_sub(usize::from(c == '('));
        is_opening
    });
    let function = opening.filter(|&at| at > 0).map_or(name, |at| &name[..at]);
    function
        .strip_prefix("void ")
        .unwrap_or(function)
        .to_owned()
}

#[test]
fn names_lose_their_return_type_and_parameters() {
    for (given, short) in [
        (
            "void (anonymous namespace)::add<f(int)::{lambda()#1}>(int, g<void (*)()>)",
            "(anonymous namespace)::add<f(int)::{lambda()#1}>",
        ),
        ("_Z4gemmPf", "gemm"),
        ("triton_poi_fused_0", "triton_poi_fused_0"),
        ("(odd)", "(odd)"),
    ] {
        assert_eq!(short_name(given), short);
    }
}
