//! What a launch of each export needs: its bindings, its constants and its workgroup size.

use kernelscope::executable::Export;

use crate::support::parse_fixture;

#[test]
fn every_target_gives_the_counts_of_bindings_and_constants() {
    for target in "cpu cpu_aarch64 vulkan vulkan_bda cuda hip amdgpu metal".split(' ') {
        let executable = parse_fixture(&format!("small-{target}-g3.vmfb"));
        let counts = |export: &Export| export.binding_count().zip(export.constant_count());
        let counts = Vec::from_iter(executable.exports().iter().map(counts));
        assert_eq!(counts, [Some((3, 4)), Some((2, 0))], "{target}");
    }
}

#[test]
fn older_files_give_the_counts_only_where_they_record_them() {
    for (name, bindings) in [
        ("cpu-3.1", Some(3)),
        ("cpu_arm32-g3", Some(3)),
        ("cuda-3.1", Some(3)),
        ("cpu-20240410", None),
        ("cuda-20240410", None),
    ] {
        let executable = parse_fixture(&format!("releases/pair-{name}.vmfb"));
        assert_eq!(executable.exports()[1].binding_count(), bindings, "{name}");
    }
}

#[test]
fn a_workgroup_size_is_given_unless_the_program_may_change_it() {
    for (name, size) in [
        ("mlp-cuda-g3.vmfb", Some([32, 8, 1])),
        ("small-vulkan-g0.vmfb", Some([64, 1, 1])),
        ("names/unary_cube.spv", Some([32, 2, 1])),
        ("names/step_int.spv", None),
    ] {
        let executable = parse_fixture(name);
        assert_eq!(executable.exports()[0].workgroup_size(), size, "{name}");
    }
}
