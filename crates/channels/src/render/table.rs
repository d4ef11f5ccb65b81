//! Tables, which chat apps lack: a grid where that fits a phone, or else a paragraph for each row.

use unicode_width::UnicodeWidthStr;

use super::{Mark, document::Document};

/// About what a phone shows of a line of code.
const MAX_GRID_WIDTH: usize = 42;
/// How many bytes of repeated titles each byte of a table may bring, beyond those that fill a message.
const TITLES_PER_BYTE: usize = 20;
const FREE_TITLE_BYTES: usize = 4000;
const GUTTER: &str = " | ";

/// The first row is the header. All are of one length.
pub fn lay_out(rows: &[Vec<Document>]) -> Document {
    let width_of = |column: usize| rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width_of).collect();
    let is_narrow =
        widths.iter().map(|width| width + GUTTER.len()).sum::<usize>() <= MAX_GRID_WIDTH + GUTTER.len();
    let is_plain = rows.iter().flatten().all(|cell| cell.links.is_empty() && !cell.text.contains('\n'));
    let bytes = |cells: &Vec<Document>| cells.iter().map(|cell| cell.text.len()).sum::<usize>();
    let allowance = FREE_TITLE_BYTES + TITLES_PER_BYTE * rows.iter().map(bytes).sum::<usize>();
    if is_narrow && is_plain {
        grid(rows, &widths)
    } else if bytes(&rows[0]).saturating_mul(rows.len()) <= allowance {
        records(rows)
    } else {
        lines(rows)
    }
}

/// For titles so long that repeating them would flood the chat.
fn lines(rows: &[Vec<Document>]) -> Document {
    let mut out = Document::default();
    for (index, row) in rows.iter().enumerate() {
        out.push(if index > 0 { "\n" } else { "" }, &[]);
        let filled = row.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |last| last + 1);
        for (column, cell) in row[..filled].iter().enumerate() {
            out.push(if column > 0 { GUTTER } else { "" }, &[]);
            out.append(cell);
        }
    }
    out
}

fn grid(rows: &[Vec<Document>], widths: &[usize]) -> Document {
    let line = |row: &Vec<Document>| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.text.clone() + &" ".repeat(width - cell.text.width()));
        padded.collect::<Vec<_>>().join(GUTTER).trim_end().to_owned()
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect::<Vec<_>>().join("-+-"));
    let mut out = Document::default();
    out.push(&lines.join("\n"), &[Mark::Block(String::new())]);
    out
}

fn records(rows: &[Vec<Document>]) -> Document {
    let (header, body, mut out) = (&rows[0], &rows[1..], Document::default());
    let blank: Vec<_> = header.iter().map(|_| Document::default()).collect();
    for (index, row) in body.iter().chain(body.is_empty().then_some(&blank)).enumerate() {
        out.push(if index > 0 { "\n" } else { "" }, &[]);
        for (title, cell) in header.iter().zip(row) {
            out.push(if out.text.is_empty() { "" } else { "\n" }, &[]);
            out.append(title);
            out.push(if title.text.is_empty() { "" } else { ": " }, &[]);
            out.append(cell);
        }
    }
    out
}
