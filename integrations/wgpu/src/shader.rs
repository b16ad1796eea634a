//! Turns WGSL into kernels.

use kernelscope::executable::{Executable, ParseError};
use kernelscope::{Kernels, Profiler};

/// Loads a shader's compute entry points, with its text as their source.
///
/// `name` is the shader's path or label. An entry point that is called `main` is shown under it.
/// Text that cannot be read gives a warning, and kernels that have only their names.
pub fn load(profiler: &Profiler, name: &str, wgsl: &str) -> Kernels {
    load_with_overrides(profiler, name, wgsl, &[])
}

/// Like [`load`], for a pipeline that gives these values to the shader's `override` constants.
///
/// They make it other code, so they join each kernel's name, as in `apply_gain(GAIN=2)`.
/// [`Kernels::by_name`] still takes the entry point.
pub fn load_with_overrides(
    profiler: &Profiler,
    name: &str,
    wgsl: &str,
    constants: &[(&str, f64)],
) -> Kernels {
    profiler.load_with(name, || {
        let path = format!("{}.wgsl", name.trim_end_matches(".wgsl"));
        let shader = Executable::parse(wgsl.as_bytes())?.with_source(path, wgsl);
        Ok::<_, ParseError>(name_after_overrides(shader, constants))
    })
}

fn name_after_overrides(mut shader: Executable, constants: &[(&str, f64)]) -> Executable {
    if constants.is_empty() {
        return shader;
    }
    let mut values = Vec::from_iter(constants.iter().map(|(id, value)| format!("{id}={value}")));
    values.sort();
    let values = values.join(", ");
    for ordinal in 0..shader.exports().len() {
        let name = shader.exports()[ordinal].name().unwrap_or_default();
        let name = format!("{name}({values})");
        shader = shader.with_export_name(ordinal, name);
    }
    shader
}
