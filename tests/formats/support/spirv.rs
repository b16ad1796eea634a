//! Writes SPIR-V instruction by instruction.

pub const SOURCE_CONTINUED: u32 = 2;
pub const SOURCE: u32 = 3;
pub const NAME: u32 = 5;
pub const STRING: u32 = 7;
pub const LINE: u32 = 8;
pub const IMPORT: u32 = 11;
pub const EXTENDED: u32 = 12;
pub const ENTRY_POINT: u32 = 15;
pub const CONSTANT: u32 = 43;
const FUNCTION: u32 = 54;
const FUNCTION_END: u32 = 56;
const LABEL: u32 = 248;

pub struct Spirv(Vec<u32>);

impl Spirv {
    pub fn new() -> Self {
        Self(vec![0x0723_0203, 0x0001_0000, 0, 1 << 20, 0])
    }

    pub fn op(&mut self, opcode: u32, operands: &[u32]) -> &mut Self {
        self.0
            .push(u32::from(u16::try_from(operands.len() + 1).unwrap()) << 16 | opcode);
        self.0.extend(operands);
        self
    }

    /// An instruction whose last operand is a string.
    pub fn op_text(&mut self, opcode: u32, operands: &[u32], text: &str) -> &mut Self {
        let padded = [text.as_bytes(), &[0; 4]].concat();
        let words = padded
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word));
        self.op(
            opcode,
            &operands.iter().copied().chain(words).collect::<Vec<_>>(),
        )
    }

    /// A function, with these instructions in its first block.
    pub fn function(&mut self, id: u32, body: &[(u32, &[u32])]) -> &mut Self {
        self.op(FUNCTION, &[0, id, 0, 0]).op(LABEL, &[0]);
        for (opcode, operands) in body {
            self.op(*opcode, operands);
        }
        self.op(FUNCTION_END, &[])
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}
