//! Appends as many launches as its argument says, as fast as `record` takes them: `flood 1000000`.
//!
//! It stands in for a driver that is faster than any at hand, in the benchmark of `record` itself.

#[cfg(target_os = "linux")]
fn main() {
    use kernelscope_probe::process::now_ns;
    use kernelscope_probe::record::Call;
    use kernelscope_probe::vulkan::record::{
        DeviceInfo, Launch, Record, ShaderInfo, Step, Subject, Work,
    };
    use kernelscope_probe::{CodeHash, Probe};

    const SHADERS: u32 = 10;
    const PER_SUBMISSION: u32 = 50;

    let launches: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let probe = Probe::get().expect("it runs under `kernelscope record`");
    let append = |record: Record| probe.append(&record.into());
    append(Record::Device(DeviceInfo {
        id: 0,
        ordinal: 0,
        uuid: [0; 16],
        name: "flood",
        driver: "",
        period_ns: 1.0,
        valid_bits: vec![64],
    }));
    let at_ns = now_ns();
    append(Record::Reading {
        device: 0,
        ticks: at_ns,
        at_ns,
    });
    for id in 1..=SHADERS {
        append(Record::Shader(ShaderInfo {
            id,
            code: CodeHash(0),
            identity: id.into(),
            entry_point: &format!("kernel_{id}"),
            debug_name: "",
            module_name: "",
            symbol: "",
            settings: Vec::new(),
        }));
    }
    for command_buffer in 0..u64::from(launches / PER_SUBMISSION) {
        let (thread, start_ns) = (probe.thread(), now_ns());
        let launch = |index| {
            Step::Launch(Launch {
                subject: Subject::Dispatch {
                    shader: 1 + index % SHADERS,
                    workgroups: Some([1 + index % 3, 1, 1]),
                    command_buffer,
                    command_index: index,
                },
                may_have_overlapped: false,
                ticks: Ok([index, index + 1].map(|at| start_ns + 10 * u64::from(at))),
                invocations: None,
            })
        };
        probe.announce(PER_SUBMISSION.into());
        append(Record::Work(Work {
            device: 0,
            queue: 0,
            call: Call {
                name: "vkQueueSubmit",
                thread,
                start_ns,
                end_ns: start_ns,
            },
            steps: (0..PER_SUBMISSION).map(launch).collect(),
            collected_ns: now_ns(),
        }));
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {}
