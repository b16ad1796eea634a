//! The workgroup sizes that a SPIR-V module fixes.

use std::collections::HashMap;

use spirv::{BuiltIn, Decoration, ExecutionMode, Op};

use super::instructions::{for_each, string};
use crate::executable::ParseError;

/// The size of each entry point, by its name. One that the program may specialise is left out.
pub(super) fn sizes(words: &[u32]) -> Result<HashMap<Vec<u8>, [u32; 3]>, ParseError> {
    let (mut names, mut literal, mut by_id) = (Vec::new(), HashMap::new(), HashMap::new());
    let mut constants = HashMap::new();
    // A constant that is marked as the size overrides every entry point's own.
    let (mut marked, mut marked_parts) = (None, None);
    for_each(words, |opcode, operands| {
        match (Op::from_u32(opcode), operands) {
            (Some(Op::EntryPoint), &[_, function, ref name @ ..]) => names.push((function, name)),
            (Some(Op::ExecutionMode | Op::ExecutionModeId), &[function, mode, x, y, z]) => {
                match ExecutionMode::from_u32(mode) {
                    Some(ExecutionMode::LocalSize) => literal.insert(function, [x, y, z]),
                    Some(ExecutionMode::LocalSizeId) => by_id.insert(function, [x, y, z]),
                    _ => None,
                };
            }
            (Some(Op::Decorate), &[id, decoration, built_in])
                if decoration == Decoration::BuiltIn as u32
                    && built_in == BuiltIn::WorkgroupSize as u32 =>
            {
                marked = Some(id);
            }
            (Some(Op::Constant), &[_, id, value]) => drop(constants.insert(id, value)),
            (Some(Op::ConstantComposite), &[_, id, x, y, z]) if marked == Some(id) => {
                marked_parts = Some([x, y, z]);
            }
            _ => {}
        }
        Ok(())
    })?;
    let values = |ids: [u32; 3]| {
        let [x, y, z] = ids.map(|id| constants.get(&id).copied());
        Some([x?, y?, z?])
    };
    let size = |function| match (marked, literal.get(&function)) {
        (Some(_), _) => values(marked_parts?),
        (None, Some(&size)) => Some(size),
        (None, None) => values(*by_id.get(&function)?),
    };
    let sized = |(function, name)| Some((string(name), size(function)?));
    Ok(names.into_iter().filter_map(sized).collect())
}
