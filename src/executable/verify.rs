//! The strict check of debug information that loading is lenient about.

use super::{Executable, Export, VerifyError};

impl Executable {
    /// Checks that the debug information that is present is complete.
    ///
    /// Having none is fine. Profiling does not need this check: it treats what is empty as missing.
    ///
    /// # Errors
    ///
    /// Names the first empty file name, empty stage name, or missing stage entry or location.
    pub fn verify(&self) -> Result<(), VerifyError> {
        for export in &self.exports {
            if let Some((field, fault)) = first_fault(export) {
                let field = format!("exports[{}].{field}", export.ordinal);
                return Err(VerifyError { field, fault });
            }
        }
        match self.sources.iter().position(|file| file.path().is_empty()) {
            Some(index) => Err(VerifyError {
                field: format!("sources[{index}].path"),
                fault: "empty",
            }),
            None => Ok(()),
        }
    }
}

fn first_fault(export: &Export) -> Option<(String, &'static str)> {
    if export.location.as_ref().is_some_and(|l| l.file.is_empty()) {
        return Some(("location.file".into(), "empty"));
    }
    export.stages.iter().enumerate().find_map(|(index, stage)| {
        let (field, fault) = match (stage.name(), &stage.location) {
            ("", None) => ("", "missing"),
            ("", Some(_)) => (".name", "empty"),
            (_, None) => (".location", "missing"),
            (_, Some(location)) if location.file.is_empty() => (".location.file", "empty"),
            _ => return None,
        };
        Some((format!("stages[{index}]{field}"), fault))
    })
}
