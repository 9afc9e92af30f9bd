//! From the text of a conditions file to its rows of fields.

use std::borrow::Cow;

use super::{Report, WarningKind};
use crate::kind::Domain;
use crate::{Error, Result, Subdetector};

/// ieta, iphi, depth and the subdetector.
pub(super) const ID_FIELDS: usize = 4;

/// A line that is neither empty nor a comment.
pub(super) struct Row<'a> {
    pub line: usize,
    pub text: &'a str,
    pub fields: &'a [&'a str],
}

impl Row<'_> {
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::Text {
            line: self.line,
            cause: cause.into(),
        }
    }

    /// The stored form of field `position`, which messages call `name`.
    pub fn word(&self, position: usize, name: &str, domain: Domain) -> Result<u32> {
        let Some(text) = self.fields.get(position) else {
            return Err(self.error(format!("{name} is missing from {}", quote(self.text))));
        };
        domain.parse(text).map_err(|expected| {
            let has_decimal_comma =
                text.contains(',') && domain.parse(&text.replace(',', ".")).is_ok();
            let hint = if has_decimal_comma {
                " (write a decimal point, and no comma)"
            } else {
                ""
            };
            self.error(format!(
                "{name} is {}, but must be {expected}{hint}",
                quote(text)
            ))
        })
    }

    /// The name of the part of HCAL outside HB and HE that the row is for, if it is. Such rows may
    /// lack id fields, so the name may come early.
    pub fn other_part(&self) -> Option<String> {
        // NA is a part, but also what R writes for an empty cell of an HB or HE row.
        if self.names_barrel_or_endcap() {
            return None;
        }
        let is_word = |field: &&&str| field.starts_with(char::is_alphabetic);
        let name = self
            .fields
            .iter()
            .take(ID_FIELDS)
            .find(is_word)?
            .to_ascii_uppercase();
        let is_known = matches!(
            name.as_str(),
            "HO" | "HF" | "HT" | "HOX" | "UMNQIE" | "CRF" | "NA"
        ) || name.starts_with("ZDC_")
            || name.starts_with("CALIB_");
        is_known.then_some(name)
    }

    fn names_barrel_or_endcap(&self) -> bool {
        let mut parts = self
            .fields
            .iter()
            .take(ID_FIELDS)
            .filter_map(|field| Subdetector::from_name(field));
        parts.any(|part| part <= Subdetector::Endcap)
    }

    /// Whether the line reads as words rather than as a row, sound or damaged.
    fn is_heading(&self) -> bool {
        let is_like_number = |field: &&&str| {
            !field.starts_with(char::is_alphabetic) && field.contains(char::is_numeric)
        };
        let n_numbers = self.fields.iter().filter(is_like_number).count();
        n_numbers < if self.names_barrel_or_endcap() { 2 } else { 3 }
    }

    /// Whether the line is one that files have besides rows: the names of the columns, the
    /// obsolete `SHAPE` line of QIE data, or a constant of LUT metadata.
    fn is_header(&self) -> bool {
        let is = |position: usize, names: &[&str]| {
            let field = self.fields.get(position);
            field.is_some_and(|field| names.iter().any(|name| field.eq_ignore_ascii_case(name)))
        };
        is(0, &["shape", "type", "rctlsb", "gain"])
            || is(0, &["eta", "ieta"]) && is(1, &["phi", "iphi"])
    }
}

/// `text` in quotes, cut short if it is long.
pub(super) fn quote(text: &str) -> String {
    let shown: String = text
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(81)
        .collect();
    match shown.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &shown[..end]),
        None => format!("{shown:?}"),
    }
}

pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The lines with their numbers, counted from 1.
pub(super) fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.trim_end().split('\r'));
    (1..).zip(lines.map(str::trim))
}

/// Hands each row to `take`. Headings above the first row are passed over with a warning.
pub(super) fn read_rows(
    text: &str,
    mut take: impl FnMut(&Row, &mut Report) -> Result<()>,
) -> Result<Report> {
    let mut report = Report::default();
    let mut fields = Vec::new();
    let mut first_heading = None;
    let mut has_rows = false;
    for (line, whole) in numbered(text) {
        let text = whole.split_once('#').map_or(whole, |(before, _)| before);
        split(text, &mut fields);
        let row = Row {
            line,
            text,
            fields: &fields,
        };
        if fields.is_empty() || row.is_header() {
            continue;
        }
        if !has_rows && row.is_heading() {
            first_heading.get_or_insert((line, text));
            report.warn(WarningKind::Heading, line, || {
                format!("{} is taken as a heading", quote(text))
            });
        } else {
            has_rows = true;
            take(&row, &mut report)?;
        }
    }
    match first_heading {
        Some((line, text)) if !has_rows => Err(Error::Text {
            line,
            cause: format!(
                "{} is not a row of conditions, and none follows",
                quote(text)
            ),
        }),
        _ => Ok(report),
    }
}

/// A row starts with an integer, so a comma or semicolon right after it is the row's separator.
/// Anywhere else a comma is left in its field, where it is refused as a decimal comma.
pub(super) fn split<'a>(text: &'a str, fields: &mut Vec<&'a str>) {
    let bare = |field: &'a str| field.trim().trim_matches('"');
    let after_first = text.trim_start_matches(|c: char| !c.is_whitespace() && c != ',' && c != ';');
    fields.clear();
    match after_first.trim_start().chars().next() {
        Some(separator @ (',' | ';')) => {
            let mut is_quoted = false;
            let ends_field = |c| {
                is_quoted ^= c == '"';
                c == separator && !is_quoted
            };
            fields.extend(text.split(ends_field).map(bare));
            while fields.pop_if(|last| last.is_empty()).is_some() {}
        }
        _ => fields.extend(text.split_whitespace().map(bare)),
    }
}
