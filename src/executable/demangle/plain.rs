//! Recognises the C++ symbols that are safe to demangle at any depth.
//!
//! The demangler has no limit on its work. Where one reading of a construct fails, it tries
//! another, so each such construct that encloses a fault multiplies the time. This pass never
//! backtracks. It accepts the part of the Itanium grammar that template libraries such as CUTLASS
//! and Thrust use, provided that few of the ambiguous constructs enclose one another.

/// How deeply productions may nest. A template takes two levels, or three with a pack.
const MAX_DEPTH: u32 = 160;
/// How deeply the ambiguous constructs may nest. Each at most triples the demangler's work.
const MAX_AMBIGUOUS: u32 = 6;

/// Whether all of a symbol lies in that part of the grammar.
pub(super) fn is_plain(symbol: &str) -> bool {
    let mut reader = Reader {
        rest: symbol.as_bytes(),
        depth: 0,
        ambiguous: 0,
    };
    let whole = match reader.eat("_ZTS") {
        true => reader.nested(Reader::kind),
        false => reader.expect("_Z").and_then(|()| reader.function()),
    };
    whole.is_some() && reader.rest.is_empty()
}

/// Each method passes over one production, or gives `None` if the symbol is not plain.
struct Reader<'a> {
    rest: &'a [u8],
    depth: u32,
    ambiguous: u32,
}

type Production<'a> = fn(&mut Reader<'a>) -> Option<()>;

impl<'a> Reader<'a> {
    /// A name, and the types of its result and parameters.
    fn function(&mut self) -> Option<()> {
        self.nested(Self::name)?;
        while !matches!(self.rest, [] | [b'E', ..]) {
            self.nested(Self::kind)?;
        }
        Some(())
    }

    fn name(&mut self) -> Option<()> {
        if self.eat("N") {
            self.skip_while(|byte| b"rVKRO".contains(&byte));
            return self.list(Self::component);
        }
        if self.eat("Z") {
            // Something that is local to a function, such as a lambda.
            self.function()?;
            self.expect("E")?;
            self.nested(Self::name)?;
            if let [b'_', b'0'..=b'9', rest @ ..] = self.rest {
                self.rest = rest;
            }
            return Some(());
        }
        let is_reference = !self.eat("St") && matches!(self.rest, [b'S' | b'T', ..]);
        self.component()?;
        match (self.eat("I"), is_reference) {
            (true, true) => self.ambiguous(Self::arguments),
            (true, false) => self.arguments(),
            (false, _) => Some(()),
        }
    }

    /// One part of `a::b<c>::d`.
    fn component(&mut self) -> Option<()> {
        let (first, rest) = self.rest.split_first()?;
        if first.is_ascii_digit() {
            return self.identifier();
        }
        self.rest = rest;
        match (first, rest) {
            (b'I', _) => self.arguments(),
            // An ABI tag, or the mark of a `static` name.
            (b'B' | b'L', _) => self.identifier(),
            // An abbreviation from `std`, or `operator()`.
            (b'S', [b'a'..=b'z', rest @ ..]) | (b'c', [b'l', rest @ ..]) => {
                self.rest = rest;
                Some(())
            }
            // A reference to an earlier name or to a template's parameter.
            (b'S' | b'T', _) => self.index(),
            (b'U', _) if self.eat("l") => {
                self.ambiguous(|lambda| lambda.list(Self::kind))?;
                self.index()
            }
            _ => None,
        }
    }

    /// A type.
    fn kind(&mut self) -> Option<()> {
        let (length, then): (usize, Production<'a>) = match self.rest {
            [b'r' | b'V' | b'K' | b'P' | b'R' | b'O', ..] => (1, Self::kind),
            [b'D', b'p', ..] => (2, Self::kind),
            [b'a'..=b'j' | b'l'..=b'o' | b's' | b't' | b'v'..=b'z', ..] => (1, |_| Some(())),
            [b'D', b'h' | b'i' | b'n' | b's' | b'u', ..] => (2, |_| Some(())),
            [b'D', b'F', b'1', b'6', b'_' | b'b', ..] => (5, |_| Some(())),
            [b'F', ..] => (1, |function| function.list(Self::kind)),
            [b'A', ..] => (1, |array| {
                array.skip_while(|byte| byte.is_ascii_digit());
                array.expect("_")?;
                array.nested(Self::kind)
            }),
            [b'0'..=b'9' | b'N' | b'S' | b'T' | b'Z', ..] => return self.name(),
            _ => return None,
        };
        self.rest = &self.rest[length..];
        self.nested(then)
    }

    fn arguments(&mut self) -> Option<()> {
        self.list(Self::argument)
    }

    fn argument(&mut self) -> Option<()> {
        if self.eat("J") {
            return self.arguments();
        } else if self.eat("XadL_Z") {
            // The address of a function.
            self.ambiguous(Self::function)?;
            return self.expect("EE");
        } else if !self.eat("L") {
            return self.kind();
        }
        // A literal: its type, then its value.
        self.ambiguous(Self::kind)?;
        self.skip_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'n'));
        self.expect("E")
    }

    /// A length, and that many bytes.
    fn identifier(&mut self) -> Option<()> {
        let digits = self.skip_while(|byte| byte.is_ascii_digit());
        let length: usize = str::from_utf8(digits).ok()?.parse().ok()?;
        self.rest = self.rest.get(length..).filter(|_| digits[0] != b'0')?;
        Some(())
    }

    fn index(&mut self) -> Option<()> {
        self.skip_while(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        self.expect("_")
    }

    /// Any number of items, and the `E` that ends them.
    fn list(&mut self, item: Production<'a>) -> Option<()> {
        while !self.eat("E") {
            self.nested(item)?;
        }
        Some(())
    }

    fn nested(&mut self, production: Production<'a>) -> Option<()> {
        self.depth += 1;
        (self.depth <= MAX_DEPTH).then(|| production(self))??;
        self.depth -= 1;
        Some(())
    }

    fn ambiguous(&mut self, production: Production<'a>) -> Option<()> {
        self.ambiguous += 1;
        (self.ambiguous <= MAX_AMBIGUOUS).then(|| self.nested(production))??;
        self.ambiguous -= 1;
        Some(())
    }

    fn eat(&mut self, text: &str) -> bool {
        self.expect(text).is_some()
    }

    fn expect(&mut self, text: &str) -> Option<()> {
        self.rest = self.rest.strip_prefix(text.as_bytes())?;
        Some(())
    }

    fn skip_while(&mut self, skip: fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| skip(byte)).count();
        self.rest.split_off(..length).unwrap_or_default()
    }
}
