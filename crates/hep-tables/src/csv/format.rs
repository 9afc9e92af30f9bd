//! Writes rows as CSV text.

use std::ops::Range;

use rayon::prelude::*;

use crate::Values;

const ROWS_PER_TASK: usize = 1 << 13;
/// A guess that spares most texts from growing.
const BYTES_PER_CELL: usize = 10;

/// Appends a cell that stays one cell of text in any reader.
fn push_inert(cell: &str, text: &mut Vec<u8>) {
    let guard = if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    if cell.contains([',', ';', '\t', '"', '\n', '\r']) {
        text.extend(format!("\"{guard}{}\"", cell.replace('"', "\"\"")).bytes());
    } else {
        text.extend_from_slice(guard.as_bytes());
        text.extend_from_slice(cell.as_bytes());
    }
}

fn end_row(text: &mut Vec<u8>) {
    text.pop();
    text.push(b'\n');
}

pub(crate) fn header(names: &[String]) -> Vec<u8> {
    let mut text = Vec::new();
    for name in names {
        push_inert(name, &mut text);
        text.push(b',');
    }
    end_row(&mut text);
    text
}

/// The text of some rows, in pieces. Each row begins with the `keys`.
pub(crate) fn format_rows(keys: &[u64], columns: &[&Values], rows: Range<usize>) -> Vec<Vec<u8>> {
    let prefix: String = keys.iter().map(|key| format!("{key},")).collect();
    let format = |start: usize| {
        let rows = start..rows.end.min(start + ROWS_PER_TASK);
        let mut text =
            Vec::with_capacity(rows.len() * (prefix.len() + BYTES_PER_CELL * columns.len()));
        for row in rows {
            text.extend_from_slice(prefix.as_bytes());
            for &values in columns {
                match values {
                    Values::Text(texts) => push_inert(&texts[row], &mut text),
                    Values::Labels(labels) => push_inert(labels[row], &mut text),
                    _ => values.format(row, &mut text),
                }
                text.push(b',');
            }
            end_row(&mut text);
        }
        text
    };
    if rows.len() <= ROWS_PER_TASK {
        return vec![format(rows.start)];
    }
    rows.clone()
        .into_par_iter()
        .step_by(ROWS_PER_TASK)
        .map(format)
        .collect()
}
