//! Reads a Parquet file's footer, once it is known not to nest too deeply for the stack.

use parquet::errors::Result;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::guard::{Source, refusal, varint};

const MAGIC: &[u8] = b"PAR1";
const MAX_DEPTH: usize = 64;
/// The field ids that lead from the footer to a schema element's number of children.
const CHILDREN: [u64; 2] = [2, 5];
const STRUCT: u8 = 12;

pub(super) fn read(source: &Source) -> Result<ParquetMetaData> {
    if source.len() < 8 || source.get_bytes(0, MAGIC.len())? != MAGIC {
        return Err(refusal(
            "not a Parquet file: it does not start with \"PAR1\"",
        ));
    }
    let tail = source.get_bytes(source.len() - 8, 8)?;
    let Some((&size, MAGIC)) = tail.split_first_chunk() else {
        return Err(refusal(
            "the file is cut short: it does not end with \"PAR1\"",
        ));
    };
    let size = u32::from_le_bytes(size);
    let footer = source.get_bytes(
        source.len().saturating_sub(8 + u64::from(size)),
        size as usize,
    )?;
    let mut walk = Walk {
        rest: &footer,
        path: Vec::new(),
        open_groups: Vec::new(),
        n_children: 0,
    };
    walk.value(STRUCT, 0).ok_or_else(|| {
        refusal(format!(
            "its footer is damaged, or nests more than {MAX_DEPTH} deep"
        ))
    })?;
    ParquetMetaDataReader::decode_metadata(&footer)
}

/// Steps through Thrift's compact form, following the depth of the schema's flattened tree.
struct Walk<'a> {
    rest: &'a [u8],
    path: Vec<u64>,
    /// How many children each group above still lacks.
    open_groups: Vec<u64>,
    /// Those of the element being read.
    n_children: u64,
}

impl Walk<'_> {
    fn skip(&mut self, count: u64) -> Option<()> {
        self.rest
            .split_off(..usize::try_from(count).ok()?)
            .map(drop)
    }

    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        if depth.max(self.open_groups.len()) > MAX_DEPTH {
            return None;
        }
        match kind {
            1..=3 => self.skip(1),
            4..=6 => {
                let number = varint(&mut self.rest)? >> 1;
                if self.path == CHILDREN {
                    self.n_children = number;
                }
                Some(())
            }
            7 => self.skip(8),
            8 => varint(&mut self.rest).and_then(|length| self.skip(length)),
            9 | 10 => {
                let header = *self.rest.split_off_first()?;
                let count = if header >> 4 == 15 {
                    varint(&mut self.rest)?
                } else {
                    (header >> 4).into()
                };
                (0..count).try_for_each(|_| self.value(header & 15, depth + 1))
            }
            STRUCT => self.fields(depth),
            _ => None,
        }
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let mut id = 0u64;
        while let header @ 1.. = *self.rest.split_off_first()? {
            id = match header >> 4 {
                0 => varint(&mut self.rest)? >> 1,
                step => id.wrapping_add(step.into()),
            };
            // A flag's value is its kind.
            if header & 15 > 2 {
                self.path.push(id);
                self.value(header & 15, depth + 1)?;
                self.path.pop();
            }
        }
        if self.path == CHILDREN[..1] {
            if let Some(lacking) = self.open_groups.last_mut() {
                *lacking -= 1;
            }
            self.open_groups.push(std::mem::take(&mut self.n_children));
            while self.open_groups.pop_if(|lacking| *lacking == 0).is_some() {}
        }
        Some(())
    }
}
