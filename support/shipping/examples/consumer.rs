//! A new crate's `main.rs`: runs the softmax of the module in its directory 100 times.

use kernelscope::executable::Module;
use kernelscope::run::cpu::{Binding, Dispatch, Library};

#[repr(align(64))]
struct Matrix([f32; 64 * 32]);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let profiler = kernelscope::global();
    let _finish = profiler.finish_on_drop();
    let module = Module::open("mlp-cpu-g3.vmfb")?;
    // SAFETY: the file is the IREE compiler's output for this machine.
    let library = unsafe { Library::load(profiler, "mlp", module.entries()[0].bytes()) }?;

    let (logits, mut softmax) = (Matrix([1.0; 64 * 32]), Matrix([0.0; 64 * 32]));
    let bindings = [Binding::read_only(&logits.0), Binding::new(&mut softmax.0)];
    for _ in 0..100 {
        // SAFETY: with 8 workgroups, export 3 reads one 64x32 matrix and writes another.
        unsafe { library.dispatch(3, &Dispatch::new([8, 1, 1]).bindings(&bindings)) }?;
    }
    assert_eq!(softmax.0, [1.0 / 32.0; 64 * 32]);
    Ok(())
}
