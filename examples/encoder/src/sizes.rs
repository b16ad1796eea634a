//! The sizes of all-MiniLM-L6-v2.

/// The width of an embedding.
pub const HIDDEN: usize = 384;
/// The longest input, as in sentence-transformers.
pub const MAX_TOKENS: usize = 256;
/// How many tokens there are.
pub const VOCABULARY: usize = 30522;
pub const HEADS: usize = 12;
pub const INTERMEDIATE: usize = 1536;
pub const POSITIONS: usize = 512;
