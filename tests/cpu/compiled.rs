//! The IREE compiler's own libraries. The fixtures are for x86-64.

#![cfg(target_arch = "x86_64")]

use kernelscope::executable::Module;
use kernelscope::run::cpu::{Binding, Dispatch, Library, Loader};
use kernelscope::run::{Error, ErrorKind};

use crate::sample::*;

fn fixture(name: &str) -> Result<Library, Error> {
    let path = format!("{}/tests/fixtures/{name}.vmfb", env!("CARGO_MANIFEST_DIR"));
    load(
        Loader::new(),
        Module::open(path).unwrap().entries()[0].bytes(),
    )
}

#[test]
fn axpy_takes_its_length_from_the_constants() {
    const N: usize = 5000;
    for name in ["small-cpu-g0", "small-cpu-g3", "small-cpu_system-g3"] {
        let library = fixture(name).unwrap();
        let axpy = library
            .export_by_name("axpy_dispatch_0_elementwise_D_f32")
            .unwrap();
        assert_eq!(
            (axpy.constant_count(), axpy.binding_count()),
            (Some(4), Some(3))
        );
        assert_error(axpy.parameters(), ErrorKind::NotAvailable, "axpy");

        let x = Aligned::<[f32; N]>(std::array::from_fn(|i| i as f32));
        let (y, mut out) = (Aligned([0.5f32; N]), Aligned([0f32; N]));
        let bindings = [
            Binding::read_only(&x.0),
            Binding::read_only(&y.0),
            Binding::new(&mut out.0),
        ];
        let dispatch = Dispatch::new([2, 1, 1]).constants(&[N as u32, 0, N as u32, 0]);
        run(&library, axpy.ordinal(), dispatch.bindings(&bindings)).unwrap();
        assert_eq!(out.0, x.0.map(|x| 2.0 * x + 0.5));
    }
}

/// The system library's softmax calls libm without declaring it.
#[test]
fn softmax_is_right_in_embedded_and_system_libraries() {
    for name in ["mlp-cpu-g3", "mlp-cpu_system-g2"] {
        let library = fixture(name).unwrap();
        assert_eq!((library.abi_version(), library.export_count()), (6, 4));
        let logits = Aligned::<[f32; 2048]>(std::array::from_fn(|i| (i as f32).sin() * 4.0));
        let mut out = Aligned([0f32; 2048]);
        let bindings = [Binding::read_only(&logits.0), Binding::new(&mut out.0)];
        run(&library, 3, Dispatch::new([8, 1, 1]).bindings(&bindings)).unwrap();

        for (logits, out) in logits.0.chunks(32).zip(out.0.chunks(32)) {
            let total: f32 = logits.iter().map(|x| x.exp()).sum();
            for (logit, found) in logits.iter().zip(out) {
                assert!((logit.exp() / total - found).abs() < 1e-6);
            }
        }
    }
}

#[test]
fn another_architecture_is_named() {
    let text = "compiled for aarch64, and this machine is x86_64";
    assert_error(
        fixture("small-cpu_aarch64-g3"),
        ErrorKind::Unsupported,
        text,
    );
}
