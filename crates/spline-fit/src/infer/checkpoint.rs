//! A sampler's state as bytes.
//!
//! A record is the magic, a u32 version, the u64 length of its body, an XXH64 of those 20 bytes,
//! the body in bincode, and an XXH64 of the body; all little-endian. The length has a checksum of
//! its own so that damage cannot pass for a record that a kill cut short.

use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::sampler::{Draw, Progress};
use super::settings::SamplerSettings;
use super::walker::Place;
use crate::error::{Error, Result};

const MAGIC: &[u8; 8] = b"HEPCHAIN";
const VERSION: u32 = 1;
const HEAD: usize = 20;
const CHECKSUM: usize = 8;

/// What decides a run's draws.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Origin {
    pub fingerprint: u64,
    pub start: Vec<f64>,
    pub settings: SamplerSettings,
}

impl Origin {
    pub fn require(&self, wanted: &Self) -> Result<()> {
        let other = if self.fingerprint != wanted.fingerprint {
            "another model: the events, splines, parameters, data or statistic differ".to_owned()
        } else if self.start != wanted.start {
            "another start".to_owned()
        } else if self.settings != wanted.settings {
            format!("other settings: {:?}", self.settings)
        } else {
            return Ok(());
        };
        Err(Error::Checkpoint(format!("it was made with {other}")))
    }
}

/// A [`Sampler`](super::Sampler)'s state, with the draws since the checkpoint before it.
///
/// Written one after another, checkpoints make a file that holds a whole run, and that a kill at
/// any moment leaves usable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(super) origin: Origin,
    pub(super) progress: Progress,
    /// Each chain's place, and −ln L there.
    pub(super) chains: Vec<(Place, f64)>,
    pub(super) draws: Vec<Draw>,
}

impl Checkpoint {
    /// The draws that it was given.
    pub fn draws(&self) -> &[Draw] {
        &self.draws
    }

    /// Appends it as one record.
    ///
    /// # Errors
    /// If writing fails.
    pub fn write(&self, mut writer: impl Write) -> Result<()> {
        let body = bincode::serde::encode_to_vec(self, bincode::config::standard());
        let body = body.map_err(|cause| Error::Checkpoint(cause.to_string()))?;
        let head = [
            &MAGIC[..],
            &VERSION.to_le_bytes(),
            &(body.len() as u64).to_le_bytes(),
        ]
        .concat();
        for part in [head, body] {
            writer.write_all(&part)?;
            writer.write_all(&checksum(&part))?;
        }
        Ok(())
    }

    /// Reads the next record. `None` is the end, or a last record that was cut short.
    ///
    /// # Errors
    /// If reading fails, or the bytes are no checkpoint, of a newer version or damaged.
    pub fn read(mut reader: impl Read) -> Result<Option<Self>> {
        let refuse = |cause: &str| Err(Error::Checkpoint(cause.to_owned()));
        let head = read_up_to(&mut reader, (HEAD + CHECKSUM) as u64)?;
        if !MAGIC.starts_with(&head[..head.len().min(MAGIC.len())]) {
            return refuse("these bytes are no checkpoint of chains");
        }
        if head.len() < HEAD + CHECKSUM {
            return Ok(None);
        }
        let Some(head) = verified(&head) else {
            return refuse("it is damaged: the checksum of a header differs");
        };
        let version = u32::from_le_bytes(bytemuck::pod_read_unaligned(&head[8..12]));
        if version != VERSION {
            return refuse(&format!(
                "it has version {version}, and this release reads version {VERSION}"
            ));
        }
        let length = u64::from_le_bytes(bytemuck::pod_read_unaligned(&head[12..]))
            .saturating_add(CHECKSUM as u64);
        let body = read_up_to(&mut reader, length)?;
        if (body.len() as u64) < length {
            return Ok(None);
        }
        let Some(body) = verified(&body) else {
            return refuse("it is damaged: a checksum differs");
        };
        match bincode::serde::decode_from_slice::<Self, _>(body, bincode::config::standard()) {
            Ok((checkpoint, used)) if used == body.len() && checkpoint.has_whole_steps() => {
                Ok(Some(checkpoint))
            }
            _ => refuse("it is damaged: its content is not that of a checkpoint"),
        }
    }

    fn has_whole_steps(&self) -> bool {
        let n_chains = self.chains.len();
        let is_in_place = |(at, draw): (usize, &Draw)| {
            draw.chain == at % n_chains && draw.point.len() == self.origin.start.len()
        };
        n_chains > 0
            && self.draws.len().is_multiple_of(n_chains)
            && self.draws.iter().enumerate().all(is_in_place)
    }
}

/// Memory grows with the bytes that are there, whatever `length` claims.
fn read_up_to(reader: impl Read, length: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn checksum(bytes: &[u8]) -> [u8; CHECKSUM] {
    XxHash64::oneshot(0, bytes).to_le_bytes()
}

/// The bytes before their checksum, if it is right.
fn verified(bytes: &[u8]) -> Option<&[u8]> {
    let (content, stored) = bytes.split_last_chunk()?;
    (checksum(content) == *stored).then_some(content)
}
