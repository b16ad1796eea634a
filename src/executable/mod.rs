//! Bytes to plain data.
