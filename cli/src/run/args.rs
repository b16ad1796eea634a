//! The command line of `run`.

use std::path::PathBuf;

use kernelscope::Options;

use super::binding::BindingSpec;
use super::element::parse_integer;
use super::job::Device;
use crate::profiling::{Profiling, variable};

/// The arguments of `run`.
#[derive(clap::Args)]
#[command(after_help = "Example:
  kernelscope run mlp.vmfb --export 3 --workgroups 8 \\
      --binding 64x32xf32=1 --binding 64x32xf32 --repeat 100")]
pub struct Args {
    /// An IREE module (.vmfb) or a bare executable. Its code is run, so trust it
    pub(super) file: PathBuf,

    /// The kernel to run, as `kernelscope inspect` lists it
    #[arg(long, value_name = "NAME|ORDINAL")]
    pub(super) export: String,

    /// Where to run it [default: the first of these that the file has code for]
    #[arg(long, value_parser = parse_device, value_name = "cpu|vulkan|cuda")]
    pub(super) device: Option<Device>,

    /// How many workgroups to dispatch
    #[arg(long, value_parser = parse_workgroups, value_name = "X[,Y[,Z]]")]
    pub(super) workgroups: [u32; 3],

    /// The next buffer, such as 64x128xf32. It holds zeros, the values given, or a .npy file
    #[arg(long = "binding", value_name = "SHAPExTYPE[=VALUE|=@FILE.npy]")]
    pub(super) bindings: Vec<BindingSpec>,

    /// The next 32-bit constant: an integer, or an f32 such as 0.5
    #[arg(long = "constant", value_parser = parse_constant, value_name = "N")]
    #[arg(value_delimiter = ',', allow_negative_numbers = true)]
    pub(super) constants: Vec<u32>,

    /// How many times to dispatch, on the same buffers
    #[arg(long, default_value = "1", value_parser = parse_repeat, value_name = "N")]
    pub(super) repeat: u64,

    /// Save a binding after the last dispatch
    #[arg(long = "output", value_parser = parse_output, value_name = "BINDING_INDEX=FILE.npy")]
    pub(super) outputs: Vec<Output>,

    /// Run a CPU library that fails verification, such as one without export names
    #[arg(long)]
    pub(super) no_verify: bool,

    #[command(flatten)]
    pub(super) profiling: Profiling,

    /// Record only these dispatches, counting from 0: 5.. leaves out a warm-up of five
    #[arg(long, value_name = "RANGE", allow_hyphen_values = true)]
    frames: Option<String>,

    /// Whether to start Tracy, which opens a port on loopback [default: on]
    #[arg(long, value_name = "on|off")]
    tracy: Option<String>,
}

impl Args {
    /// The profiler's options, from the flags and the environment.
    pub(super) fn options(&self) -> Options {
        let mut options = self.profiling.options();
        for (name, flag) in [("frames", &self.frames), ("tracy", &self.tracy)] {
            options = flag.iter().fold(options, |all, text| all.set(name, text));
        }
        options
    }

    /// Whether the user has chosen a range of frames.
    pub(super) fn has_frames(&self) -> bool {
        self.frames.is_some() || variable("frames").is_some()
    }
}

#[derive(Clone)]
pub(super) struct Output {
    pub binding: usize,
    pub path: PathBuf,
}

fn parse_device(text: &str) -> Result<Device, &'static str> {
    let named = |device: &Device| text.trim().eq_ignore_ascii_case(device.name());
    let device = Device::ALL.into_iter().find(named);
    device.ok_or("expected cpu, vulkan or cuda")
}

fn parse_workgroups(text: &str) -> Result<[u32; 3], &'static str> {
    const EXPECTED: &str = "expected X, X,Y or X,Y,Z, each from 1 to 4294967295";
    let mut counts = [1; 3];
    for (axis, count) in text.split([',', 'x', 'X']).enumerate() {
        let count = count.trim().parse().ok().filter(|&count| count > 0);
        *counts.get_mut(axis).ok_or(EXPECTED)? = count.ok_or(EXPECTED)?;
    }
    Ok(counts)
}

fn parse_constant(text: &str) -> Result<u32, &'static str> {
    let text = text.trim();
    let bits = match parse_integer(text) {
        Some(value) => (i32::MIN.into()..=u32::MAX.into())
            .contains(&value)
            .then_some(value as u32),
        None => text.parse().ok().map(f32::to_bits),
    };
    bits.ok_or("expected a 32-bit integer or an f32; pass 64 bits as two constants, low word first")
}

fn parse_repeat(text: &str) -> Result<u64, &'static str> {
    let count = parse_integer(text.trim()).and_then(|count| count.try_into().ok());
    let count = count.filter(|&count| count > 0);
    count.ok_or("expected a whole number from 1")
}

fn parse_output(text: &str) -> Result<Output, &'static str> {
    let output = text.split_once('=').and_then(|(binding, path)| {
        let path = path.trim();
        let path = path.strip_prefix('@').unwrap_or(path);
        let binding = binding.trim().parse().ok().filter(|_| !path.is_empty())?;
        let path = path.into();
        Some(Output { binding, path })
    });
    output.ok_or("expected a binding's index and a file, such as 1=result.npy")
}
