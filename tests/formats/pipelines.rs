//! What the runners read to launch an export.

use kernelscope::executable::Pipeline;

use crate::support::wire::{Value, Wire};
use crate::support::{assert_has, fixture, member, parse};

#[test]
fn cuda_exports_have_their_block_and_counts() {
    let pipeline = Pipeline::parse(&member("mlp-cuda-g3.vmfb", 0), 0).unwrap();
    assert_eq!(pipeline.workgroup_size(), Some([32, 8, 1]));
    assert_eq!(
        (pipeline.binding_count(), pipeline.constant_count()),
        (Some(3), Some(0))
    );
    assert_eq!(
        parse(pipeline.code()).exports()[0].entry_point(),
        Some(pipeline.entry_point())
    );
    let axpy = Pipeline::parse(&member("small-cuda-g0.vmfb", 0), 0).unwrap();
    assert_eq!(axpy.constant_count(), Some(4));
}

#[test]
fn both_vulkan_conventions_give_the_same_counts() {
    for (target, addresses) in [("vulkan", false), ("vulkan_bda", true)] {
        for (index, bindings, constants) in [(0, 3, 4), (1, 2, 0)] {
            let pipeline =
                Pipeline::parse(&member(&format!("small-{target}-g3.vmfb"), index), 0).unwrap();
            assert_eq!(pipeline.uses_buffer_addresses(), addresses);
            assert_eq!(
                (pipeline.binding_count(), pipeline.constant_count()),
                (Some(bindings), Some(constants))
            );
            assert_eq!(
                parse(pipeline.code()).exports()[0].entry_point(),
                Some(pipeline.entry_point())
            );
        }
    }
}

#[test]
fn legacy_exports_have_code_but_no_counts() {
    for (name, index, ordinal) in [("cuda", 1, 0), ("vulkan", 0, 1)] {
        let bytes = member(&format!("releases/pair-{name}-20240410.vmfb"), index);
        let pipeline = Pipeline::parse(&bytes, ordinal).unwrap();
        assert_has(pipeline.entry_point(), "multiply");
        assert_eq!(
            (pipeline.binding_count(), pipeline.constant_count()),
            (None, None)
        );
        let code = parse(pipeline.code());
        assert!(
            code.exports()
                .iter()
                .any(|export| export.entry_point() == Some(pipeline.entry_point()))
        );
    }
}

#[test]
fn what_cannot_be_launched_is_explained() {
    let error = |bytes: &[u8], ordinal| Pipeline::parse(bytes, ordinal).unwrap_err().to_string();
    assert_has(
        &error(&member("small-cuda-g0.vmfb", 0), 2),
        "exports[2] is out of range: the count is 2",
    );
    assert_has(
        &error(&member("small-metal-g3.vmfb", 0), 0),
        "metal executable: only CUDA",
    );
    assert_has(
        &error(&fixture("small-cuda-g0.vmfb"), 0),
        "not one IREE executable",
    );
    let mut wire = Wire::default();
    let export = wire.export("a", Value::Absent);
    assert_has(
        &error(&wire.cuda(&[export], &[]), 0),
        "modules[0] is out of range",
    );
}
