//! Offload buffers as bytes: a header, the record in bincode, and a checksum of both.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{BufferKind, OffloadBuffer, Record};
use crate::connections::{Connection, ConnectionTable};
use crate::detector::{DetectorModel, Layer};
use crate::error::{Error, Result};
use crate::export::ExportedHits;
use crate::gbts::{GbtsJob, GbtsSettings, HitGraph};
use crate::hits::Hits;
use crate::job::Job;
use crate::seeds::Seeds;

const MAGIC: &[u8; 8] = b"HEPAITKB";
/// Any change to a stored struct, the settings included, needs a new version.
const VERSION: u32 = 1;
/// The magic, the version, the kind and the record's length.
const HEADER_BYTES: usize = 24;
const CHECKSUM_BYTES: usize = 4;
/// The kinds, by their number in the header.
const KINDS: [BufferKind; 6] = [
    BufferKind::DetectorModel,
    BufferKind::TripletJob,
    BufferKind::Seeds,
    BufferKind::GbtsJob,
    BufferKind::GraphJob,
    BufferKind::Graph,
];

/// x and y are measured from the beam line.
#[derive(Serialize, Deserialize)]
struct StoredHits {
    id: Vec<u64>,
    x: Vec<f32>,
    y: Vec<f32>,
    z: Vec<f32>,
    layer: Vec<u32>,
    width: Option<Vec<f32>>,
}

impl StoredHits {
    fn of(hits: &ExportedHits) -> Self {
        let columns = hits.columns();
        let layer = columns
            .layer
            .iter()
            .map(|&index| hits.layers[usize::from(index)].id);
        Self {
            id: hits.ids.clone(),
            x: columns.x.to_vec(),
            y: columns.y.to_vec(),
            z: columns.z.to_vec(),
            layer: layer.collect(),
            width: hits.has_widths.then(|| columns.width.to_vec()),
        }
    }

    fn hits(&self) -> Hits<'_> {
        Hits {
            width: self.width.as_deref(),
            ..Hits::new(&self.id, &self.x, &self.y, &self.z, &self.layer)
        }
    }
}

impl OffloadBuffer {
    /// The buffer as bytes, which any later release on any machine can load. It is the 8 letters
    /// `HEPAITKB`, a 32-bit version and kind, the record's 64-bit length, the record, and a CRC-32 of
    /// all that, in little-endian order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let record = match &*self.0 {
            Record::DetectorModel(model) => encode(model.layers()),
            Record::TripletJob(job) => encode((&job.settings, StoredHits::of(&job.hits))),
            Record::GbtsJob(job) | Record::GraphJob(job) => {
                let (layers, connections) = (job.model.layers(), job.connections.connections());
                encode((
                    &job.settings,
                    layers,
                    connections,
                    StoredHits::of(&job.hits),
                ))
            }
            Record::Seeds(seeds) => encode(seeds),
            Record::Graph(graph) => encode(graph),
        };
        let kind = KINDS
            .iter()
            .take_while(|&&kind| kind != self.kind())
            .count();
        let parts: [&[u8]; _] = [
            MAGIC,
            &VERSION.to_le_bytes(),
            &(kind as u32).to_le_bytes(),
            &(record.len() as u64).to_le_bytes(),
            &record,
        ];
        let mut bytes = parts.concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// Loads what [`OffloadBuffer::to_bytes`] gave, and checks it as if it were new input.
    ///
    /// # Errors
    /// If the bytes are no offload buffer, are from a newer release, have the wrong size or are
    /// damaged, or their record breaks a rule of its kind.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (kind, record) = unwrap(bytes)?;
        let record = match kind {
            BufferKind::DetectorModel => {
                Record::DetectorModel(DetectorModel::new(decode(record)?)?)
            }
            BufferKind::TripletJob => {
                let (settings, stored): (_, StoredHits) = decode(record)?;
                let mut job = Job::new(settings)?;
                job.hits.set(&stored.hits(), [0.0; 2])?;
                Record::TripletJob(job)
            }
            BufferKind::GbtsJob => Record::GbtsJob(decode_gbts_job(record)?),
            BufferKind::GraphJob => Record::GraphJob(decode_gbts_job(record)?),
            BufferKind::Seeds => Record::Seeds(checked(decode(record)?, Seeds::is_consistent)?),
            BufferKind::Graph => Record::Graph(checked(decode(record)?, HitGraph::is_consistent)?),
        };
        Ok(record.into_buffer())
    }
}

fn refusal(problem: impl Into<String>) -> Error {
    Error::StoredBuffer {
        problem: problem.into(),
    }
}

fn unwrap(bytes: &[u8]) -> Result<(BufferKind, &[u8])> {
    if !bytes.starts_with(MAGIC) {
        return Err(refusal("it does not begin with HEPAITKB"));
    }
    let size = bytes.len();
    let Some(present) = size.checked_sub(HEADER_BYTES + CHECKSUM_BYTES) else {
        return Err(refusal(format!(
            "it ends after {size} bytes, within its header"
        )));
    };
    let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte]));
    let (version, kind) = (word(8), word(12));
    let length = u64::from(word(16)) | u64::from(word(20)) << 32;
    if version != VERSION {
        return Err(refusal(format!(
            "it has version {version}, and this release reads version {VERSION}; use a newer one"
        )));
    }
    if length != present as u64 {
        return Err(refusal(format!(
            "its record should have {length} bytes, but has {present}"
        )));
    }
    let body = &bytes[..size - CHECKSUM_BYTES];
    if crc32fast::hash(body) != word(body.len()) {
        return Err(refusal("its checksum is wrong, so it is damaged"));
    }
    let known = KINDS.get(kind as usize);
    let kind = known.ok_or_else(|| refusal(format!("its kind {kind} is unknown")))?;
    Ok((*kind, &body[HEADER_BYTES..]))
}

fn encode(value: impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::legacy())
        .expect("every sequence has a known length")
}

/// serde grows a list as its elements arrive, so a false length allocates little.
fn decode<T: DeserializeOwned>(record: &[u8]) -> Result<T> {
    match bincode::serde::decode_from_slice(record, bincode::config::legacy()) {
        Ok((value, used)) if used == record.len() => Ok(value),
        Ok(_) => Err(refusal("its record is longer than its contents")),
        Err(cause) => Err(refusal(format!("its record is malformed: {cause}"))),
    }
}

fn checked<T>(value: T, is_consistent: fn(&T) -> bool) -> Result<T> {
    (is_consistent(&value).then_some(value))
        .ok_or_else(|| refusal("its columns do not fit together"))
}

fn decode_gbts_job(record: &[u8]) -> Result<GbtsJob> {
    let (settings, layers, connections, stored): (
        GbtsSettings,
        Vec<Layer>,
        Vec<Connection>,
        StoredHits,
    ) = decode(record)?;
    let (model, connections) = (
        DetectorModel::new(layers)?,
        ConnectionTable::new(connections)?,
    );
    let mut job = GbtsJob::new(&model, &connections, settings)?;
    job.set_hits(&stored.hits(), [0.0; 2])?;
    Ok(job)
}
