//! The element types of bindings, and their values as text and as little-endian bytes.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Float,
    BrainFloat,
    /// Signless, as in MLIR: it takes signed and unsigned values, and is shown as signed.
    Integer,
    Unsigned,
    Bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Element {
    pub class: Class,
    pub bytes: usize,
}

const ELEMENTS: [(&str, Class, usize); 13] = [
    ("f16", Class::Float, 2),
    ("f32", Class::Float, 4),
    ("f64", Class::Float, 8),
    ("bf16", Class::BrainFloat, 2),
    ("i1", Class::Bool, 1),
    ("i8", Class::Integer, 1),
    ("i16", Class::Integer, 2),
    ("i32", Class::Integer, 4),
    ("i64", Class::Integer, 8),
    ("u8", Class::Unsigned, 1),
    ("u16", Class::Unsigned, 2),
    ("u32", Class::Unsigned, 4),
    ("u64", Class::Unsigned, 8),
];

impl Element {
    /// Appends the value that `text` spells.
    pub fn encode(self, text: &str, out: &mut Vec<u8>) -> Result<(), String> {
        let bits = match self.class {
            Class::Float | Class::BrainFloat => self.float_bits(text),
            Class::Integer | Class::Unsigned | Class::Bool => self.integer_bits(text),
        };
        let bits = bits.ok_or_else(|| format!("{text:?} is not a value of type {self}"))?;
        out.extend(&bits.to_le_bytes()[..self.bytes]);
        Ok(())
    }

    fn float_bits(self, text: &str) -> Option<u64> {
        let value: f64 = text.parse().ok()?;
        let bits = match (self.class, self.bytes) {
            (Class::BrainFloat, _) => bf16::from_f64(value).to_bits().into(),
            (_, 2) => f16::from_f64(value).to_bits().into(),
            (_, 4) => text.parse::<f32>().ok()?.to_bits().into(),
            _ => value.to_bits(),
        };
        (self.float(bits).is_finite() == value.is_finite()).then_some(bits)
    }

    fn integer_bits(self, text: &str) -> Option<u64> {
        let span = 1i128 << (8 * self.bytes);
        let range = match self.class {
            Class::Bool => 0..2,
            Class::Unsigned => 0..span,
            _ => -span / 2..span,
        };
        let value = parse_integer(text).filter(|value| range.contains(value));
        value.map(|value| value as u64)
    }

    fn float(self, bits: u64) -> f64 {
        match (self.class, self.bytes) {
            (Class::BrainFloat, _) => bf16::from_bits(bits as u16).into(),
            (_, 2) => f16::from_bits(bits as u16).into(),
            (_, 4) => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// One element as text.
    pub fn decode(self, bytes: &[u8]) -> String {
        let mut word = [0; 8];
        word[..self.bytes].copy_from_slice(bytes);
        let bits = u64::from_le_bytes(word);
        let unused = 64 - 8 * self.bytes;
        match self.class {
            Class::Float if self.bytes == 8 => format!("{:?}", self.float(bits)),
            Class::Float | Class::BrainFloat => format!("{:?}", self.float(bits) as f32),
            Class::Integer => ((bits << unused) as i64 >> unused).to_string(),
            Class::Unsigned | Class::Bool => bits.to_string(),
        }
    }
}

impl FromStr for Element {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // MLIR spells the signed and unsigned types `si32` and `ui32`.
        let name = text.to_lowercase().replace("si", "i").replace("ui", "u");
        match ELEMENTS.iter().find(|(known, ..)| *known == name) {
            Some(&(_, class, bytes)) => Ok(Self { class, bytes }),
            None => Err(format!(
                "{text:?} is not an element type; the types are {}",
                ELEMENTS.map(|(name, ..)| name).join(", ")
            )),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut known = ELEMENTS.iter();
        let entry = known.find(|&&(_, class, bytes)| *self == Self { class, bytes });
        f.write_str(entry.map_or("?", |(name, ..)| name))
    }
}

/// A decimal or `0x` integer, with `_` allowed between digits.
pub fn parse_integer(text: &str) -> Option<i128> {
    let text = text.to_lowercase().replace('_', "");
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
