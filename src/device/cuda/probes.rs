//! Decides which probes of the device's clock can be believed.
//!
//! A probe is an event on an idle stream, so it should happen as it is recorded. But streams share
//! hardware queues, so a kernel can hold it up, which makes the device's clock seem to have jumped.

use std::time::Instant;

/// How far from the expected position a probe may be, beyond what drift explains.
const JITTER_NS: f64 = 20_000.0;
/// The most that the device's clock is taken to gain on the host's, which NTP may be slewing.
const MAX_DRIFT: f64 = 0.001;

#[derive(Default)]
pub(super) struct ProbeFilter {
    accepted: Option<(u64, Instant)>,
    previous: Option<(u64, Instant)>,
}

impl ProbeFilter {
    /// Whether the probe at `position` can be taken to have happened as it was `recorded`.
    ///
    /// One that seems late is believed only if the one before it agrees. Then the clock did jump, as
    /// after a suspend, or the probe that was last accepted was wrong.
    pub fn accept(&mut self, position: u64, recorded: Instant) -> bool {
        // How late it seems beside an earlier probe, as a multiple of what can be explained.
        let lateness = |(earlier_position, earlier): (u64, Instant)| {
            let host = recorded.saturating_duration_since(earlier).as_nanos() as f64;
            let device = position.wrapping_sub(earlier_position).cast_signed() as f64;
            (device - host) / (JITTER_NS + host * MAX_DRIFT)
        };
        let is_good = self.accepted.is_none_or(|probe| lateness(probe) <= 1.0)
            || (self.previous).is_some_and(|probe| lateness(probe).abs() <= 1.0);
        self.previous = Some((position, recorded));
        if is_good {
            self.accepted = self.previous;
        }
        is_good
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Which of these probes are accepted. They are 100 ms apart, and that many microseconds late.
    fn accepted<const N: usize>(late_us: [i64; N]) -> [bool; N] {
        let (mut filter, zero) = (ProbeFilter::default(), Instant::now());
        std::array::from_fn(|index| {
            let host = Duration::from_millis(100 * index as u64 + 1000);
            let position = (host.as_micros() as i64 + late_us[index]) * 1000;
            filter.accept(position as u64, zero + host)
        })
    }

    #[test]
    fn probes_that_were_held_up_are_refused_but_drift_is_followed() {
        let verdicts = accepted([0, 90, 5000, 3000, 360]);
        assert_eq!(verdicts, [true, true, false, false, true]);
    }

    #[test]
    fn a_wrong_first_probe_and_a_jump_are_overcome() {
        assert_eq!(accepted([50_000, 0, 0]), [true; 3]);
        assert_eq!(accepted([-50_000, 0, 0]), [true, false, true]);
        assert_eq!(accepted([0, 60_000_000, 60_000_000]), [true, false, true]);
    }
}
