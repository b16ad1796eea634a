//! Finds the line on which source text defines a kernel.
//!
//! This is no parser. One pass over the tokens notes, for each kernel, the best evidence of a
//! definition, so ten thousand kernels in one file cost one pass too. Where that leaves
//! a kernel in doubt, a second pass reads the text with its macros expanded.

mod macros;
pub(super) mod tokens;

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use super::export::Evidence;
use super::{Export, SourceFile};
use macros::Macros;
use tokens::{Token, Tokens};

/// The best occurrence of a name.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub file: usize,
    pub line: u32,
    pub evidence: Evidence,
}

/// The hashes of a name and of its scope, and its file.
type Key = (u64, u64, Option<usize>);

/// The scope is the namespace, module or type around the name. Without one, any will do, and
/// likewise without a file.
fn key(name: &[u8], scope: &[u8], file: Option<usize>) -> Key {
    (xxh3_64(name), xxh3_64(scope), file)
}

/// The best occurrence of some kernels' names in some files.
pub(super) struct Definitions {
    /// Every name that is looked for, and its best occurrence anywhere.
    anywhere: HashMap<Box<[u8]>, Option<Found>>,
    /// The best occurrences within one scope, one file, or both.
    within: HashMap<Key, Found>,
    several_files: bool,
}

/// A name that is a definition if a body follows its parameters.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    name: &'a [u8],
    line: u32,
}

/// What is known of the statement or item being read.
#[derive(Default)]
struct Item<'a> {
    candidate: Option<Candidate<'a>>,
    /// The candidate came after `fn`, so no later name can replace it.
    introduced: bool,
    is_kernel: bool,
    /// Inside `[[…]]`, and outside any parameters.
    in_attribute: bool,
    /// The name of the scope that a brace would open.
    scope: Option<&'a [u8]>,
    parentheses: usize,
    angles: usize,
}

/// The longest scope name that is kept. It is hashed again for each definition inside it.
const MAX_SCOPE: usize = 256;
/// The search of a file ends where its braces nest deeper than this.
const MAX_DEPTH: usize = 1024;
const SCOPES: [&[u8]; 6] = [b"namespace", b"mod", b"impl", b"trait", b"struct", b"class"];
const KERNEL_MARKS: [&[u8]; 3] = [b"__global__", b"__kernel", b"kernel"];
/// Words after which `name(..) {` is an expression, or which look like a function themselves.
const NOT_FUNCTIONS: [&[u8]; 10] = [
    b"if",
    b"while",
    b"for",
    b"switch",
    b"match",
    b"in",
    b"else",
    b"return",
    b"noexcept",
    b"__attribute__",
];

impl Definitions {
    pub fn scan(files: &[SourceFile], exports: &[Export]) -> Self {
        let mut definitions = Self {
            anywhere: HashMap::with_capacity(exports.len()),
            within: HashMap::new(),
            several_files: files.len() > 1,
        };
        for path in exports.iter().flat_map(paths) {
            definitions
                .anywhere
                .insert(scope_and_name(&path).1.into(), None);
        }
        for (index, file) in files.iter().enumerate() {
            definitions.scan_file(index, Tokens::new(file));
        }
        let in_doubt = |export| {
            let found = definitions.find(export, None);
            found.is_none_or(|found| found.evidence < Evidence::HostName)
        };
        if exports.iter().any(in_doubt)
            && let Some(mut macros) = Macros::of(files)
        {
            for (index, file) in files.iter().enumerate() {
                definitions.scan_file(index, Tokens::in_c(&macros.expand_file(file)));
            }
        }
        definitions
    }

    /// Looks for an export by its entry point and by its name, in one file or in all.
    pub fn find(&self, export: &Export, file: Option<usize>) -> Option<Found> {
        let file = file.filter(|_| self.several_files);
        let found = paths(export).filter_map(|path| {
            let (scope, name) = scope_and_name(&path);
            let get = |scope: &[u8]| match (scope, file) {
                ([], None) => *self.anywhere.get(name)?,
                _ => self.within.get(&key(name, scope, file)).copied(),
            };
            get(scope).or_else(|| get(&[]))
        });
        found.max_by_key(|found| found.evidence)
    }

    fn note(&mut self, name: &[u8], scope: &[u8], found: Found) {
        let Some(anywhere) = self.anywhere.get_mut(name) else {
            return;
        };
        let improve = |best: &mut Found| {
            if found.evidence > best.evidence {
                *best = found;
            }
        };
        improve(anywhere.get_or_insert(found));
        let scoped =
            (1..=MAX_SCOPE).contains(&scope.len()) && found.evidence >= Evidence::Definition;
        let file = Some(found.file);
        for (applies, scope, file) in [
            (scoped, scope, None),
            (self.several_files, &[][..], file),
            (self.several_files && scoped, scope, file),
        ] {
            if applies {
                improve(self.within.entry(key(name, scope, file)).or_insert(found));
            }
        }
    }

    fn scan_file(&mut self, file: usize, mut tokens: Tokens<'_>) {
        // For each open brace, the scope's name, and whether it is or lies in a function's body.
        let mut braces: Vec<(&[u8], bool)> = Vec::new();
        let mut item = Item::default();
        let mut previous = [Token::Mark(b';'); 2];
        let mut previous_line = 0;
        while let Some((token, line)) = tokens.next() {
            let (scope, in_body) = braces.last().copied().unwrap_or_default();
            let at = |line, evidence| Found {
                file,
                line,
                evidence,
            };
            match (previous, token) {
                // These have no braces, or have some before the body.
                ([_, Token::Word(b"def")], Token::Word(name))
                | (
                    [
                        Token::Word(b"func" | b"public" | b"private"),
                        Token::Mark(b'@'),
                    ],
                    Token::Word(name),
                ) => {
                    self.note(name, scope, at(line, Evidence::Definition));
                }
                (_, Token::Word(name)) => {
                    let evidence = if in_body {
                        Evidence::Use
                    } else {
                        Evidence::Mention
                    };
                    self.note(name, scope, at(line, evidence));
                    item.word(previous[1], Candidate { name, line });
                }
                ([_, Token::Word(b"host_name")], Token::Mark(b'(')) if item.in_attribute => {
                    self.note(&tokens.strings(), scope, at(line, Evidence::HostName));
                    item.parentheses += 1;
                }
                ([_, Token::Mark(b'[')], Token::Mark(b'[')) if item.parentheses == 1 => {
                    item.in_attribute = true;
                    item.parentheses += 1;
                }
                ([before, Token::Word(name)], Token::Mark(b'(')) => {
                    if !in_body {
                        item.parameters(
                            before,
                            Candidate {
                                name,
                                line: previous_line,
                            },
                        );
                    }
                    item.parentheses += 1;
                }
                (_, Token::Mark(b'(' | b'[')) => item.parentheses += 1,
                (_, Token::Mark(b')' | b']')) => {
                    item.parentheses = item.parentheses.saturating_sub(1);
                    item.in_attribute &= item.parentheses > 0;
                }
                (_, Token::Mark(b'<')) => item.angles += 1,
                (_, Token::Mark(b'>')) => item.angles = item.angles.saturating_sub(1),
                (_, Token::Mark(b'{')) if braces.len() == MAX_DEPTH => return,
                (_, Token::Mark(b'{')) => {
                    if let Some(Candidate { name, line }) = item.candidate {
                        let evidence = if item.is_kernel {
                            Evidence::Kernel
                        } else {
                            Evidence::Definition
                        };
                        self.note(name, scope, at(line, evidence));
                    }
                    let opens_body = item.candidate.is_some() && item.scope.is_none();
                    braces.push((item.scope.unwrap_or(scope), in_body || opens_body));
                    item = Item::default();
                }
                (_, Token::Mark(b'}')) => {
                    braces.pop();
                    item = Item::default();
                }
                // A Rust array type has a semicolon inside its brackets.
                (_, Token::Mark(b';')) if item.parentheses == 0 => item = Item::default(),
                _ => {}
            }
            previous = [previous[1], token];
            previous_line = line;
        }
    }
}

impl<'a> Item<'a> {
    fn word(&mut self, previous: Token<'_>, word: Candidate<'a>) {
        self.is_kernel |= self.in_attribute && self.parentheses == 2 && word.name == b"kernel";
        if self.parentheses > 0 || self.introduced {
            return;
        }
        // A mark has a word after it, which `kernel::` and `kernel(` have not.
        self.is_kernel |= match previous {
            Token::Word(mark) => KERNEL_MARKS.contains(&mark),
            Token::Mark(mark) => mark == b'@' && word.name == b"compute",
        };
        if previous == Token::Word(b"fn") {
            self.candidate = Some(word);
            self.introduced = true;
            self.scope = None;
        } else if self.angles > 0 {
            // A generic parameter, such as the `class T` of a template.
        } else if SCOPES.contains(&word.name) {
            self.scope = Some(&[]);
        } else if self.scope.is_some()
            && (self.scope == Some(&[])
                || matches!(previous, Token::Word(b"for") | Token::Mark(b':')))
        {
            self.scope = Some(word.name);
        }
    }

    /// Notes `name(`. The last one before the body wins, since attributes and macros come first.
    fn parameters(&mut self, before: Token<'_>, name: Candidate<'a>) {
        let follows_a_type = match before {
            Token::Word(word) => !NOT_FUNCTIONS.contains(&word),
            Token::Mark(mark) => b"*&>):]".contains(&mark),
        };
        if follows_a_type
            && self.parentheses == 0
            && !self.introduced
            && !NOT_FUNCTIONS.contains(&name.name)
        {
            self.candidate = Some(name);
            self.scope = None;
        }
    }
}

/// The names that an export may have in source.
fn paths(export: &Export) -> impl Iterator<Item = String> {
    let names = [&export.name, &export.entry_point].into_iter();
    names
        .filter(|name| !name.is_empty())
        .map(|name| without_arguments(name))
}

/// The last two parts of `a::b::c`. The scope is empty if there is only one.
fn scope_and_name(path: &str) -> (&[u8], &[u8]) {
    let mut parts = path.rsplit("::").map(str::as_bytes);
    let name = parts.next().unwrap_or_default();
    (parts.next().unwrap_or_default(), name)
}

/// `void ns::softmax<float>(float*)` becomes `ns::softmax`.
fn without_arguments(name: &str) -> String {
    let mut depth = 0_usize;
    let mut path = String::new();
    for c in name.chars() {
        match c {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => path.push(c),
            _ => {}
        }
    }
    let last_word = path.split_whitespace().next_back().unwrap_or_default();
    last_word.trim_end_matches(':').to_owned()
}
