//! A FED encoder for every readout form, which shares nothing with the crate.

/// How samples are stored.
#[derive(Clone, Copy, Debug)]
pub enum Width {
    /// A byte without this many low bits.
    Byte(u32),
    TenBits,
    TwoBytes,
}

/// A readout mode, with the packet code if its channels have one.
#[derive(Clone, Copy, Debug)]
pub struct Mode(pub u8, pub Option<u8>, pub Width);

pub const PLAIN: Mode = Mode(0xA, Some(0xEA), Width::Byte(0));
pub const MODES: [Mode; 15] = [
    PLAIN,
    Mode(0xA, Some(0), Width::Byte(0)),
    Mode(0xA, Some(0xAA), Width::Byte(1)),
    Mode(0xA, Some(0xCA), Width::Byte(2)),
    Mode(0xA, Some(0x8A), Width::TenBits),
    Mode(0xB, Some(0xEA), Width::Byte(0)),
    Mode(0xC, None, Width::Byte(0)),
    Mode(0x8, None, Width::Byte(0)),
    Mode(0x5, None, Width::Byte(1)),
    Mode(0x7, None, Width::Byte(1)),
    Mode(0x9, None, Width::Byte(2)),
    Mode(0xD, None, Width::Byte(2)),
    Mode(0x3, None, Width::TenBits),
    Mode(0x4, None, Width::TenBits),
    Mode(0xF, Some(0xEA), Width::TwoBytes),
];

impl Width {
    /// The nearest value that can be stored, not above a 10-bit one.
    pub fn storable(self, value: u16) -> u16 {
        match self {
            Self::Byte(shift) => (value >> shift).min(255) << shift,
            _ => value,
        }
    }

    pub fn group(self, first_strip: u8, samples: &[u16]) -> Vec<u8> {
        let mut bytes = vec![first_strip, samples.len() as u8];
        match self {
            Self::Byte(shift) => bytes.extend(samples.iter().map(|value| (value >> shift) as u8)),
            Self::TwoBytes => bytes.extend(
                samples
                    .iter()
                    .flat_map(|value| (value | 0xFC00).to_le_bytes()),
            ),
            Self::TenBits => {
                let bits: Vec<u16> = samples
                    .iter()
                    .flat_map(|value| (0..10).rev().map(move |i| value >> i & 1))
                    .collect();
                let byte = |bits: &[u16]| {
                    bits.iter()
                        .enumerate()
                        .map(|(i, bit)| (bit << (7 - i)) as u8)
                        .sum::<u8>()
                };
                bytes.extend(bits.chunks(8).map(byte));
            }
        }
        bytes
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WordOrder {
    Plain,
    Swapped,
    Vme,
}

#[derive(Clone, Debug)]
pub struct Fed {
    pub id: u16,
    pub mode: Mode,
    pub full_debug: bool,
    pub order: WordOrder,
    /// A bit per unit.
    pub disabled: u8,
    pub missing: u8,
    pub bad_channel: Option<usize>,
    /// The groups of each of the 96 channels.
    pub bodies: Vec<Vec<u8>>,
}

impl Fed {
    pub fn new(id: u16, bodies: Vec<Vec<u8>>) -> Self {
        Self {
            id,
            mode: PLAIN,
            full_debug: true,
            order: WordOrder::Plain,
            disabled: 0,
            missing: 0,
            bad_channel: None,
            bodies,
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let (mut front_end, mut payload) = (Vec::new(), Vec::new());
        for (unit, bodies) in self.bodies.chunks(12).enumerate() {
            let start = payload.len();
            for body in bodies
                .iter()
                .filter(|_| (self.disabled | self.missing) >> unit & 1 == 0)
            {
                let header = self
                    .mode
                    .1
                    .map_or(Vec::new(), |code| vec![code, 1, 2, 3, 0]);
                payload.extend(((2 + header.len() + body.len()) as u16).to_le_bytes());
                payload.extend(header.iter().chain(body));
            }
            let width = if self.full_debug { 6 } else { 2 };
            let mut status: u128 = (1 << (12 * width)) - 1;
            if let Some(channel) = self.bad_channel.filter(|channel| channel / 12 == unit) {
                status ^= 1 << (width * (11 - channel % 12) + channel % width);
            }
            let header = (status | ((payload.len() - start) as u128) << 112).to_le_bytes();
            front_end.extend(&header[..if self.full_debug { 16 } else { 3 }]);
            payload.resize(payload.len().next_multiple_of(8), 0);
        }
        let layout = if self.full_debug { 0x10 } else { 0x20 } | self.mode.0;
        let code = if self.order == WordOrder::Swapped {
            0xC5
        } else {
            0xED
        };
        let tracker = [0, self.missing, 0, !self.disabled, 0, 0, layout, code];
        let mut words = vec![
            0x51 << 56 | u64::from(self.id) << 8,
            u64::from_le_bytes(tracker),
        ];
        words.extend(
            front_end
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_le_bytes),
        );
        words.extend(
            payload
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_be_bytes),
        );
        words.push(0xA << 60 | (words.len() as u64 + 1) << 32);

        let last = words.len() - 1;
        let mut checked = words.clone();
        if self.order == WordOrder::Swapped {
            checked[1] = checked[1].rotate_left(32);
        }
        words[last] |= u64::from(crc16(&checked)) << 16;
        let swapped = match self.order {
            WordOrder::Plain => 0..0,
            WordOrder::Swapped => 2..last,
            WordOrder::Vme => 0..last + 1,
        };
        words[swapped]
            .iter_mut()
            .for_each(|word| *word = word.rotate_left(32));
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }
}

fn crc16(words: &[u64]) -> u16 {
    let bits = words
        .iter()
        .flat_map(|word| (0..64).rev().map(move |i| (word >> i & 1) as u16));
    bits.fold(0xFFFF, |crc, bit| (crc << 1) ^ (0x8005 * (crc >> 15 ^ bit)))
}
