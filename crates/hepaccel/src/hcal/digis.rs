//! Digis from a plain table, or from the barrel's and the endcap's branches of an HcalNano file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use hcal_conditions::DigiBuffer;
use hep_tables::{EventId, Events, Rows, Schema, column_names, file_of, split_tree};

use crate::frame::{FileEvents, Inputs};
use crate::{Error, Result};

/// Every digi has these samples.
const FEWEST_SAMPLES: usize = 8;
/// One more than any digi has, so that a surplus sample is refused and not passed over.
const SAMPLES_SOUGHT: usize = 11;
/// How the names of HcalNano's branches begin, for the barrel and for the endcap.
const NANO_PREFIXES: [[&str; 2]; 2] = [["HBDigis_", "DigiHB_"], ["HEDigis_", "DigiHE_"]];

/// A file's digis: one table, or one for each group of branches.
pub(super) struct DigiFile {
    tables: Vec<Events>,
    pub is_nano: bool,
}

impl DigiFile {
    pub fn open(inputs: &Inputs, path: &Path) -> Result<Self> {
        let Some((tree, prefixes)) = find_nano(path) else {
            let tables = vec![inputs.open_events(path, &schema(None))?];
            return Ok(Self {
                tables,
                is_nano: false,
            });
        };
        if let [only] = prefixes[..] {
            inputs.warn(format!(
                "{}: only the branches {only}* were found",
                path.display()
            ));
        }
        let open = |&prefix| inputs.open_events(&tree, &schema(Some(prefix)));
        let tables = prefixes.iter().map(open).collect::<Result<_>>()?;
        Ok(Self {
            tables,
            is_nano: true,
        })
    }
}

/// The table that has HcalNano's branches, and their prefixes. Such a file has several trees.
fn find_nano(path: &Path) -> Option<(PathBuf, Vec<&'static str>)> {
    let mut events = path.as_os_str().to_owned();
    events.push(":Events");
    let lacks_tree = hep_tables::extension(path) == "root" && split_tree(path).1.is_none();
    let candidates = lacks_tree
        .then(|| events.into())
        .into_iter()
        .chain([path.to_owned()]);
    // Looking into a pipe would take its bytes.
    candidates
        .filter(|_| file_of(path).is_file())
        .find_map(|table: PathBuf| {
            let names = column_names(&table).ok()?;
            let is_there = |prefix: &&str| {
                names
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&format!("{prefix}adc0")))
            };
            let found = NANO_PREFIXES
                .iter()
                .filter_map(|part| part.iter().copied().find(is_there));
            let prefixes: Vec<_> = found.collect();
            (!prefixes.is_empty()).then_some((table, prefixes))
        })
}

fn sample_names(samples: Range<usize>) -> impl Iterator<Item = String> {
    samples.flat_map(|sample| [format!("adc{sample}"), format!("capid{sample}")])
}

fn schema(nano_prefix: Option<&str>) -> Schema {
    let required = ["run", "raw_id", "soi"].map(str::to_owned);
    let schema = Schema::new(required.into_iter().chain(sample_names(0..FEWEST_SAMPLES)))
        .optional(sample_names(FEWEST_SAMPLES..SAMPLES_SOUGHT));
    let Some(prefix) = nano_prefix else {
        return schema.alias("raw_id", "rawId");
    };
    let schema = schema
        .optional(["valid"])
        .alias("raw_id", format!("{prefix}rawId"));
    let same_names = ["raw_id", "soi", "valid"].map(str::to_owned);
    let same_names = same_names
        .into_iter()
        .chain(sample_names(0..SAMPLES_SOUGHT));
    same_names.fold(schema, |schema, name| {
        schema.alias(&name, format!("{prefix}{name}"))
    })
}

impl FileEvents for DigiFile {
    type Event = Vec<Rows>;

    fn blank_id(&self) -> EventId {
        self.tables[0].blank_id()
    }

    /// The tables are views of one file's entries, so they stay in step.
    fn next_event(&mut self) -> Result<Option<(EventId, Vec<Rows>)>> {
        let (mut id, mut parts) = (None, Vec::new());
        for table in &mut self.tables {
            if let Some((own, rows)) = table.next_event()? {
                id = Some(own);
                parts.push(rows);
            }
        }
        Ok(id.map(|id| (id, parts)))
    }

    fn skip(&mut self, count: u64) -> Result<u64> {
        self.tables
            .iter_mut()
            .try_fold(0, |_, table| FileEvents::skip(table, count))
    }

    fn stop_early(&mut self) -> Result<bool> {
        Ok(self.is_nano || self.tables[0].stop_early()?)
    }

    fn fraction_read(&self) -> Option<f64> {
        FileEvents::fraction_read(&self.tables[0])
    }
}

/// One event's digis.
pub(super) struct EventDigis {
    pub raw_id: Vec<u32>,
    pub buffer: DigiBuffer,
    /// HcalNano has a row for every channel, and marks those that were not read out.
    pub n_placeholders: usize,
}

impl EventDigis {
    pub fn read(parts: &[Rows], id: EventId) -> Result<Self> {
        let valid = parts.iter().map(|rows| rows.optional::<u8>("valid"));
        let valid = valid.collect::<hep_tables::Result<Vec<_>>>()?;
        let parts = Parts { parts, valid };
        let samples = |stem: &str| -> Result<Vec<Vec<u8>>> {
            let name = |sample| format!("{stem}{sample}");
            let is_there = |sample: &usize| parts.parts.iter().any(|rows| rows.has(&name(*sample)));
            let last = (0..SAMPLES_SOUGHT).rfind(is_there).unwrap_or(0);
            (0..=last)
                .map(|sample| parts.column(&name(sample)))
                .collect()
        };
        let (raw_id, soi) = (parts.column::<u32>("raw_id")?, parts.column::<i32>("soi")?);
        let buffer = DigiBuffer::from_columns(&raw_id, &soi, &samples("adc")?, &samples("capid")?);
        let buffer = buffer.map_err(|cause| match (&cause, parts.parts) {
            (hcal_conditions::Error::Value { row, .. }, [rows]) if !rows.has("valid") => {
                Error::in_rows(rows, Some(*row), id, cause)
            }
            _ => Error::in_event(parts.parts[0].path(), id, cause),
        })?;
        Ok(Self {
            n_placeholders: parts.parts.iter().map(Rows::len).sum::<usize>() - raw_id.len(),
            raw_id,
            buffer,
        })
    }
}

/// The valid rows of several tables, as one.
struct Parts<'a> {
    parts: &'a [Rows],
    valid: Vec<Option<Vec<u8>>>,
}

impl Parts<'_> {
    fn column<T: hep_tables::Cell>(&self, name: &str) -> Result<Vec<T>> {
        let mut whole = Vec::new();
        for (rows, valid) in self.parts.iter().zip(&self.valid) {
            let mut values = rows.column(name)?;
            if let Some(valid) = valid.as_ref().filter(|valid| valid.contains(&0)) {
                let mut flags = valid.iter();
                values.retain(|_| flags.next() != Some(&0));
            }
            whole.append(&mut values);
        }
        Ok(whole)
    }
}
