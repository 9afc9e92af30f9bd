//! The body of a FED channel: groups of samples on adjacent strips.

use crate::detector::CHANNEL_STRIPS;

/// How a channel stores its samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Samples {
    #[default]
    Byte,
    /// A byte without the value's top and bottom bit.
    ByteTimes2,
    /// A byte without the value's two bottom bits.
    ByteTimes4,
    /// Ten bits, most significant first; each group is padded to whole bytes.
    TenBits,
    /// Ten bits in two bytes, low byte first.
    TwoBytes,
}

impl Samples {
    #[inline(always)]
    fn n_bytes(self, count: usize) -> usize {
        match self {
            Self::Byte | Self::ByteTimes2 | Self::ByteTimes4 => count,
            Self::TenBits => (10 * count).div_ceil(8),
            Self::TwoBytes => 2 * count,
        }
    }

    /// Sample `index` of the group whose samples begin `bytes`.
    #[inline(always)]
    pub fn get(self, bytes: &[u8], index: usize) -> u16 {
        match self {
            Self::Byte => u16::from(bytes[index]),
            Self::ByteTimes2 => u16::from(bytes[index]) << 1,
            Self::ByteTimes4 => u16::from(bytes[index]) << 2,
            Self::TenBits => {
                let (byte, bit) = (10 * index / 8, 10 * index % 8);
                u16::from_be_bytes([bytes[byte], bytes[byte + 1]]) >> (6 - bit) & 0x3FF
            }
            Self::TwoBytes => u16::from_le_bytes([bytes[2 * index], bytes[2 * index + 1]]) & 0x3FF,
        }
    }
}

/// The 8-bit code of a 10-bit value: 254 stands for 254 to 1022, and 255 for 1023.
pub(crate) fn saturate(value: u16) -> u8 {
    if value > 1022 {
        255
    } else {
        value.min(254) as u8
    }
}

/// Where a channel's groups lie in an event. The default is a channel without any.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Channel {
    /// Counted in reading order, which is not the order in memory.
    pub start: u32,
    pub len: u16,
    pub samples: Samples,
    /// Whether the halves of each word are exchanged.
    pub swapped: bool,
}

impl Channel {
    /// The room that [`Self::unscramble`] needs.
    pub const MAX_BYTES: usize = 4096 + 64;

    /// Copies the words that hold the channel to `out` in reading order, and returns where in
    /// `out` its groups begin. Further bytes of `out` are overwritten too.
    #[inline(always)]
    pub fn unscramble(self, payload: &[u8], out: &mut [u8]) -> usize {
        let skip = self.start as usize % 8;
        let words = &payload.as_chunks::<8>().0[self.start as usize / 8..];
        let reorder = |word, rotation| u64::from_le_bytes(word).rotate_left(rotation).to_be_bytes();
        let out = out.as_chunks_mut::<8>().0;
        let n_words = (skip + usize::from(self.len)).div_ceil(8);
        // Nearly all channels fit this fixed copy, which has no loop end to mispredict.
        if let (Some(words), Some(out), ..=8, false) = (
            words.first_chunk::<8>(),
            out.first_chunk_mut::<8>(),
            n_words,
            self.swapped,
        ) {
            *out = words.map(|word| reorder(word, 0));
        } else {
            for (out, &word) in out.iter_mut().zip(&words[..n_words]) {
                *out = reorder(word, if self.swapped { 32 } else { 0 });
            }
        }
        skip
    }
}

/// Samples on adjacent strips of a channel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub first_strip: usize,
    pub count: usize,
    /// Where the samples begin in the channel's body.
    pub offset: usize,
}

/// The groups of a channel's body, up to the first damaged one.
pub(crate) struct Groups<'a> {
    body: &'a [u8],
    samples: Samples,
    position: usize,
    next_strip: usize,
}

impl<'a> Groups<'a> {
    #[inline(always)]
    pub fn new(body: &'a [u8], samples: Samples) -> Self {
        Self {
            body,
            samples,
            position: 0,
            next_strip: 0,
        }
    }

    /// After the last item: whether a damaged group ended the iteration.
    #[inline(always)]
    pub fn was_cut(&self) -> bool {
        self.position + 2 < self.body.len()
    }
}

impl Iterator for Groups<'_> {
    type Item = Group;

    #[inline(always)]
    fn next(&mut self) -> Option<Group> {
        let offset = self.position + 2;
        if offset >= self.body.len() {
            return None;
        }
        let first_strip = usize::from(self.body[self.position]);
        let count = usize::from(self.body[self.position + 1]);
        let end = offset + self.samples.n_bytes(count);
        if count == 0
            || first_strip < self.next_strip
            || first_strip + count > CHANNEL_STRIPS
            || end > self.body.len()
        {
            return None;
        }
        self.position = end;
        self.next_strip = first_strip + count;
        Some(Group {
            first_strip,
            count,
            offset,
        })
    }
}
