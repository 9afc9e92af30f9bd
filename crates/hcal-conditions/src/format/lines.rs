//! From the text of a conditions file to its rows of fields.

use std::borrow::Cow;

use super::{Report, WarningKind};
use crate::kind::Domain;
use crate::{Error, Result, Subdetector};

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
                " (write a decimal point, not a comma)"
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
        let id_fields = &self.fields[..self.fields.len().min(4)];
        let name = id_fields
            .iter()
            .find(|field| field.starts_with(char::is_alphabetic))?
            .to_ascii_uppercase();
        // NA is a part, but also what R writes for an empty cell of an HB or HE row.
        if id_fields
            .iter()
            .any(|field| field.eq_ignore_ascii_case("HB") || field.eq_ignore_ascii_case("HE"))
        {
            return None;
        }
        let is_known = matches!(
            name.as_str(),
            "HO" | "HF" | "HT" | "HOX" | "UMNQIE" | "CRF" | "NA"
        ) || name.starts_with("ZDC_")
            || name.starts_with("CALIB_");
        is_known.then_some(name)
    }

    /// Whether the line reads as words rather than as a row, sound or damaged.
    fn is_heading(&self) -> bool {
        let numbers = self
            .fields
            .iter()
            .filter(|field| field.parse::<f64>().is_ok())
            .count();
        let names_part = self
            .fields
            .get(3)
            .is_some_and(|field| Subdetector::from_name(field).is_some());
        2 * numbers < self.fields.len() && (numbers == 0 || !names_part)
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
    let line_end = if text.contains('\n') { '\n' } else { '\r' };
    (1..).zip(text.split(line_end).map(str::trim))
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
        // A SHAPE line is an obsolete header of QIE data.
        if fields
            .first()
            .is_none_or(|first| first.eq_ignore_ascii_case("SHAPE"))
        {
            continue;
        }
        let row = Row {
            line,
            text,
            fields: &fields,
        };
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
fn split<'a>(text: &'a str, fields: &mut Vec<&'a str>) {
    fields.clear();
    let after_first = text.trim_start_matches(|c: char| c.is_alphanumeric() || "+-\"".contains(c));
    match after_first.trim_start().chars().next() {
        Some(separator @ (',' | ';')) => {
            fields.extend(
                text.split(separator)
                    .map(|field| field.trim().trim_matches('"')),
            );
            while fields.pop_if(|last| last.is_empty()).is_some() {}
        }
        _ => fields.extend(text.split_whitespace()),
    }
}
