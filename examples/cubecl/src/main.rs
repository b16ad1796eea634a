//! A small classifier on cubecl's wgpu runtime, with its own matrix product and reduction.
//! It prints its results. Nothing here knows of kernelscope.

use cubecl::prelude::*;
use cubecl::std::tensor::TensorHandle;
use cubecl_runtime::runtime::Runtime;
use cubecl_wgpu::WgpuRuntime;
use cubek_matmul::definition::MatmulElems;
use cubek_matmul::strategy::Strategy;
use cubek_reduce::components::instructions::ReduceOperationConfig;
use cubek_reduce::launch::{RoutineStrategy, VectorizationStrategy};
use cubek_reduce::routines::{BlueprintStrategy, unit::UnitStrategy};
use cubek_reduce::{ReduceDtypes, ReduceStrategy};
use cubek_std::InputBinding;

const BATCH: usize = 32;
const FEATURES: usize = 64;
const HIDDEN: usize = 128;
const CLASSES: usize = 16;

#[cube(launch)]
fn relu(values: &mut Tensor<f32>) {
    if ABSOLUTE_POS < values.len() && values[ABSOLUTE_POS] < 0.0 {
        values[ABSOLUTE_POS] = 0.0;
    }
}

fn main() {
    let client = <WgpuRuntime>::client(&Default::default());
    let first = matrix(&client, [FEATURES, HIDDEN], 1);
    let second = matrix(&client, [HIDDEN, CLASSES], 2);
    for batch in 0..20 {
        let input = matrix(&client, [BATCH, FEATURES], 3 + batch);
        let hidden = matmul(&client, &input, &first);
        let count = CubeCount::new_1d((BATCH * HIDDEN / 64) as u32);
        relu::launch(
            &client,
            count,
            CubeDim::new_1d(64),
            hidden.clone().into_arg(),
        );
        let best = row_maxima(&client, matmul(&client, &hidden, &second));
        println!(
            "{:?}",
            f32::from_bytes(&client.read_one(best.handle).unwrap())
        );
    }
}

fn matrix(client: &Client, shape: [usize; 2], seed: u64) -> TensorHandle {
    let mut random = fastrand::Rng::with_seed(seed);
    let values = Vec::from_iter((0..shape[0] * shape[1]).map(|_| random.f32() - 0.5));
    let handle = client.create_from_slice(f32::as_bytes(&values));
    TensorHandle::new_contiguous(shape, handle, f32::elem_type_native())
}

fn matmul(client: &Client, left: &TensorHandle, right: &TensorHandle) -> TensorHandle {
    let element = f32::elem_type_native();
    let out = TensorHandle::empty(client, [left.shape()[0], right.shape()[1]], element);
    let [left, right] =
        [left, right].map(|side| InputBinding::new(side.clone().binding(), element));
    let result = out.clone().binding();
    let mut elements = MatmulElems::from_single_dtype(element);
    cubek_matmul::launch::launch_ref(&Strategy::Auto, client, left, right, result, &mut elements)
        .unwrap();
    out
}

fn row_maxima(client: &Client, rows: TensorHandle) -> TensorHandle {
    let element = f32::elem_type_native();
    let out = TensorHandle::empty(client, [rows.shape()[0], 1], element);
    let strategy = ReduceStrategy {
        routine: RoutineStrategy::Unit(BlueprintStrategy::Inferred(UnitStrategy)),
        vectorization: VectorizationStrategy {
            parallel_output_vectorization: false,
        },
        autotune_level: Default::default(),
    };
    let elements = ReduceDtypes {
        input: element,
        output: element,
        accumulation: element,
    };
    let rows = rows.binding();
    let result = out.clone().binding();
    let max = ReduceOperationConfig::Max;
    cubek_reduce::reduce(client, rows, result, 1, strategy, max, elements).unwrap();
    out
}
