//! RNTuple, format 1: its fields of numbers and text, in any collections, arrays and records.

mod envelope;
mod pages;
mod schema;

use std::ops::Range;
use std::sync::Arc;

use envelope::{Link, Reader, Section};
use pages::Page;
use schema::{Level, Path, Schema};

use crate::cursor::Cursor;
use crate::error::{Error, REWRITE, Result};
use crate::key::Key;
use crate::number::Numbers;
use crate::source::Source;
use crate::table::{Array, Field, Storage};

const EPOCH: u16 = 1;
/// A cluster's flags lie above its number of entries.
const ENTRY_BITS: u32 = 56;

/// For each column, its pages in a cluster. `None` where another column stands in for it.
type Cluster = Vec<Option<Vec<Page>>>;

#[derive(Debug)]
struct Ntuple {
    source: Arc<Source>,
    name: String,
    /// The stored type of each column.
    types: Vec<u16>,
    clusters: Vec<Cluster>,
}

/// A field that holds values, and the way down to it.
#[derive(Debug)]
pub(crate) struct Leaf {
    ntuple: Arc<Ntuple>,
    path: Path,
}

pub(crate) fn read_fields(source: &Arc<Source>, key: &Key) -> Result<Vec<Field>> {
    let [header, footer] = read_anchor(&key.read(source)?)?;
    let mut schema = Schema::default();
    header.parse(source, Section::Header, |mut header| {
        header.features()?;
        for _name_description_writer in 0..3 {
            header.string()?;
        }
        schema.extend(header)
    })?;
    let page_lists = footer.parse(source, Section::Footer, |mut footer| {
        footer.features()?;
        footer.u64()?; // the header's checksum
        schema.extend(footer.record()?)?;
        footer.records(|mut group| {
            group.skip(8 + 8 + 4)?; // its entries and clusters
            group.link()
        })
    })?;
    let (mut chunks, mut clusters) = (Vec::new(), Vec::new());
    for link in page_lists {
        link.parse(source, Section::PageList, |list| {
            read_page_list(list, &mut chunks, &mut clusters)
        })?;
    }
    let ntuple = Arc::new(Ntuple {
        source: source.clone(),
        name: key.name().to_owned(),
        types: schema.types(),
        clusters,
    });
    let chunks: Arc<[_]> = chunks.into();
    let field = |path: Path| Field {
        name: path.name.clone(),
        type_name: path.type_name.clone(),
        depth: path.depth(),
        is_text: path.is_text,
        chunks: chunks.clone(),
        storage: Storage::Ntuple(Leaf {
            ntuple: ntuple.clone(),
            path,
        }),
    };
    Ok(schema.leaves()?.into_iter().map(field).collect())
}

/// Finds the header and the footer.
fn read_anchor(bytes: &[u8]) -> Result<[Link; 2]> {
    let mut object = Cursor::new(bytes);
    let mut anchor = object.block()?;
    let fields = anchor.clone().bytes(anchor.remaining())?;
    let epoch = anchor.number::<u16>()?;
    if epoch != EPOCH {
        return Err(Error::unsupported(
            format!("RNTuple format {epoch}"),
            "write format 1 (ROOT 6.34 on), or a TTree",
        ));
    }
    if object.number::<u64>()? != twox_hash::XxHash3_64::oneshot(fields) {
        return Err(object.damaged("the anchor has a wrong checksum"));
    }
    anchor.bytes(3 * 2)?; // the rest of the version
    let mut link = || -> Result<_> {
        Ok(Link {
            position: anchor.number()?,
            stored_size: anchor.number()?,
            size: anchor.number()?,
        })
    };
    Ok([link()?, link()?])
}

fn read_page_list(
    mut list: Reader<'_>,
    chunks: &mut Vec<Range<u64>>,
    clusters: &mut Vec<Cluster>,
) -> Result<()> {
    list.u64()?; // the header's checksum
    list.records(|mut summary| {
        let (start, count) = (summary.u64()?, summary.u64()?);
        if count >> ENTRY_BITS != 0 {
            return Err(Error::unsupported("a sharded cluster", REWRITE));
        }
        if start != chunks.last().map_or(0, |last| last.end) || start >> ENTRY_BITS != 0 {
            return Err(summary.damaged(format!(
                "a cluster begins at entry {start}, and not where the last ends"
            )));
        }
        chunks.push(start..start + count);
        Ok(())
    })?;
    let read_column = |columns: &mut Reader<'_>| {
        let (count, mut items) = columns.list()?;
        let pages = (0..count)
            .map(|_| Page::parse(&mut items))
            .collect::<Result<_>>()?;
        let is_suppressed = items.u64()?.cast_signed() < 0;
        Ok((!is_suppressed).then_some(pages))
    };
    let (count, mut items) = list.list()?;
    for _ in 0..count {
        let (count, mut columns) = items.list()?;
        clusters.push(
            (0..count)
                .map(|_| read_column(&mut columns))
                .collect::<Result<_>>()?,
        );
    }
    if clusters.len() != chunks.len() {
        return Err(list.damaged(format!(
            "{} clusters have pages, but there are {}",
            clusters.len(),
            chunks.len()
        )));
    }
    Ok(())
}

impl Leaf {
    pub(crate) fn read(&self, cluster: usize, entries: Range<u64>) -> Result<Array> {
        self.assemble(cluster, entries.end - entries.start)
            .map_err(|error| {
                let (ntuple, name) = (&self.ntuple, &self.path.name);
                ntuple.source.locate(error.within(format_args!(
                    "RNTuple {:?}, field {name:?}, entries {entries:?}",
                    ntuple.name
                )))
            })
    }

    /// Works outwards from the values, so that every count is checked against what is there.
    fn assemble(&self, cluster: usize, n_entries: u64) -> Result<Array> {
        if !self.path.is_readable {
            return Err(Error::mismatch(format!(
                "it holds {}, which cannot be read",
                self.path.type_name
            )));
        }
        let misfit = |count| {
            Error::damaged(
                0,
                format!("its lists and entries do not cover its {count} values in order"),
            )
        };
        let numbers = self.column(cluster, &self.path.values)?;
        let (mut count, mut all_bounds) = (numbers.len(), Vec::new());
        for level in self.path.levels.iter().rev() {
            let bounds: Vec<_> = match level {
                Level::Fixed(length) => (0..=count).step_by(*length).collect(),
                Level::Indexed(columns) | Level::Nullable(columns) => {
                    match self.column(cluster, columns)? {
                        Numbers::U32(ends) => [0]
                            .into_iter()
                            .chain(ends)
                            .map(|end| end as usize)
                            .collect(),
                        Numbers::U64(ends) => [0]
                            .into_iter()
                            .chain(ends)
                            .map(|end| end as usize)
                            .collect(),
                        _ => return Err(misfit(count)),
                    }
                }
            };
            if bounds.last() != Some(&count) || !bounds.is_sorted() {
                return Err(misfit(count));
            }
            count = bounds.len() - 1;
            if !matches!(level, Level::Nullable(_)) {
                all_bounds.insert(0, bounds);
            } else if let Some(at) = (0..count).find(|&at| bounds[at + 1] != at + 1) {
                return Err(Error::mismatch(format!(
                    "their value {at} is missing; fill or drop the nulls"
                )));
            }
        }
        if count as u64 != n_entries {
            return Err(misfit(count));
        }
        Ok(Array {
            bounds: all_bounds,
            numbers,
        })
    }

    /// Reads whichever of the columns this cluster has.
    fn column(&self, cluster: usize, columns: &[usize]) -> Result<Numbers> {
        let Ntuple {
            source,
            types,
            clusters,
            ..
        } = &*self.ntuple;
        let stored =
            |&column: &usize| Some((types[column], clusters[cluster].get(column)?.as_ref()?));
        let (stored_type, pages) = columns
            .iter()
            .find_map(stored)
            .ok_or_else(|| Error::damaged(0, "the cluster lacks its column"))?;
        pages::read(source, stored_type, pages)
    }
}
