//! Starts and stops a trace while the run goes on.

use std::path::Path;

use super::lifecycle::Engine;
use super::settings::trace_file;
use crate::error::SetupError;
use crate::profiler::engine::launch::listeners::TRACE;

impl Engine {
    pub(crate) fn start_trace(&self, path: &Path) -> Result<(), SetupError> {
        let (recorder, run) = (self.recorder, self.recorder.run());
        let refuse = |why: String| SetupError::new("start_trace", why);
        let statistics = recorder.destinations.statistics.as_ref().map(|(to, _)| to);
        let destination = trace_file(path.as_os_str(), statistics).map_err(refuse)?;
        let _closing = run.closing.lock();
        let mut writer = run.writer.lock();
        let writer = (writer.as_mut()).ok_or_else(|| refuse("the profiler has finished".into()))?;
        writer.change(|files| {
            if files.has_trace() {
                return Err(refuse(
                    "a trace is being written already; `stop_trace` ends it".into(),
                ));
            }
            (files.start_trace(destination, &|it| recorder.warnings.add(it))).map_err(refuse)?;
            recorder.listeners.set(TRACE, true);
            Ok(())
        })
    }

    pub(crate) fn stop_trace(&self) {
        let (recorder, run) = (self.recorder, self.recorder.run());
        let _closing = run.closing.lock();
        if let Some(writer) = run.writer.lock().as_mut() {
            recorder.listeners.set(TRACE, false);
            writer.change(|files| files.finish_trace(recorder));
        }
    }
}
