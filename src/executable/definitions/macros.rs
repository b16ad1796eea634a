//! Expands the macros of C-like source, which is how Metal and CUDA libraries name their kernels.
//!
//! Every branch of an `#if` is read, and `#include` is not followed. An expansion stays on the
//! line where its macro was used, so lines mean the same before and after.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use super::tokens::Tokens;
use crate::executable::SourceFile;

/// How deeply macros may use one another.
const MAX_DEPTH: usize = 64;
/// The work that each byte of source may cause, and the work beyond that. A token costs its
/// length and [`TOKEN_COST`], each time that it is copied.
const WORK_PER_BYTE: usize = 256;
const BASE_WORK: usize = 32 << 20;
const TOKEN_COST: usize = 8;
/// The most tokens that one use of a macro may expand to.
const MAX_TOKENS: usize = 1 << 19;

/// A word, a string with its quotes, or a mark.
type Piece<'a> = Cow<'a, [u8]>;

struct Macro<'a> {
    /// The position of each parameter, if the macro takes any.
    parameters: Option<HashMap<&'a [u8], usize>>,
    /// Which parameter takes all the remaining arguments.
    variadic: Option<usize>,
    body: Vec<&'a [u8]>,
}

/// The macros of some files. Each file can use those of the others, as if it included them.
pub(super) struct Macros<'a> {
    defined: HashMap<&'a [u8], Rc<Macro<'a>>>,
    /// The macros being expanded. A macro does not expand inside itself.
    active: Vec<&'a [u8]>,
    depth: usize,
    /// Whether the text being read follows an `#else` or `#elif`.
    in_else: bool,
    work_left: usize,
}

impl<'a> Macros<'a> {
    /// Gives `None` if the files define no macro.
    pub fn of(files: &'a [SourceFile]) -> Option<Self> {
        let mut macros = Self {
            defined: HashMap::new(),
            active: Vec::new(),
            depth: 0,
            in_else: false,
            work_left: BASE_WORK,
        };
        for file in files {
            let work = file.content().len().saturating_mul(WORK_PER_BYTE);
            macros.work_left = macros.work_left.saturating_add(work);
            let mut tokens = Tokens::new(file);
            while tokens.is_c() && macros.next_code(&mut tokens).is_some() {}
        }
        Some(macros).filter(|macros| !macros.defined.is_empty())
    }

    /// A file without its directives and with its macros expanded, as far as the limits allow.
    pub fn expand_file(&mut self, file: &'a SourceFile) -> Vec<u8> {
        let (mut text, mut text_line) = (Vec::new(), 1);
        let mut tokens = Tokens::new(file);
        while tokens.is_c()
            && let Some((piece, line)) = self.next_code(&mut tokens)
        {
            let mut input = vec![Piece::from(piece)];
            let called = self
                .defined
                .get(piece)
                .is_some_and(|m| m.parameters.is_some());
            if called && tokens.peek().is_some_and(|(next, _)| next == b"(") {
                let mut depth = 0;
                while let Some((piece, _)) = self.next_code(&mut tokens) {
                    input.push(piece.into());
                    depth += nesting(piece);
                    if depth == 0 || input.len() > MAX_TOKENS {
                        break;
                    }
                }
            }
            let mut output = Vec::new();
            if self.expand(&input, &mut output).is_none() {
                // The next use may be a smaller one.
                (self.depth, self.active, output) = (0, Vec::new(), input);
            }
            text.extend((text_line..line).map(|_| b'\n'));
            text_line = line;
            for piece in output {
                text.extend(piece.iter().filter(|&&byte| byte != b'\n'));
                text.push(b' ');
            }
        }
        text
    }

    /// The next piece outside a directive, with its line. Definitions on the way take effect.
    fn next_code(&mut self, tokens: &mut Tokens<'a>) -> Option<(&'a [u8], u32)> {
        loop {
            let (piece, mut last_line) = tokens.piece()?;
            if piece != b"#" {
                return Some((piece, last_line));
            }
            let mut directive = Vec::new();
            while let Some((piece, line)) = tokens.peek().filter(|&(_, line)| line <= last_line) {
                tokens.piece();
                match piece {
                    b"\\" => last_line = line.saturating_add(1),
                    _ if directive.len() < MAX_TOKENS => directive.push(piece),
                    _ => {}
                }
            }
            match directive[..] {
                [b"define", name, ref rest @ ..] => self.define(name, Macro::new(name, rest)),
                [b"else" | b"elif", ..] => self.in_else = true,
                [b"endif", ..] => self.in_else = false,
                _ => {}
            }
        }
    }

    /// Where each branch of an `#if` defines a macro, the longest is taken to make the most kernels.
    fn define(&mut self, name: &'a [u8], new: Macro<'a>) {
        let is_longer = |old: &Rc<Macro<'a>>| old.body.len() >= new.body.len();
        if !(self.in_else && self.defined.get(name).is_some_and(is_longer)) {
            self.defined.insert(name, Rc::new(new));
        }
    }

    /// Gives `None` at a limit.
    fn expand(&mut self, mut input: &[Piece<'a>], output: &mut Vec<Piece<'a>>) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then_some(())?;
        while let Some(piece) = input.split_off_first() {
            let found = self
                .defined
                .get_key_value(&**piece)
                .filter(|(name, found)| {
                    let called = input.first().is_some_and(|next| **next == *b"(");
                    (called || found.parameters.is_none()) && !self.active.contains(name)
                });
            let Some((&name, found)) = found else {
                self.push(output, piece.clone())?;
                continue;
            };
            let found = Rc::clone(found);
            let before = input.len();
            let arguments = found.take_arguments(&mut input)?;
            self.spend((1 + before - input.len() + found.body.len()) * TOKEN_COST)?;
            let replaced = self.substitute(&found, &arguments)?;
            self.active.push(name);
            self.expand(&replaced, output)?;
            self.active.pop();
        }
        self.depth -= 1;
        Some(())
    }

    /// A macro's body with its arguments in place, quoted after `#` and joined by `##`.
    fn substitute(
        &mut self,
        called: &Macro<'a>,
        arguments: &[&[Piece<'a>]],
    ) -> Option<Vec<Piece<'a>>> {
        let argument = |name: &[u8]| {
            let index = *called.parameters.as_ref()?.get(name)?;
            Some(arguments.get(index).copied().unwrap_or_default())
        };
        let mut output: Vec<Piece<'a>> = Vec::new();
        let mut body = &called.body[..];
        // Where the previous operand starts in the output. It may have been empty.
        let mut previous = 0;
        loop {
            let joined = matches!(body, [b"#", b"#", ..]);
            body = &body[if joined { 2 } else { 0 }..];
            let Some(&piece) = body.split_off_first() else {
                return Some(output);
            };
            let start = output.len();
            if piece == b"#"
                && let Some(quoted) = body.first().and_then(|next| argument(next))
            {
                body = &body[1..];
                let mut text = quoted.concat();
                self.spend(text.len())?;
                text.retain(|&byte| byte != b'"' && byte != b'\\');
                self.push(&mut output, [b"\"", &text[..], b"\""].concat().into())?;
            } else {
                match argument(piece) {
                    None => self.push(&mut output, piece.into())?,
                    Some(pieces) if joined || matches!(body, [b"#", b"#", ..]) => pieces
                        .iter()
                        .try_for_each(|piece| self.push(&mut output, piece.clone()))?,
                    Some(pieces) => self.expand(pieces, &mut output)?,
                }
            }
            if !joined {
                previous = start;
            } else if previous < start && start < output.len() {
                let right = output.remove(start);
                output[start - 1].to_mut().extend_from_slice(&right);
            }
        }
    }

    fn push(&mut self, output: &mut Vec<Piece<'a>>, piece: Piece<'a>) -> Option<()> {
        self.spend(TOKEN_COST + piece.len())?;
        (output.len() < MAX_TOKENS).then(|| output.push(piece))
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        self.work_left = self.work_left.saturating_sub(work);
        (self.work_left > 0).then_some(())
    }
}

impl<'a> Macro<'a> {
    /// Reads what follows the name in a `#define`.
    fn new(name: &[u8], rest: &[&'a [u8]]) -> Self {
        // A space before the parenthesis would make it part of the body.
        let opens = |piece: &[u8]| piece == b"(" && piece.as_ptr() == name.as_ptr_range().end;
        let end = rest.iter().position(|piece| piece == b")");
        let Some(end) = end.filter(|_| opens(rest[0])) else {
            return Self {
                parameters: None,
                variadic: None,
                body: rest.into(),
            };
        };
        let (mut parameters, mut variadic) = (HashMap::new(), None);
        for (index, parameter) in rest[1..end].split(|piece| piece == b",").enumerate() {
            if let [.., b"."] = parameter {
                variadic = Some(index);
            }
            match parameter {
                [b".", ..] => parameters.insert(&b"__VA_ARGS__"[..], index),
                [name, ..] => parameters.insert(name, index),
                [] => None,
            };
        }
        Self {
            parameters: Some(parameters),
            variadic,
            body: rest[end + 1..].into(),
        }
    }

    /// Takes the parentheses that the input starts with, if this macro has parameters.
    fn take_arguments<'i>(&self, input: &mut &'i [Piece<'a>]) -> Option<Vec<&'i [Piece<'a>]>> {
        let (mut arguments, mut start, mut depth) = (Vec::new(), 1, 0);
        if self.parameters.is_none() {
            return Some(arguments);
        }
        for (index, piece) in input.iter().enumerate() {
            depth += nesting(piece);
            let is_last = self.variadic == Some(arguments.len());
            if depth == 0 || depth == 1 && **piece == *b"," && !is_last {
                arguments.push(&input[start..index]);
                start = index + 1;
            }
            if depth == 0 {
                *input = &input[start..];
                return Some(arguments);
            }
        }
        None
    }
}

fn nesting(piece: &[u8]) -> isize {
    isize::from(piece == b"(") - isize::from(piece == b")")
}
