//! The `raw2D.bin` files of heterogeneous-clue. Each event is a count, then `x, y, layer, weight`
//! for each hit; all are little-endian words, and all but the count are floats.

use std::io::{BufReader, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hep_tables::EventId;
use hgcal_layerclusters::Hits;

use crate::frame::{FileEvents, Run, Source};
use crate::{Error, Result};

const WORD: usize = 4;
const HIT_BYTES: usize = 4 * WORD;

/// One event's hits.
pub(super) struct Records(Vec<u8>);

type Unpacked = (Vec<f32>, Vec<f32>, Vec<i32>, Vec<f32>);

impl Records {
    /// `None` at the end of the file. Memory grows with the bytes read, never on the count's word.
    fn read(file: &mut impl Read) -> std::result::Result<Option<Self>, String> {
        let mut read_up_to = |n_bytes: usize| {
            let mut bytes = Vec::new();
            let outcome = file.by_ref().take(n_bytes as u64).read_to_end(&mut bytes);
            outcome.map(|_| bytes).map_err(|error| error.to_string())
        };
        let count = match read_up_to(WORD)?[..] {
            [] => return Ok(None),
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]) as usize,
            _ => return Err("the file ends within the count of hits".to_owned()),
        };
        if count > Hits::MAX_LEN {
            return Err(format!(
                "it counts {count} hits, so this is no raw2D.bin file"
            ));
        }
        let bytes = read_up_to(count * HIT_BYTES)?;
        match bytes.len() / HIT_BYTES {
            found if found < count => {
                Err(format!("the file ends after {found} of its {count} hits"))
            }
            _ => Ok(Some(Self(bytes))),
        }
    }

    pub fn columns(&self) -> std::result::Result<Unpacked, String> {
        let hits = self.0.as_chunks::<WORD>().0.as_chunks::<4>().0;
        let unpack = |(row, words): (usize, &[[u8; WORD]; 4])| {
            let [x, y, layer, weight] = words.map(f32::from_le_bytes);
            if f64::from(layer as i32) != f64::from(layer) {
                return Err(format!(
                    "layer of hit {row} is {layer:?}, but must be a whole number"
                ));
            }
            Ok((x, y, layer as i32, weight))
        };
        hits.iter().enumerate().map(unpack).collect()
    }
}

struct File {
    path: PathBuf,
    bytes: BufReader<Box<dyn Read + Send>>,
    /// Events have no ids, so they are numbered through all files.
    next_number: Arc<AtomicU64>,
}

impl FileEvents for File {
    type Event = Records;

    fn blank_id(&self) -> EventId {
        EventId {
            run: None,
            event: Some(0),
        }
    }

    fn next_event(&mut self) -> Result<Option<(EventId, Records)>> {
        let id = EventId {
            run: None,
            event: Some(self.next_number.load(Ordering::Relaxed)),
        };
        let records = Records::read(&mut self.bytes)
            .map_err(|cause| Error::in_event(&self.path, id, cause))?;
        self.next_number
            .fetch_add(records.is_some().into(), Ordering::Relaxed);
        Ok(records.map(|records| (id, records)))
    }
}

pub(super) fn open<'a>(run: &Run, names: &[PathBuf]) -> Result<Source<'a, Records>> {
    let (inputs, next_number) = (run.inputs.clone(), Arc::default());
    Source::of_files(&run.inputs, run.options, names, move |path| {
        if hep_tables::extension(path) != "bin" {
            return Err(Error::in_file(
                path,
                "it is no .bin file, as the first input is",
            ));
        }
        Ok(File {
            path: path.to_owned(),
            bytes: BufReader::new(hep_tables::open(inputs.note(path))?),
            next_number: Arc::clone(&next_number),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number of hits in all events.
    fn count_hits(mut bytes: &[u8]) -> std::result::Result<usize, String> {
        let mut n_hits = 0;
        while let Some(records) = Records::read(&mut bytes)? {
            n_hits += records.columns()?.0.len();
        }
        Ok(n_hits)
    }

    #[test]
    fn mutations_are_refused_or_read_to_the_end() {
        let hit = [1.5f32, -2.0, 3.0, 0.25].map(f32::to_le_bytes).concat();
        let file = [
            &2u32.to_le_bytes()[..],
            &hit,
            &hit,
            &1u32.to_le_bytes(),
            &hit,
        ]
        .concat();
        assert_eq!(count_hits(&file), Ok(3));
        let mut state = 1u64;
        let mut below = |limit: usize| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 33) as usize % limit
        };
        let mut n_refused = 0;
        for _ in 0..test_support::mutation_rounds(2000) {
            let mut damaged = file.clone();
            damaged[below(file.len())] = below(256) as u8;
            damaged.truncate(below(2 * file.len()));
            match count_hits(&damaged) {
                Ok(n_hits) => {
                    assert!(n_hits * HIT_BYTES <= damaged.len() && damaged.len() % WORD == 0)
                }
                Err(_) => n_refused += 1,
            }
        }
        assert!(n_refused > 500);
    }
}
