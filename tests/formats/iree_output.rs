//! What real releases of the IREE compiler wrote.

use kernelscope::executable::{Executable, Module};

use crate::support::{assert_has, error, fixture, member, parse, parse_fixture, summary, text_at};

const AXPY: &str = "axpy_dispatch_0_elementwise_D_f32";
const ROW_SUM: &str = "row_sum_dispatch_0_reduction_16x64_i32";

/// Every stage names an embedded line, on which that export's own function is declared.
#[track_caller]
fn assert_stages(executable: &Executable, count: usize) {
    executable.verify().unwrap();
    assert_eq!(executable.sources().len(), 3 * executable.exports().len());
    for export in executable.exports() {
        let names: Vec<_> = export.stages().iter().map(|stage| stage.name()).collect();
        assert_eq!(names, ["0.source", "1.configured", "2.translated"][..count]);
        for stage in export.stages() {
            let declaration = format!("func @{}(", export.name().unwrap());
            assert_has(text_at(executable, stage.location()), &declaration);
        }
    }
}

#[test]
fn every_target_has_names_lines_stages_and_sources_at_level_3() {
    for (target, format, stages) in [
        ("cpu", "cpu", 3),
        ("cpu_system", "cpu", 3),
        ("cpu_aarch64", "cpu", 3),
        ("cuda", "cuda", 3),
        ("hip", "hip", 3),
        ("amdgpu", "amdgpu", 3),
        ("vulkan", "vulkan", 2),
        ("vulkan_bda", "vulkan", 2),
        ("metal", "metal", 2),
    ] {
        let executable = parse_fixture(&format!("small-{target}-g3.vmfb"));
        assert_eq!(executable.format().name(), format);
        let lines = summary(&executable);
        assert_eq!(lines.len(), 2, "{target}");
        assert_has(&lines[0], &format!("{AXPY} small.mlir:2 ["));
        assert_has(&lines[1], &format!("{ROW_SUM} small.mlir:17 ["));
        assert_stages(&executable, stages);
    }
}

#[test]
fn each_export_of_a_model_keeps_its_own_stages() {
    for (target, stages) in [("cpu", 3), ("cuda", 3), ("vulkan", 2), ("vulkan_bda", 2)] {
        let executable = parse_fixture(&format!("mlp-{target}-g3.vmfb"));
        assert_eq!(executable.exports().len(), 4);
        for (ordinal, export) in executable.exports().iter().enumerate() {
            assert_eq!(export.ordinal(), ordinal);
            assert_has(export.name().unwrap(), &format!("mlp_dispatch_{ordinal}_"));
        }
        assert_stages(&executable, stages);
    }
}

#[test]
fn lower_debug_levels_have_less_and_still_verify() {
    for target in ["cpu", "cuda", "vulkan"] {
        for (level, places) in [(0, ["-", "-"]), (2, ["small.mlir:2", "small.mlir:17"])] {
            let executable = parse_fixture(&format!("small-{target}-g{level}.vmfb"));
            let expected = [
                format!("{AXPY} {}", places[0]),
                format!("{ROW_SUM} {}", places[1]),
            ];
            assert_eq!(summary(&executable), expected);
            assert!(executable.sources().is_empty());
            executable.verify().unwrap();
        }
    }
}

#[test]
fn older_releases_and_32_bit_libraries_are_read() {
    for (name, format, stages) in [
        ("cpu-20240226", "cpu", 0),
        ("cpu-20240410", "cpu", 3),
        ("cpu-3.1", "cpu", 3),
        ("cpu_arm32-g3", "cpu", 3),
        ("cuda-20240410", "cuda-legacy", 0),
        ("rocm-20240410", "rocm-legacy", 0),
        ("vulkan-20240410", "vulkan-legacy", 2),
        ("cuda-3.1", "cuda", 0),
        ("amdgpu-3.1", "amdgpu", 0),
    ] {
        let executable = parse_fixture(&format!("releases/pair-{name}.vmfb"));
        assert_eq!(executable.format().name(), format);
        let lines = summary(&executable);
        assert_eq!(lines.len(), 2, "{name}");
        for (line, (function, number)) in lines.iter().zip([("add", 2), ("multiply", 7)]) {
            assert!(
                line.starts_with(&format!("{function}_dispatch_0_")),
                "{line}"
            );
            assert_has(line, &format!("_4_i32 pair.mlir:{number}"));
        }
        if stages > 0 {
            assert_stages(&executable, stages);
        }
    }
}

#[test]
fn a_module_from_before_april_2023_is_called_too_old() {
    let message = error(&fixture("releases/pair-vulkan-20230228.vmfb"));
    assert_has(&message, "before April 2023, which is too old");
    let oldest = summary(&parse_fixture("releases/pair-vulkan-20230404.vmfb"));
    assert_has(&oldest[1], "multiply_dispatch_0");
}

#[test]
fn an_executable_has_an_identifier_only_inside_a_module() {
    for (name, identifier) in [
        ("small-cpu-g2.vmfb", "small_linked"),
        ("small-cpu_unzipped-g2.vmfb", "small_linked"),
        ("small-cuda-g2.vmfb", "small_linked_cuda_nvptx_fb"),
    ] {
        let (inside, bare) = (parse_fixture(name), parse(&member(name, 0)));
        assert_eq!(
            (inside.identifier(), bare.identifier()),
            (Some(identifier), None)
        );
        assert_eq!(summary(&inside), summary(&bare));
    }
}

#[test]
fn a_module_lists_its_executables_apart_and_parse_joins_them() {
    let module = Module::parse(&fixture("small-vulkan-g2.vmfb")).unwrap();
    let entries = module.entries().iter().map(|entry| {
        let executable = entry.executable().unwrap();
        assert_eq!(executable.identifier(), entry.name());
        (entry.name().unwrap(), executable.exports()[0].ordinal())
    });
    let expected = [
        ("axpy_dispatch_0_vulkan_spirv_fb", 0),
        ("row_sum_dispatch_0_vulkan_spirv_fb", 0),
    ];
    assert_eq!(entries.collect::<Vec<_>>(), expected);
    let joined = module.into_executable().unwrap();
    assert_eq!(
        (joined.identifier(), joined.exports()[1].ordinal()),
        (None, 1)
    );
}

#[test]
fn the_amdgpu_symbol_is_the_entry_point_and_not_the_name() {
    let executable = parse_fixture("small-amdgpu-g3.vmfb");
    assert_eq!(
        executable.exports()[0].entry_point(),
        Some(&*format!("{AXPY}.kd"))
    );
}

#[test]
fn what_has_no_tables_is_named_for_what_it_is() {
    for (bytes, what) in [
        (fixture("small-hsaco-g2.vmfb"), "bare AMD GPU code object"),
        (member("small-hsaco-g2.vmfb", 0), "bare AMD GPU code object"),
        (fixture("small-vmvx-g2.vmfb"), "a VMVX bytecode module"),
        (member("small-vmvx-g2.vmfb", 0), "VMVX"),
    ] {
        assert_has(&error(&bytes), what);
        assert!(Executable::parse(&bytes).unwrap_err().is_without_metadata());
    }
}
