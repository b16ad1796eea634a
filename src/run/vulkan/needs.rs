//! What a SPIR-V module asks of a device.

use std::collections::HashMap;

use spirv::{Capability, Decoration, ExecutionMode, Op, StorageClass};

const HEADER_WORDS: usize = 5;

pub(super) struct Needs {
    pub version: (u8, u8),
    pub capabilities: Vec<u32>,
    pub workgroup_size: [u32; 3],
    /// The least that its workgroup variables take, with no padding.
    pub shared_bytes: u64,
    pub push_bytes: u64,
    /// One more than the highest binding number.
    pub bindings: u32,
}

impl Needs {
    /// Reads a module with one entry point, as IREE's have. `None` if it is not SPIR-V, or is cut off.
    pub fn of(words: &[u32]) -> Option<Self> {
        let (header, mut rest) = words.split_first_chunk::<HEADER_WORDS>()?;
        if header[0] != spirv::MAGIC_NUMBER {
            return None;
        }
        let [_, major, minor, _] = header[1].to_be_bytes();
        let mut needs = Self {
            version: (major, minor),
            capabilities: Vec::new(),
            workgroup_size: [1; 3],
            shared_bytes: 0,
            push_bytes: 0,
            bindings: 0,
        };
        // By id: a type's size in bytes, that of a pointer's target, or a constant's value.
        let mut values = HashMap::<u32, u64>::new();
        while let Some(&first) = rest.first() {
            let instruction;
            (instruction, rest) = rest.split_at_checked(first as usize >> 16)?;
            let value = |id| values.get(&id).copied().unwrap_or(0);
            let defined = match (Op::from_u32(first & 0xffff), instruction.get(1..)?) {
                (Some(Op::Capability), &[capability]) => {
                    needs.capabilities.push(capability);
                    continue;
                }
                (Some(Op::ExecutionMode), &[_, mode, x, y, z])
                    if mode == ExecutionMode::LocalSize as u32 =>
                {
                    needs.workgroup_size = [x, y, z];
                    continue;
                }
                (Some(Op::Variable), &[pointer, _, class, ..])
                    if class == StorageClass::Workgroup as u32 =>
                {
                    needs.shared_bytes = needs.shared_bytes.saturating_add(value(pointer));
                    continue;
                }
                (Some(Op::Variable), &[pointer, _, class, ..])
                    if class == StorageClass::PushConstant as u32 =>
                {
                    needs.push_bytes = value(pointer);
                    continue;
                }
                (Some(Op::Decorate), &[_, kind, binding]) if kind == Decoration::Binding as u32 => {
                    needs.bindings = needs.bindings.max(binding.saturating_add(1));
                    continue;
                }
                (Some(Op::TypeInt | Op::TypeFloat), &[id, bits, ..]) => (id, u64::from(bits / 8)),
                (Some(Op::TypeVector), &[id, part, count]) => {
                    (id, value(part).saturating_mul(count.into()))
                }
                (Some(Op::TypeArray), &[id, part, count]) => {
                    (id, value(part).saturating_mul(value(count)))
                }
                (Some(Op::TypeStruct), &[id, ref parts @ ..]) => (
                    id,
                    parts
                        .iter()
                        .copied()
                        .map(value)
                        .fold(0, u64::saturating_add),
                ),
                (Some(Op::TypePointer), &[id, _, target]) => (id, value(target)),
                (Some(Op::Constant), &[_, id, low, ..]) => (id, low.into()),
                _ => continue,
            };
            values.insert(defined.0, defined.1);
        }
        Some(needs)
    }

    /// Whether its result can depend on the size of a subgroup.
    pub fn uses_subgroups(&self) -> bool {
        let operations =
            Capability::GroupNonUniform as u32..=Capability::GroupNonUniformQuad as u32;
        let matrices = Capability::CooperativeMatrixKHR as u32;
        (self.capabilities.iter()).any(|used| operations.contains(used) || *used == matrices)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(instructions: &[(Op, &[u32])]) -> Vec<u32> {
        let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0300, 0, 99, 0];
        for &(op, operands) in instructions {
            words.push((operands.len() as u32 + 1) << 16 | op as u32);
            words.extend(operands);
        }
        words
    }

    #[test]
    fn shared_memory_is_summed_over_workgroup_variables() {
        let words = module(&[
            (Op::TypeFloat, &[1, 32]),
            (Op::TypeVector, &[2, 1, 4]),
            (Op::Constant, &[9, 3, 100]),
            (Op::TypeArray, &[4, 2, 3]),
            (Op::TypeStruct, &[5, 4, 1]),
            (Op::TypePointer, &[6, 4, 5]),
            (Op::Variable, &[6, 7, StorageClass::Workgroup as u32]),
            (Op::Variable, &[6, 8, StorageClass::Workgroup as u32]),
            (Op::Variable, &[6, 10, StorageClass::StorageBuffer as u32]),
        ]);
        let needs = Needs::of(&words).unwrap();
        assert_eq!((needs.version, needs.shared_bytes), ((1, 3), 2 * 1604));
    }

    #[test]
    fn an_instruction_of_no_length_or_too_much_is_refused() {
        for first in [0, 9 << 16] {
            assert!(Needs::of(&[module(&[]), vec![first]].concat()).is_none());
        }
    }
}
