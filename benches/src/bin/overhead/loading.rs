//! How the time to parse and load grows with the number of exports.

use std::fmt::Write;

use benches::compare::time;
use kernelscope::executable::{Executable, Export};
use kernelscope::{Options, Profiler};

use benches::compare::alternate;

fn ptx(exports: usize) -> impl Fn() -> Executable {
    let mut text = ".version 7.6\n.target sm_80\n.address_size 64\n".to_owned();
    for at in 0..exports {
        writeln!(
            text,
            ".visible .entry kernel_{at:05}(.param .u64 out)\n{{\n\tret;\n}}"
        )
        .unwrap();
    }
    move || Executable::parse(text.as_bytes()).unwrap()
}

fn built(exports: usize) -> impl Fn() -> Executable {
    let names: Vec<_> = (0..exports).map(|at| format!("kernel_{at:05}")).collect();
    let text: String = names
        .iter()
        .flat_map(|name| ["fn ", name, "(x: &mut [f32]) {}\n"])
        .collect();
    move || {
        let exports = names
            .iter()
            .map(|name| Export::new(name).in_file("kernels.rs"));
        exports
            .fold(
                Executable::builder().source("kernels.rs", &text),
                |builder, export| builder.export(export),
            )
            .build()
    }
}

fn compare<F: Fn() -> Executable>(name: &str, make: impl Fn(usize) -> F) {
    let [mut large, mut small] = [10_000, 1_000].map(|exports| {
        let parse = make(exports);
        move || {
            let profiler = Profiler::new(Options::new()).unwrap();
            time(|| drop(profiler.load("model", &parse())))
        }
    });
    let [large, small] = alternate(31, 1, [&mut large, &mut small]);
    large.report(name, &small);
}

pub fn linearity() {
    compare("load_ptx_10000/1000", ptx);
    compare("load_built_10000/1000", built);
}
