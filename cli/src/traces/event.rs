//! One event of Chrome's trace format. Most are passed over, so each field is parsed only when it is asked for.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use kernelscope::Counter;
use serde::Deserialize;
use serde::de::{Deserializer, Visitor};
use serde_json::value::RawValue;

/// No event of a real run lasts longer than a year.
pub const MAX_LENGTH_NS: i64 = 366 * 24 * 3600 * 1_000_000_000;

type Raw<'a> = Option<&'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event<'a> {
    #[serde(borrow, deserialize_with = "any_text")]
    pub ph: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "any_text")]
    pub cat: Cow<'a, str>,
    #[serde(borrow, deserialize_with = "any_text")]
    pub name: Cow<'a, str>,
    #[serde(borrow)]
    pid: Raw<'a>,
    tid: Raw<'a>,
    ts: Raw<'a>,
    dur: Raw<'a>,
    pub bind_id: Raw<'a>,
    pub args: Args<'a>,
}

/// The arguments that we or PyTorch write. Other events use the same keys for values of other types.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Args<'a> {
    #[serde(borrow)]
    name: Raw<'a>,
    pub file: Raw<'a>,
    pub line: Raw<'a>,
    pub tag: Raw<'a>,
    pub call: Raw<'a>,
    pub region: Raw<'a>,
    pub shape: Raw<'a>,
    #[serde(alias = "grid")]
    pub workgroups: Raw<'a>,
    pub flops: Raw<'a>,
    pub bytes: Raw<'a>,
    pub correlation: Raw<'a>,
    task_clock: Raw<'a>,
    page_faults: Raw<'a>,
    context_switches: Raw<'a>,
    cycles: Raw<'a>,
    instructions: Raw<'a>,
    cache_misses: Raw<'a>,
    branch_misses: Raw<'a>,
    invocations: Raw<'a>,
}

/// A field's value, if it is there and has this type.
pub fn value<'a, T: Deserialize<'a>>(field: Raw<'a>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

/// A field's JSON, or nothing. That is enough to tell two values apart.
pub fn json(field: Raw<'_>) -> &str {
    field.map_or("", RawValue::get)
}

impl Args<'_> {
    pub fn name(&self) -> Option<String> {
        value(self.name)
    }

    pub fn counters(&self) -> impl Iterator<Item = (Counter, u64)> {
        let fields = [
            (Counter::TaskClock, self.task_clock),
            (Counter::PageFaults, self.page_faults),
            (Counter::ContextSwitches, self.context_switches),
            (Counter::Cycles, self.cycles),
            (Counter::Instructions, self.instructions),
            (Counter::CacheMisses, self.cache_misses),
            (Counter::BranchMisses, self.branch_misses),
            (Counter::Invocations, self.invocations),
        ];
        (fields.into_iter()).filter_map(|(counter, field)| Some((counter, value(field)?)))
    }
}

impl<'a> Event<'a> {
    pub fn pid(&self) -> Option<u32> {
        value(self.pid)
    }

    /// The `pid` and the `tid`, which may be numbers or texts.
    pub fn track(&self) -> [&'a str; 2] {
        [self.pid, self.tid].map(|field| json(field).trim_matches('"'))
    }

    pub fn start_ns(&self) -> Result<i64> {
        nanoseconds(json(self.ts)).ok_or_else(|| self.absurd("ts", self.ts))
    }

    pub fn times_ns(&self) -> Result<Range<i64>> {
        let start_ns = self.start_ns()?;
        let duration_ns = nanoseconds(json(self.dur)).filter(|ns| (0..=MAX_LENGTH_NS).contains(ns));
        let duration_ns = duration_ns.ok_or_else(|| self.absurd("dur", self.dur))?;
        ensure!(
            start_ns.checked_add(duration_ns).is_some(),
            self.absurd("ts", self.ts)
        );
        Ok(start_ns..start_ns + duration_ns)
    }

    fn absurd(&self, key: &str, field: Raw<'_>) -> anyhow::Error {
        let given = field.map_or("missing", RawValue::get);
        anyhow!(
            "`{:.80}` has an absurd time: its `{key}` is {given:.40}",
            self.name
        )
    }
}

/// Converts a number of microseconds by its digits. A float could not hold the nanoseconds of a time since 1970.
fn nanoseconds(microseconds: &str) -> Option<i64> {
    let text = microseconds.trim_matches('"');
    let (digits, exponent) = match text.split_once(['e', 'E']) {
        Some((digits, exponent)) => (digits, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.get(..18).unwrap_or(fraction);
    let mut number = i128::from(whole.parse::<i64>().ok()?.unsigned_abs());
    for digit in fraction.chars() {
        number = 10 * number + i128::from(digit.to_digit(10)?);
    }
    let ns = match 3 + i32::from(exponent) - fraction.len() as i32 {
        shift @ 0.. => number.checked_mul(10_i128.checked_pow(shift.unsigned_abs())?)?,
        shift => {
            (10_i128.checked_pow(shift.unsigned_abs())).map_or(0, |unit| (number + unit / 2) / unit)
        }
    };
    i64::try_from(if whole.starts_with('-') { -ns } else { ns }).ok()
}

/// Reads a string even if it is not UTF-8, as PyTorch's names of Python functions sometimes are not.
fn any_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Cow<'de, str>, D::Error> {
    struct Lossy;

    impl<'de> Visitor<'de> for Lossy {
        type Value = Cow<'de, str>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
            Ok(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from))
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned().into())
        }
    }

    deserializer.deserialize_bytes(Lossy)
}

#[test]
fn no_nanosecond_is_lost_in_any_spelling_of_a_time() {
    for (text, ns) in [
        ("1661938466265032", Some(1_661_938_466_265_032_000)),
        ("1661938466265032.001", Some(1_661_938_466_265_032_001)),
        ("6869181221029.47", Some(6_869_181_221_029_470)),
        ("1.661938466265032e+15", Some(1_661_938_466_265_032_000)),
        ("0.30000000000000004", Some(300)),
        ("2.9999999999999996", Some(3_000)),
        ("1E-3", Some(1)),
        ("-0.5", Some(-500)),
        ("\"12.5\"", Some(12_500)),
        ("1e300", None),
        ("18446744073709551615", None),
        ("null", None),
    ] {
        assert_eq!(nanoseconds(text), ns, "{text}");
    }
}
