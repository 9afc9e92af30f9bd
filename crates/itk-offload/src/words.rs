//! The host memory that exported hits lie in.

use std::fmt;

use gpu_core::{Device, PinnedBuffer, Result, Stream};

/// Pageable memory, or pinned memory that any GPU reads without a copy on the host.
pub(crate) enum Words {
    Pageable(Vec<u32>),
    Pinned(PinnedBuffer<u32>, usize, Stream),
}

impl Default for Words {
    fn default() -> Self {
        Self::Pageable(Vec::new())
    }
}

impl Words {
    /// Pinned if there is a GPU.
    pub fn new(device: Option<Device>) -> Result<Self> {
        device.map_or(Ok(Self::default()), |device| {
            let stream = Stream::new(device)?;
            Ok(Self::Pinned(PinnedBuffer::new(0, &stream)?, 0, stream))
        })
    }

    /// Sets the length, and returns the words to be overwritten.
    pub fn resize(&mut self, new_len: usize) -> Result<&mut [u32]> {
        match self {
            Self::Pageable(words) => {
                words.resize(new_len, 0);
                Ok(words)
            }
            Self::Pinned(words, len, stream) => {
                words.grow(new_len, stream)?;
                *len = new_len;
                Ok(&mut words.as_mut_slice()?[..new_len])
            }
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Pageable(words) => words.len(),
            Self::Pinned(_, len, _) => *len,
        }
    }

    pub fn as_slice(&self) -> &[u32] {
        match self {
            Self::Pageable(words) => words,
            Self::Pinned(words, len, _) => &words
                .as_slice()
                .expect("no GPU writes them, so there is nothing to wait for")[..*len],
        }
    }

    /// Copies pageable words to `staging`.
    pub fn stage(&self, staging: &mut PinnedBuffer<u32>, stream: &Stream) -> Result<()> {
        if let Self::Pageable(words) = self {
            staging.grow(words.len(), stream)?;
            staging.as_mut_slice()?[..words.len()].copy_from_slice(words);
        }
        Ok(())
    }

    /// Where a GPU finds them, once they are staged.
    pub fn pinned<'a>(&'a self, staging: &'a PinnedBuffer<u32>) -> &'a PinnedBuffer<u32> {
        match self {
            Self::Pageable(_) => staging,
            Self::Pinned(words, ..) => words,
        }
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} words", self.len())
    }
}
