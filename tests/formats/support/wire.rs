//! Writes IREE's FlatBuffers by field number, so that the tests do not rely on our schemas.

use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

/// A field's value. One that was written earlier can be used any number of times.
#[derive(Clone, Copy)]
pub enum Value {
    Absent,
    U32(u32),
    U64(u64),
    Written(WIPOffset<UnionWIPOffset>),
}

impl Value {
    fn offset(self) -> WIPOffset<UnionWIPOffset> {
        let Self::Written(offset) = self else {
            panic!("not a table")
        };
        offset
    }
}

#[derive(Default)]
pub struct Wire(FlatBufferBuilder<'static>);

impl Wire {
    pub fn text(&mut self, text: &str) -> Value {
        Value::Written(self.0.create_string(text).as_union_value())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> Value {
        Value::Written(self.0.create_vector(bytes).as_union_value())
    }

    pub fn words(&mut self, words: &[u32]) -> Value {
        Value::Written(self.0.create_vector(words).as_union_value())
    }

    pub fn list(&mut self, items: &[Value]) -> Value {
        let offsets: Vec<_> = items.iter().map(|item| item.offset()).collect();
        Value::Written(self.0.create_vector(&offsets).as_union_value())
    }

    pub fn table(&mut self, fields: &[(u16, Value)]) -> Value {
        let start = self.0.start_table();
        for &(number, value) in fields {
            let slot = field_index_to_field_offset(number);
            match value {
                Value::Absent => {}
                Value::U32(value) => self.0.push_slot_always(slot, value),
                Value::U64(value) => self.0.push_slot_always(slot, value),
                Value::Written(offset) => self.0.push_slot_always(slot, offset),
            }
        }
        Value::Written(self.0.end_table(start).as_union_value())
    }

    pub fn location(&mut self, file: &str, line: i32) -> Value {
        let file = self.text(file);
        self.table(&[(0, file), (1, Value::U32(line.cast_unsigned()))])
    }

    pub fn stage(&mut self, name: &str, file: &str, line: i32) -> Value {
        let fields = [(0, self.text(name)), (1, self.location(file, line))];
        self.table(&fields)
    }

    pub fn debug(&mut self, name: &str, location: Value, stages: &[Value]) -> Value {
        let fields = [(0, self.text(name)), (1, location), (2, self.list(stages))];
        self.table(&fields)
    }

    pub fn source(&mut self, path: &str, text: &str) -> Value {
        let fields = [(0, self.text(path)), (1, self.bytes(text.as_bytes()))];
        self.table(&fields)
    }

    /// An export in the layout of `CDA1`.
    pub fn export(&mut self, entry_point: &str, debug: Value) -> Value {
        let entry_point = self.text(entry_point);
        self.table(&[(1, entry_point), (6, debug)])
    }

    /// A whole `CDA1` executable.
    pub fn cuda(mut self, exports: &[Value], sources: &[Value]) -> Vec<u8> {
        let fields = [(0, self.list(exports)), (2, self.list(sources))];
        with_header(self.finish("CDA1", &fields))
    }

    pub fn finish(mut self, identifier: &str, root: &[(u16, Value)]) -> Vec<u8> {
        let root = self.table(root).offset();
        self.0.finish(root, Some(identifier));
        self.0.finished_data().to_vec()
    }

    pub fn inline_segment(&mut self, data: &[u8]) -> Value {
        let data = self.bytes(data);
        self.table(&[(2, data)])
    }

    pub fn external_segment(&mut self, offset: u64, length: u64) -> Value {
        self.table(&[(3, Value::U64(offset)), (4, Value::U64(length))])
    }

    /// A module without a zip, padded up to where its external data starts.
    pub fn module(mut self, segments: &[Value]) -> Vec<u8> {
        let segments = self.list(segments);
        let root = self.table(&[(9, segments)]).offset();
        self.0.finish_size_prefixed(root, Some("IREE"));
        let mut bytes = self.0.finished_data().to_vec();
        bytes.resize(bytes.len().next_multiple_of(64), 0);
        bytes
    }
}

/// Puts the header of IREE 3.9 before a FlatBuffer.
pub fn with_header(tables: Vec<u8>) -> Vec<u8> {
    let length = (tables.len() as u64).to_le_bytes();
    [&tables[4..8], &[0; 4], &length, &[0; 48], &tables].concat()
}

/// A module with each of these as an external segment.
pub fn module_of(segments: &[&[u8]]) -> Vec<u8> {
    let (mut wire, mut data, mut tables) = (Wire::default(), Vec::new(), Vec::new());
    for segment in segments {
        tables.push(wire.external_segment(data.len() as u64, segment.len() as u64));
        data.extend(*segment);
    }
    [wire.module(&tables), data].concat()
}
