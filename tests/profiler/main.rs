//! The profiler as users meet it, judged by what the real Tracy server saves.

#[test]
fn smoke() {
    let run = testkit::Scenario::new().run(|| {
        use kernelscope::executable::*;
        let p =
            kernelscope::Profiler::new(kernelscope::Options::new().stats("-").with_env()).unwrap();
        let k = p.load(
            "m",
            &Executable::builder()
                .source("a.rs", "x\nfn foo() {}\n")
                .source("b.rs", "bb")
                .export(Export::new("foo").at("a.rs", 2).with_tag("tag"))
                .build(),
        );
        k.by_ordinal(0).zone().flops(100).run(|| ());
        let t = kernelscope::device::Timeline::builder("q")
            .build(&p)
            .unwrap();
        let (_, l) = t.launch(k.by_ordinal(0), |_| ());
        t.complete(l.unwrap(), 100, 200);
        p.frame();
    });
    std::fs::copy(run.dir().join("capture.tracy"), "/tmp/w/smoke.tracy").unwrap();
    println!("{:?}\n{}", run.capture, run.stderr);
}
