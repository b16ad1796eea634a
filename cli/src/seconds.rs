//! Reads a number of seconds as people type it.

use std::time::Duration;

pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim().trim_end_matches(['s', 'S']).trim_end().parse();
    let seconds = number
        .ok()
        .and_then(|n| Duration::try_from_secs_f64(n).ok());
    seconds.ok_or("expected a number of seconds, such as 10 or 0.5")
}
