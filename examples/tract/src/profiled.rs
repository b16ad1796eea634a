use kernelscope::executable::{Executable, Export};
use kernelscope::{Kernels, Profiler};
use tract_onnx::prelude::*;
use tract_onnx::tract_core::plan::eval;

/// Makes each node a kernel, with its operator as the tag. A node's id is its ordinal.
pub fn load(profiler: &Profiler, model: &TypedModel) -> Kernels {
    let nodes = model.nodes().iter();
    let exports = nodes.map(|node| Export::new(&node.name).with_tag(node.op.name()));
    let builder = exports.fold(Executable::builder(), |all, export| all.export(export));
    profiler.load("model", &builder.build())
}

/// Stands in for `state.run(inputs)`.
pub fn run(
    kernels: &Kernels,
    state: &mut TypedSimpleState,
    inputs: TVec<TValue>,
) -> TractResult<TVec<TValue>> {
    state.run_plan_with_eval(inputs, |context, op_state, node, inputs| {
        let shape: TVec<usize> = inputs.first().map_or(tvec![], |input| input.shape().into());
        let zone = kernels.by_ordinal(node.id).zone().shape(&shape);
        zone.run(|| eval(context, op_state, node, inputs))
    })
}
