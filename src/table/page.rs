//! Writes tables, one after another, for a terminal or for a file.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::cell::Cell;
use super::markdown;
use super::names::short_forms;
use super::row::Row;
use super::text::{printable, shortened};

const GAP: usize = 2;

/// Where nothing is shortened, a longer name pushes its own row's cells out of line, and no others.
const MAX_PADDING: usize = 80;

/// The columns that make room for the names, the first to go first.
const DISPENSABLE: [&str; 7] = ["min", "max", "mean", "GB/s", "p99", "p50", "GFLOP/s"];

/// Who reads a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A person, at a terminal of this width. There are bars and sparklines.
    Terminal(usize),
    /// A person, in plain text of this width.
    Plain(usize),
    /// `grep` and `sort`. Every row has its whole name.
    Whole,
    /// A page of Markdown, such as a comment on a pull request.
    Markdown,
}

impl Style {
    /// The style for the process's terminal.
    pub fn terminal() -> Self {
        let size = terminal_size::terminal_size();
        Self::Terminal(size.map_or(120, |(width, _)| width.0.into()))
    }

    /// How many rows to show of a list that would fill a terminal after `on_terminal`.
    pub fn rows(self, on_terminal: usize) -> usize {
        match self {
            Self::Terminal(_) => on_terminal,
            _ => usize::MAX,
        }
    }

    fn width(self) -> usize {
        match self {
            Self::Terminal(width) | Self::Plain(width) => width,
            Self::Whole | Self::Markdown => usize::MAX,
        }
    }

    fn name(self, row: &Row<'_>) -> String {
        match &row.nested {
            Some((depth, name)) if self.width() < usize::MAX => {
                "  ".repeat(*depth) + &printable(name)
            }
            _ => printable(&row.name),
        }
    }
}

struct Column {
    /// Its place among a row's cells.
    at: usize,
    heading: &'static str,
    /// 0 until a row has something to show in it.
    width: usize,
    is_number: bool,
}

/// Somewhere to write tables.
pub struct Page<'w> {
    out: &'w mut dyn Write,
    style: Style,
    is_blank: bool,
}

impl std::fmt::Debug for Page<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Page").field(&self.style).finish()
    }
}

impl<'w> Page<'w> {
    /// A page with nothing on it.
    pub fn new(out: &'w mut dyn Write, style: Style) -> Self {
        Self {
            out,
            style,
            is_blank: true,
        }
    }

    fn begin_paragraph(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.is_blank) {
            writeln!(self.out)?;
        }
        Ok(())
    }

    /// Writes a paragraph, broken between words where it is too wide.
    pub fn note(&mut self, text: &str) -> io::Result<()> {
        self.begin_paragraph()?;
        if self.style == Style::Markdown {
            return writeln!(self.out, "{}", markdown::escaped(&printable(text)));
        }
        let mut line = String::new();
        for word in printable(text).split(' ') {
            if !line.is_empty() && line.width() + word.width() > self.style.width() {
                writeln!(self.out, "{}", std::mem::take(&mut line).trim_end())?;
            }
            line.extend([word, " "]);
        }
        writeln!(self.out, "{}", line.trim_end())
    }

    /// Writes a table, unless it has no rows. `heading` stands above the names.
    pub fn table<'a>(
        &mut self,
        heading: &str,
        rows: impl Iterator<Item = Row<'a>> + Clone,
    ) -> io::Result<()> {
        let style = self.style;
        let (mut columns, longest_name) = measure(rows.clone(), style);
        if columns.is_empty() {
            return Ok(());
        }
        self.begin_paragraph()?;
        if style == Style::Markdown {
            return self.markdown(heading, &columns, rows);
        }
        let longest_name = longest_name.max(heading.width());
        let room = fit(&mut columns, longest_name, style);
        let padding = match style {
            Style::Whole => longest_name.min(MAX_PADDING),
            _ => longest_name.min(room),
        };
        let names = rows.clone().map(|row| style.name(&row));
        let short = short_forms(names.take_while(|_| longest_name > room), room);

        let mut write_line = |name: String, cell: &dyn Fn(&Column) -> String| {
            let mut line = name;
            let pad = |line: &mut String, spaces| line.extend(std::iter::repeat_n(' ', spaces));
            let mut spaces = padding.saturating_sub(line.width());
            for column in &columns {
                let text = shortened(&cell(column), column.width);
                let spare = column.width.saturating_sub(text.width());
                let before = if column.is_number { spare } else { 0 };
                pad(&mut line, spaces + GAP + before);
                line.push_str(&text);
                spaces = (spare - before).min(MAX_PADDING);
            }
            writeln!(self.out, "{}", line.trim_end())
        };
        write_line(shortened(heading, room), &|column| {
            column.heading.to_owned()
        })?;
        for row in rows {
            let name = style.name(&row);
            let name = short.get(&name).cloned().unwrap_or(name);
            write_line(name, &|column| row.cells[column.at].1.to_string())?;
        }
        Ok(())
    }

    fn markdown<'a>(
        &mut self,
        heading: &str,
        columns: &[Column],
        rows: impl Iterator<Item = Row<'a>>,
    ) -> io::Result<()> {
        let headings = columns.iter().map(|column| column.heading);
        markdown::row(self.out, heading, headings)?;
        let alignment = |column: &Column| if column.is_number { "--:" } else { ":--" };
        markdown::row(self.out, ":--", columns.iter().map(alignment))?;
        for row in rows {
            let cells = columns.iter().map(|column| &row.cells[column.at].1);
            markdown::row(self.out, &printable(&row.name), cells)?;
        }
        Ok(())
    }
}

/// The columns that have something to show, and the width of the longest name.
fn measure<'a>(rows: impl Iterator<Item = Row<'a>>, style: Style) -> (Vec<Column>, usize) {
    let (mut columns, mut longest_name) = (Vec::new(), 0);
    for row in rows {
        longest_name = longest_name.max(style.name(&row).width());
        for (at, (heading, cell)) in row.cells.into_iter().enumerate() {
            if at == columns.len() {
                columns.push(Column {
                    at,
                    heading,
                    width: 0,
                    is_number: true,
                });
            }
            let is_hidden = cell.is_picture() && !matches!(style, Style::Terminal(_));
            if !is_hidden && !matches!(cell, Cell::Empty) {
                let column = &mut columns[at];
                let width = cell.to_string().width().min(style.width() / 2);
                column.width = column.width.max(width).max(heading.len());
                column.is_number = !cell.is_picture() && !matches!(cell, Cell::Text(_));
            }
        }
    }
    columns.retain(|column| column.width > 0);
    (columns, longest_name)
}

/// Drops columns until the names have room enough, and says how much they have.
fn fit(columns: &mut Vec<Column>, longest_name: usize, style: Style) -> usize {
    let room = |columns: &[Column]| {
        let taken = columns.iter().map(|column| GAP + column.width).sum();
        style.width().saturating_sub(taken)
    };
    let wanted = match style {
        Style::Terminal(width) => width / 3,
        _ => 20,
    };
    for heading in DISPENSABLE {
        if room(columns) < longest_name.min(wanted) {
            columns.retain(|column| column.heading != heading);
        }
    }
    while room(columns) < longest_name.min(12) && columns.pop().is_some() {}
    room(columns)
}
