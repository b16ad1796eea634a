//! `tract-recipe MODEL.onnx`: runs a BERT model in tract, with each node timed, and checks that the
//! results are those of an untimed run.

mod profiled;

use tract_onnx::prelude::*;

const TOKENS: usize = 16;
const INFERENCES: u64 = 5;

fn main() -> TractResult<()> {
    let profiler = kernelscope::global();
    let path = std::env::args().nth(1).expect("give the model's path");
    let mut model = tract_onnx::onnx().model_for_path(path)?;
    for input in 0..3 {
        model.set_input_fact(input, i64::fact([1, TOKENS]).into())?;
    }
    model.set_output_fact(0, InferenceFact::default())?;
    let plan = model.into_optimized()?.into_runnable()?;
    let kernels = profiled::load(profiler, plan.model());

    // The tokens, their mask and their types.
    let inputs = [2000, 1, 0].map(|value: i64| tensor2(&[[value; TOKENS]]).into_tvalue());
    let inputs = TVec::from_iter(inputs);
    let mut state = plan.spawn()?;
    let expected = state.run(inputs.clone())?;
    for _ in 0..INFERENCES {
        assert_eq!(
            profiled::run(&kernels, &mut state, inputs.clone())?,
            expected
        );
        profiler.frame();
    }
    let report = profiler.finish();
    assert!(report.recorded() > 0 && report.lost() == 0, "{report}");
    Ok(())
}
