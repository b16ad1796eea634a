//! Takes PyTorch's running numbers out of a range's name, since they would make every visit a new range.

use std::borrow::Cow;

/// What `emit_nvtx` puts before each number.
const NUMBERED: [&str; 3] = [", op_id = ", ", seq = ", ", stashed seq = "];
/// With `record_shapes`, the name ends in a list of such numbers.
const LISTED: &str = ", input_op_ids = ";
const STEP: &str = "ProfilerStep";

#[inline]
pub(super) fn remove(name: &str) -> Cow<'_, str> {
    if name
        .strip_prefix(STEP)
        .is_some_and(|rest| rest.starts_with('#'))
    {
        return STEP.into();
    }
    let (mut kept, mut rest) = (Cow::Borrowed(""), name);
    while let Some(comma) = rest.find(',') {
        let (before, from) = rest.split_at(comma);
        kept += before;
        if from.starts_with(LISTED) {
            return kept;
        }
        let number = NUMBERED.iter().find_map(|it| from.strip_prefix(it));
        rest = match number.filter(|it| it.starts_with(|c: char| c.is_ascii_digit())) {
            Some(number) => number.trim_start_matches(|c: char| c.is_ascii_digit()),
            None => {
                kept += ",";
                &from[1..]
            }
        };
    }
    kept + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_numbers_go() {
        for (name, kept) in [
            ("aten::mm, op_id = 319596", "aten::mm"),
            ("aten::mm, seq = 7, op_id = 8", "aten::mm"),
            (
                "aten::t, op_id = 8, sizes = [[2, 3]], input_op_ids = [(7,0)]",
                "aten::t, sizes = [[2, 3]]",
            ),
            ("ProfilerStep#1009", "ProfilerStep"),
            ("Optimizer.step#Adam.step", "Optimizer.step#Adam.step"),
            ("layer 3, head 4, seq = long", "layer 3, head 4, seq = long"),
        ] {
            assert_eq!(super::remove(name), kept);
        }
    }
}
