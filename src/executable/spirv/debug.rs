//! Gathers a SPIR-V module's entry points, files and lines, from both kinds of debug information.

use std::collections::{HashMap, HashSet};

use spirv::Op;

use super::instructions::{for_each, string};
use crate::executable::ParseError;
use crate::executable::budget::Budget;

type Id = u32;

/// The instructions of `NonSemantic.Shader.DebugInfo.100` that are read.
const DEBUG_COMPILATION_UNIT: u32 = 1;
const DEBUG_FUNCTION: u32 = 20;
const DEBUG_SOURCE: u32 = 35;
const DEBUG_FUNCTION_DEFINITION: u32 = 101;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;

/// A line of the file whose path is the string `file`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub file: Id,
    pub line: u32,
}

/// Where a function is, and what it is called.
#[derive(Clone, Copy, Default)]
pub(super) struct Function {
    /// The line of its declaration.
    pub head: Option<Place>,
    /// The line of its first statement.
    pub body: Option<Place>,
    /// The string that the extended debug instructions give as its name.
    name: Option<Id>,
}

/// A file that the module names. `text` is empty unless it is embedded.
pub(super) struct File {
    pub path: Id,
    pub text: Vec<u8>,
}

/// What a module says about its entry points.
#[derive(Default)]
pub(super) struct DebugInfo<'a> {
    /// The function and name of each entry point.
    pub entry_points: Vec<(Id, &'a [u32])>,
    pub functions: HashMap<Id, Function>,
    pub files: Vec<File>,
    /// The path of the file that was compiled, as opposed to those that it includes.
    pub compiled_file: Option<Id>,
    strings: HashMap<Id, Vec<u8>>,
    names: HashMap<Id, &'a [u32]>,

    /// The imports of the extended debug instructions, which refer to numbers and files by id.
    debug_sets: HashSet<Id>,
    constants: HashMap<Id, u32>,
    debug_sources: HashMap<Id, Id>,
    debug_functions: HashMap<Id, (Id, Option<Place>)>,

    /// The function being read, and whether its first block has begun.
    current: Option<(Id, bool)>,
    /// The `OpLine` that was the previous instruction.
    line_before: Option<Place>,
}

impl<'a> DebugInfo<'a> {
    pub fn read(words: &'a [u32], budget: &mut Budget) -> Result<Self, ParseError> {
        let mut info = Self::default();
        for_each(words, |opcode, operands| {
            info.instruction(opcode, operands, budget)
        })?;
        match info.current {
            Some((id, _)) => Err(ParseError::new(format!("it ends inside function %{id}"))),
            None => Ok(info),
        }
    }

    /// The string with this id, or an empty one.
    pub fn string(&self, id: Id) -> &[u8] {
        self.strings.get(&id).map_or(&[], Vec::as_slice)
    }

    /// What both kinds of debug information call a function.
    pub fn function_names(&self, id: Id) -> [Vec<u8>; 2] {
        let extended = self.functions.get(&id).and_then(|function| function.name);
        [
            string(self.names.get(&id).copied().unwrap_or_default()),
            extended.map_or(&[][..], |name| self.string(name)).to_vec(),
        ]
    }

    fn instruction(
        &mut self,
        opcode: u32,
        operands: &'a [u32],
        budget: &mut Budget,
    ) -> Result<(), ParseError> {
        let line_before = self.line_before.take();
        match (Op::from_u32(opcode), operands) {
            (Some(Op::EntryPoint), [_, function, name @ ..]) => {
                self.entry_points.push((*function, name))
            }
            (Some(Op::String), [id, text @ ..]) => {
                self.strings.insert(*id, string(text));
            }
            (Some(Op::Name), [id, name @ ..]) => {
                self.names.insert(*id, name);
            }
            (Some(Op::Source), &[_, _, path, ref text @ ..]) => {
                self.compiled_file.get_or_insert(path);
                let text = string(text);
                self.files.push(File { path, text });
            }
            (Some(Op::SourceContinued), text) => self.continue_file(string(text)),
            (Some(Op::Line), &[file, line, _]) => self.line(Place { file, line }),
            (Some(Op::ExtInstImport), [id, name @ ..])
                if string(name).starts_with(b"NonSemantic.Shader.DebugInfo.") =>
            {
                self.debug_sets.insert(*id);
            }
            (Some(Op::Constant), &[_, id, value]) if !self.debug_sets.is_empty() => {
                self.constants.insert(id, value);
            }
            (
                Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR),
                [_, id, set, number, operands @ ..],
            ) if self.debug_sets.contains(set) => {
                self.extended(*id, *number, operands, budget)?;
            }
            (Some(Op::Function), &[_, id, ..]) => {
                self.current = Some((id, false));
                self.functions.entry(id).or_default().head = line_before;
            }
            (Some(Op::Label), _) => self.current = self.current.map(|(id, _)| (id, true)),
            (Some(Op::FunctionEnd), _) => self.current = None,
            (Some(op @ (Op::EntryPoint | Op::String | Op::Line | Op::Function)), _) => {
                return Err(ParseError::new(format!(
                    "Op{op:?} has the wrong number of operands"
                )));
            }
            _ => {}
        }
        Ok(())
    }

    fn extended(
        &mut self,
        id: Id,
        number: u32,
        operands: &[Id],
        budget: &mut Budget,
    ) -> Result<(), ParseError> {
        // Any number of these may refer to one string.
        let mut text = |id: Option<&Id>| {
            let text = id.map_or(&[][..], |&id| self.string(id));
            budget.spend(text.len()).map(|()| text.to_vec())
        };
        match (number, operands) {
            (DEBUG_SOURCE, &[path, ..]) => {
                let text = text(operands.get(1))?;
                self.files.push(File { path, text });
                self.debug_sources.insert(id, path);
            }
            (DEBUG_SOURCE_CONTINUED, _) => {
                let text = text(operands.first())?;
                self.continue_file(text);
            }
            (DEBUG_COMPILATION_UNIT, [_, _, source, ..]) => {
                let path = self.debug_sources.get(source).copied();
                self.compiled_file = self.compiled_file.or(path);
            }
            (DEBUG_FUNCTION, &[name, _, source, line, ..]) => {
                self.debug_functions
                    .insert(id, (name, self.place(source, line)));
            }
            (DEBUG_FUNCTION_DEFINITION, &[description, function, ..]) => {
                if let Some(&(name, place)) = self.debug_functions.get(&description) {
                    let function = self.functions.entry(function).or_default();
                    function.name = Some(name);
                    function.head = place.or(function.head);
                }
            }
            (DEBUG_LINE, &[source, line, ..]) => self
                .place(source, line)
                .into_iter()
                .for_each(|place| self.line(place)),
            _ => {}
        }
        Ok(())
    }

    fn place(&self, source: Id, line: Id) -> Option<Place> {
        let file = *self.debug_sources.get(&source)?;
        let line = *self.constants.get(&line)?;
        (line > 0).then_some(Place { file, line })
    }

    fn continue_file(&mut self, text: Vec<u8>) {
        if let Some(file) = self.files.last_mut() {
            file.text.extend(text);
        }
    }

    fn line(&mut self, place: Place) {
        match self.current {
            _ if place.line == 0 => {}
            None => self.line_before = Some(place),
            Some((id, in_block)) => {
                let function = self.functions.entry(id).or_default();
                let slot = if in_block {
                    &mut function.body
                } else {
                    &mut function.head
                };
                slot.get_or_insert(place);
            }
        }
    }
}
