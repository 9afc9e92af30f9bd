//! The three forms in which connection tables are stored.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Connection, ConnectionTable};
use crate::error::{Error, Result};

/// The η bin width that the text form must state. Seeds do not depend on it.
const ETA_BIN_WIDTH: f32 = 0.2;
const CSV_SEPARATORS: [char; 4] = [',', ';', '\t', ' '];

#[derive(Serialize, Deserialize)]
struct JsonTable {
    connections: Vec<JsonConnection>,
}

#[derive(Serialize, Deserialize)]
struct JsonConnection {
    outer: u32,
    inner: u32,
}

impl ConnectionTable {
    /// Reads a table in any of its three forms, which its content tells apart:
    ///
    /// - ATLAS's text: `nLinks etaBinWidth`, then for each link `index stage outer inner height
    ///   width count` and `height × width` integers;
    /// - ACTS's JSON: `{"connections": [{"outer": 8004, "inner": 8002}, …]}`;
    /// - FASTrack's CSV, with the columns `to` and `from`, or `outer` and `inner`.
    ///
    /// # Errors
    /// If the text is in none of these forms, and as [`ConnectionTable::new`].
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let lines = || {
            (1..)
                .zip(text.lines().flat_map(|line| line.split('\r')))
                .map(|(number, line)| (number, line.split('#').next().unwrap_or_default()))
        };
        let header = lines().find_map(|(number, line)| Some((number, CsvHeader::find(line)?)));
        Self::new(if text.trim_start().starts_with('{') {
            parse_json(text)?
        } else if let Some((number, header)) = header {
            header.parse_rows(lines().skip(number))?
        } else {
            parse_text(lines())?
        })
    }

    /// ATLAS's text form, the only one that keeps the counts.
    pub fn to_text(&self) -> String {
        let links = self.connections.iter().enumerate().map(|(index, step)| {
            let (outer, inner, count) = (step.outer, step.inner, step.count);
            format!("{index} 1 {outer} {inner} 1 1 {count}\n{count}\n")
        });
        let links: String = links.collect();
        format!("{} {ETA_BIN_WIDTH}\n{links}", self.connections.len())
    }

    /// ACTS's JSON form.
    pub fn to_json(&self) -> String {
        let connections = self.connections.iter().map(|step| JsonConnection {
            outer: step.outer,
            inner: step.inner,
        });
        let table = JsonTable {
            connections: connections.collect(),
        };
        serde_json::to_string_pretty(&table).expect("integers always serialise") + "\n"
    }

    /// FASTrack's CSV form. Its `score_flow` is a step's share of those from its inner layer.
    pub fn to_csv(&self) -> String {
        let mut totals = BTreeMap::<u32, f64>::new();
        for step in &self.connections {
            *totals.entry(step.inner).or_default() += step.count as f64;
        }
        let rows = self.connections.iter().map(|step| {
            let share = step.count as f64 / totals[&step.inner].max(1.0);
            format!("{},{},{share:.6}\n", step.outer, step.inner)
        });
        format!("to,from,score_flow\n{}", rows.collect::<String>())
    }
}

fn error(line: Option<usize>, problem: String) -> Error {
    Error::Connections { line, problem }
}

fn number<T: FromStr>(line: usize, word: &str, what: &str) -> Result<T> {
    word.parse()
        .map_err(|_| error(Some(line), format!("expected {what}, but found {word:?}")))
}

fn parse_json(text: &str) -> Result<Vec<Connection>> {
    let table: JsonTable = serde_json::from_str(text)
        .map_err(|cause| error(None, format!("not a connection table in JSON: {cause}")))?;
    let steps = table.connections.iter();
    Ok(steps
        .map(|step| Connection::new(step.inner, step.outer, 0))
        .collect())
}

struct CsvHeader {
    separator: char,
    outer: usize,
    inner: usize,
}

impl CsvHeader {
    fn find(line: &str) -> Option<Self> {
        CSV_SEPARATORS.into_iter().find_map(|separator| {
            let column = |names: [&str; 2]| {
                cells(line, separator)
                    .position(|cell| names.iter().any(|name| cell.eq_ignore_ascii_case(name)))
            };
            let (outer, inner) = (column(["to", "outer"])?, column(["from", "inner"])?);
            // A title in words may hold both names; a header has little else.
            let is_header = separator != ' ' || cells(line, separator).count() <= 3;
            is_header.then_some(Self {
                separator,
                outer,
                inner,
            })
        })
    }

    fn parse_rows<'a>(
        &self,
        lines: impl Iterator<Item = (usize, &'a str)>,
    ) -> Result<Vec<Connection>> {
        let rows = lines.filter(|(_, row)| cells(row, self.separator).any(|cell| !cell.is_empty()));
        rows.map(|(line, row)| {
            let id = |column, what| {
                let cell = cells(row, self.separator).nth(column).unwrap_or_default();
                number(line, cell.strip_suffix(".0").unwrap_or(cell), what)
            };
            let outer = id(self.outer, "the id of the outer layer")?;
            let inner = id(self.inner, "the id of the inner layer")?;
            Ok(Connection::new(inner, outer, 0))
        })
        .collect()
    }
}

fn cells(row: &str, separator: char) -> impl Iterator<Item = &str> {
    row.split(separator)
        .filter(move |cell| separator != ' ' || !cell.is_empty())
        .map(|cell| cell.trim().trim_matches('"').trim())
}

fn parse_text<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> Result<Vec<Connection>> {
    let mut words =
        lines.flat_map(|(line, text)| text.split_whitespace().map(move |word| (line, word)));
    let Some((line, word)) = words.next() else {
        return Ok(Vec::new());
    };
    let start = "the number of links, a JSON object, or a CSV header with `to` and `from`";
    let links: usize = number(line, word, start)?;
    let mut connections = Vec::new();
    let mut next = |read: usize| {
        let problem = || format!("the table ends after {read} of its {links} links");
        words.next().ok_or_else(|| error(None, problem()))
    };
    let (line, word) = next(0)?;
    number::<f32>(line, word, "the width of the η bins")?;
    for read in 0..links {
        let mut integer =
            |what| next(read).and_then(|(line, word)| number::<u32>(line, word, what));
        integer("the index of a link")?;
        integer("the stage of a link")?;
        let outer = integer("the id of the outer layer")?;
        let inner = integer("the id of the inner layer")?;
        let height = integer("the height of a link's matrix")?;
        let width = integer("the width of a link's matrix")?;
        let (line, word) = next(read)?;
        let count = number(line, word, "the number of a link's entries")?;
        for _ in 0..u64::from(height) * u64::from(width) {
            let (line, word) = next(read)?;
            number::<i128>(line, word, "an integer of a link's matrix")?;
        }
        connections.push(Connection::new(inner, outer, count));
    }
    match words.next() {
        None => Ok(connections),
        Some((line, word)) => Err(error(
            Some(line),
            format!("the table declares {links} links, but goes on with {word:?}"),
        )),
    }
}
