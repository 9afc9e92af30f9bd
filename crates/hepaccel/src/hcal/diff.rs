//! `hcal diff`.

use std::collections::HashMap;
use std::path::PathBuf;

use hcal_conditions::{ChannelId, Column, Difference, Era, Kind, Table, Unit};

use super::payload::Payloads;
use super::{Conversion, by_channel, maps};
use crate::columns::{self, table};
use crate::frame::execute;
use crate::plot::{Fill, Plot};
use crate::{Error, Job, Options, Report, Result};

const CHANGES: [&str; 3] = ["changed", "added", "removed"];

/// Lists the values that differ between two conditions files of one kind.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// CMS conditions text.
    pub old: PathBuf,
    /// The text to compare it with.
    pub new: PathBuf,
    /// What both hold.
    pub kind: Kind,
    /// The segmentation of their channels.
    pub era: Era,
    /// The unit of pedestals or widths whose file states none.
    pub unit: Option<Unit>,
    /// Converts pedestals or widths to fC first.
    pub conversion: Option<Conversion>,
    /// The share of its old size by which a measured value may move and count as the same.
    pub tolerance: f64,
    /// Compares only the values whose names begin so, such as `width`.
    pub field: Option<String>,
}

impl Diff {
    /// The job that lists every difference.
    pub fn new(old: impl Into<PathBuf>, new: impl Into<PathBuf>, kind: Kind, era: Era) -> Self {
        Self {
            old: old.into(),
            new: new.into(),
            kind,
            era,
            unit: None,
            conversion: None,
            tolerance: 0.0,
            field: None,
        }
    }

    /// Whether each of a row's values is compared.
    fn chosen(&self, names: &[String]) -> Result<Vec<bool>> {
        let start = self.field.as_deref().unwrap_or_default().to_lowercase();
        let chosen: Vec<_> = names.iter().map(|name| name.starts_with(&start)).collect();
        if !chosen.contains(&true) {
            let (kind, names) = (self.kind, names.join(", "));
            return Err(Error::settings(format!(
                "{kind} have no field {start:?}, but {names}"
            )));
        }
        Ok(chosen)
    }
}

impl Job for Diff {
    fn run(&self, options: &Options) -> Result<Report> {
        execute("hcal diff", self, options, |run| {
            let (era, unit) = (self.era, self.unit);
            let (files, conversion) = ([&*self.old, &*self.new], self.conversion.as_ref());
            let [old, new] = Payloads { era, unit }.load(run, files, self.kind, conversion)?;
            let (names, columns): (Vec<_>, Vec<_>) = old.columns().into_iter().unzip();
            let chosen = self.chosen(&names)?;
            let mut differences = old.diff(&new, self.tolerance).map_err(Error::settings)?;
            differences.retain(|difference| chosen[difference.field]);

            let mut counts = [0; CHANGES.len()];
            for of_channel in differences.chunk_by(|a, b| a.channel == b.channel) {
                counts[change(&of_channel[0])] += 1;
            }
            let [changed, added, removed] = counts;
            let same = old.channels().count() - changed - removed;
            run.report.notes.push(format!(
                "channels: {changed} changed, {added} added, {removed} removed, {same} the same"
            ));
            run.write_result(&list(era, &differences, &names))?;
            run.plot(|| plot(&old, &differences, &columns))
        })
    }
}

/// A position in [`CHANGES`].
fn change(difference: &Difference) -> usize {
    match (difference.old, difference.new) {
        (None, _) => 1,
        (_, None) => 2,
        _ => 0,
    }
}

/// The number as a file spells it: 0.1, and not the 0.10000000149 that its `f32` is.
fn as_written(value: Option<f64>) -> f64 {
    match value {
        Some(value) if value.fract() != 0.0 => (value as f32).to_string().parse().unwrap_or(value),
        _ => value.unwrap_or(f64::NAN),
    }
}

fn list(era: Era, differences: &[Difference], names: &[String]) -> columns::Table {
    let rows = || differences.iter();
    let ids: Vec<_> = rows().map(|row| row.channel).collect();
    let (old, new): (Vec<_>, Vec<_>) = rows()
        .map(|row| (as_written(row.old), as_written(row.new)))
        .unzip();
    let both = |of: fn(f64, f64) -> f64| -> Vec<f32> {
        old.iter()
            .zip(&new)
            .map(|(&old, &new)| of(old, new) as f32)
            .collect()
    };
    let (difference, ratio) = (both(|old, new| new - old), both(|old, new| new / old));
    let columns = table! {
        "change": rows().map(|row| CHANGES[change(row)]).collect::<Vec<_>>(),
        "field": rows().map(|row| names[row.field].clone()).collect::<Vec<_>>(),
        "old": old,
        "new": new,
        "difference": difference,
        "ratio": ratio,
    };
    by_channel(era, &ids, columns)
}

/// Each channel's largest change: in per cent, unless an integer or a zero changed.
fn plot(old: &Table, differences: &[Difference], columns: &[Column]) -> Plot {
    let is_relative = differences
        .iter()
        .filter(|row| change(row) == 0)
        .all(|row| row.old != Some(0.0) && matches!(columns[row.field], Column::Float(_)));
    let size = |row: &Difference| match (row.old?, row.new?) {
        (old, new) if is_relative => Some(100.0 * (new - old) / old.abs()),
        (old, new) => Some(new - old),
    };
    let fill = |rows: &[Difference]| {
        let largest = rows
            .iter()
            .filter_map(size)
            .max_by(|a, b| a.abs().total_cmp(&b.abs()));
        (rows[0].channel, largest.map_or(Fill::Alert, Fill::Value))
    };
    let by_channel = differences.chunk_by(|a, b| a.channel == b.channel);
    let fills: HashMap<ChannelId, Fill> = by_channel.map(fill).collect();
    let cells = old.era().channels().iter().filter_map(|&(index, id)| {
        let unchanged = old.contains(index).then_some(Fill::Faint);
        Some((id, fills.get(&id).copied().or(unchanged)?))
    });
    let measure = if is_relative { "%" } else { "new − old" };
    maps::by_depth(
        format!(
            "HCAL {}: each channel's largest change, {measure}",
            old.kind()
        ),
        "Grey: the same. Red: in one file only. White: in neither",
        Some(0.0),
        cells,
    )
}
