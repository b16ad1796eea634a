//! Describing kernels by hand, and finding their lines.

use kernelscope::executable::{Executable, Export, Format};

use crate::support::{fixture, summary};

/// Each kernel must be found on the line that ends with `@@` and its name.
#[track_caller]
fn assert_finds(path: &str, text: &str) {
    let marked = (1..).zip(text.lines());
    let marked = marked.filter_map(|(line, text)| Some((text.split_once(" @@ ")?.1, line)));
    let (mut builder, mut expected) = (Executable::builder().source(path, text), Vec::new());
    for (name, line) in marked {
        builder = builder.export(Export::new(name).in_file(path));
        expected.push(format!("{name} {path}:{line}"));
    }
    assert!(!expected.is_empty());
    assert_eq!(summary(&builder.build()), expected);
}

#[test]
fn rust_definitions_win_over_comments_strings_calls_and_declarations() {
    assert_finds(
        "kernels.rs",
        r###"
        /// Calls `fn softmax() {`.
        /* outer /* fn softmax() {} */ fn softmax() {} */
        const HELP: &str = "a \" and
            fn softmax() {}";
        const RAW: &str = r#"" fn softmax() {} "#;
        trait Kernel { fn run(&self); }
        fn softmax_rows<'a>(x: &'a [f32]) { // @@ softmax_rows
            let quote = '"';
            if softmax(x) { match gelu(x) { _ => {} } }
        }
        #[inline(never)]
        pub unsafe extern "C" fn softmax<const N: usize, F: Fn(f32) -> f32>( // @@ softmax
            x: [f32; N],
        ) -> [f32; N] where F: Copy {}
        fn gelu(x: f32) -> impl Fn(u8) {} // @@ gelu
        impl Kernel for Add { fn run(&self) {} } // @@ Add::run
        impl<T> Mul<T> { fn run(&self) {} } // @@ Mul::run
        mod fast { pub fn gelu() {} } // @@ crate::fast::gelu
        fn r#loop() {} // @@ loop
        "###,
    );
}

#[test]
fn cuda_kernels_win_over_prototypes_launches_and_device_functions() {
    assert_finds(
        "kernels.cu",
        r#"
        // it's __global__ void scale(float *x) {
        __global__ void scale(float *x);
        __device__ float scale(float x) { return x; }
        void launch() { scale<<<1, 32>>>(x); if (ready(x)) { norm(x); } }
        extern "C" {
        template <class T, int N = (1 > 0)>
        static __global__ void __launch_bounds__(256, 2)
        scale(T *__restrict__ x, // @@ void scale<float>(float*)
              int n = size(3))
        {
        }
        }
        float *norm(float *x) noexcept(true) { return x; } // @@ norm
        namespace a { __global__ void run() {} } // @@ a::run
        namespace outer::b { __global__ void run() {} } // @@ outer::b::run
        void user() { add_f32(); }
        BINARY_OP(float, add_f32, x + y) // @@ add_f32
        "#,
    );
}

#[test]
fn metal_kernels_are_found_by_their_marks_and_host_names_and_through_macros() {
    let text = String::from_utf8(fixture("names/kernels.metal")).unwrap();
    assert_finds("kernels.metal", &text);
    assert_finds("kernels.metal", &text.replace('\n', "\r\n"));
}

#[test]
fn shader_python_and_mlir_definitions_are_found() {
    assert_finds(
        "a.comp",
        "#version 450\n// void main() {\nlayout(local_size_x = 8) in;\nvoid main();\nvoid main() // @@ main\n{}",
    );
    assert_finds(
        "a.wgsl",
        "/* /* */ fn blur() {} */\nfn f() { blur(); }\n@compute @workgroup_size(8)\nfn blur(@builtin(x) i: u32) {} // @@ blur",
    );
    assert_finds(
        "a.py",
        "# def add():\n'''\ndef add():\n'''\nadd(1 // 2)\n@triton.jit\ndef add(x): # @@ add\n  pass",
    );
    assert_finds(
        "a.mlir",
        "func.func @f() { call @g() }\nfunc.func private @g() {} // @@ g",
    );
}

#[test]
fn a_kernel_without_a_file_is_looked_for_in_every_source() {
    let executable = Executable::builder()
        .export(Export::new("anywhere"))
        .export(Export::new("both").in_file("b.rs"))
        .export(Export::new("Layer norm").with_entry_point("norm"))
        .export(Export::new("absent"))
        .export(Export::new("absent").in_file("a.rs"))
        .export(Export::new("both").in_file("unknown.rs"))
        .source("a.rs", "fn both() { anywhere() }\r\nfn norm() {}")
        .source("b.rs", "\nfn anywhere() {}\nfn both() {}")
        .build();
    let expected = [
        "anywhere b.rs:2",
        "both b.rs:3",
        "Layer norm a.rs:2",
        "absent -",
        "absent a.rs:0",
        "both unknown.rs:0",
    ];
    assert_eq!(summary(&executable), expected);
}

#[test]
fn what_the_caller_gives_is_kept() {
    let export = Export::new("k")
        .at("a.rs", 9)
        .with_tag("f32")
        .with_stage("ir", "k.ll", 4);
    let executable = Executable::builder()
        .source("a.rs", "fn k() {}")
        .export(Export::new(""))
        .export(export)
        .build();
    assert_eq!(summary(&executable), ["- -", "k a.rs:9 [ir k.ll:4]"]);
    let export = &executable.exports()[1];
    assert_eq!(
        (executable.format(), export.ordinal(), export.tag()),
        (Format::Custom, 1, Some("f32"))
    );
}

#[test]
fn attaching_a_path_again_replaces_its_text() {
    let built = Executable::builder().export(Export::new("k")).build();
    let executable = built
        .with_source("a.rs", "fn k() {}")
        .with_source("a.rs", "\n\nfn k() {}");
    assert_eq!(executable.sources().len(), 1);
    assert_eq!(summary(&executable), ["k a.rs:3"]);
}
