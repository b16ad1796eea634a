//! What must hold for anything that parses.

use kernelscope::executable::Executable;

/// Uses every part of an executable, and panics if one breaks its promises.
pub fn check(executable: &Executable) {
    let _ = executable.verify();
    for (ordinal, export) in executable.exports().iter().enumerate() {
        assert_eq!(export.ordinal(), ordinal);
        assert_ne!(export.name(), Some(""));
        let stages = export.stages().iter().filter_map(|stage| stage.location());
        for location in stages.chain(export.location()) {
            assert!(!location.file().is_empty());
            assert!(i32::try_from(location.line()).is_ok());
        }
    }
    for source in executable.sources() {
        let name = source.file_name();
        assert!((1..=120).contains(&name.len()), "{name:?}");
        assert!(
            !name.starts_with('.') && !name.contains(['/', '\\', '\0']),
            "{name:?}"
        );
    }
}
