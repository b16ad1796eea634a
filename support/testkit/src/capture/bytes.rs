//! The capture's container, and the little-endian values in it.

use zstd::stream::raw::{Decoder, InBuffer, Operation, OutBuffer};

const BLOCK: usize = 64 * 1024;

/// The content is cut into blocks, which are dealt in turn to several zstd streams.
pub(super) fn decompress(file: &[u8]) -> Vec<u8> {
    let mut file = Bytes(file);
    assert_eq!(
        file.take(5),
        b"tr\xfdP\x01",
        "not a zstd-compressed Tracy capture"
    );
    let mut streams: Vec<_> = (0..file.uint(1)).map(|_| Decoder::new().unwrap()).collect();
    let mut content = Vec::new();
    let mut block = vec![0; 2 * BLOCK];
    for stream in (0..streams.len()).cycle() {
        if file.0.is_empty() {
            break;
        }
        let packed = file.sized(4);
        let (mut input, mut output) = (InBuffer::around(packed), OutBuffer::around(&mut block[..]));
        while input.pos() < packed.len() {
            streams[stream].run(&mut input, &mut output).unwrap();
        }
        content.extend_from_slice(output.as_slice());
    }
    content
}

/// What is left to read.
pub(super) struct Bytes<'a>(pub(super) &'a [u8]);

impl<'a> Bytes<'a> {
    pub(super) fn take(&mut self, size: u64) -> &'a [u8] {
        self.0
            .split_off(..size as usize)
            .expect("the capture ends too soon")
    }

    pub(super) fn uint(&mut self, size: u64) -> u64 {
        let mut word = [0; 8];
        word[..size as usize].copy_from_slice(self.take(size));
        u64::from_le_bytes(word)
    }

    pub(super) fn u64(&mut self) -> u64 {
        self.uint(8)
    }

    /// A length of `size` bytes, and then that many bytes.
    pub(super) fn sized(&mut self, size: u64) -> &'a [u8] {
        let length = self.uint(size);
        self.take(length)
    }

    pub(super) fn text(&mut self, length_size: u64) -> String {
        String::from_utf8_lossy(self.sized(length_size)).into_owned()
    }

    /// Adds the next difference to a running time, and gives the result.
    pub(super) fn time(&mut self, running: &mut i64) -> i64 {
        *running += self.u64().cast_signed();
        *running
    }

    /// A count, and then that many items.
    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.u64()).map(|_| item(self)).collect()
    }

    /// Passes over a list of items of one size, and gives their count.
    pub(super) fn skip_list(&mut self, item_size: u64) -> u64 {
        let count = self.u64();
        self.take(count * item_size);
        count
    }
}
