//! The first and last 64-bit word of a fragment, which all CMS detectors share, and their CRC.

const HEADER_MARKER: u64 = 0x5;
const TRAILER_MARKER: u64 = 0xA;
const CRC_FIELD: u64 = 0xFFFF << 16;

#[derive(Clone, Copy)]
pub(super) struct Header(pub u64);

impl Header {
    /// The header of a physics event in bunch crossing 0.
    pub fn new(fed_id: u16, level1_id: u32) -> Self {
        Self(
            HEADER_MARKER << 60
                | 1 << 56
                | u64::from(level1_id & 0xFF_FFFF) << 32
                | u64::from(fed_id) << 8,
        )
    }

    pub fn has_marker(self) -> bool {
        self.0 >> 60 == HEADER_MARKER
    }

    pub fn fed_id(self) -> u16 {
        (self.0 >> 8 & 0xFFF) as u16
    }
}

#[derive(Clone, Copy)]
pub(super) struct Trailer(pub u64);

impl Trailer {
    /// The trailer that closes the words `body`.
    pub fn closing(body: &[u64]) -> Self {
        let blank = Self(TRAILER_MARKER << 60 | (body.len() as u64 + 1) << 32);
        Self(blank.0 | u64::from(blank.expected_crc(body.iter().copied())) << 16)
    }

    pub fn has_marker(self) -> bool {
        self.0 >> 60 == TRAILER_MARKER
    }

    pub fn reserved_bits_are_clear(self) -> bool {
        self.0 & (0xF << 56 | 0b11 << 12 | 0b11) == 0
    }

    /// The fragment's length in words, header and trailer included.
    pub fn n_words(self) -> usize {
        (self.0 >> 32 & 0xFF_FFFF) as usize
    }

    pub fn flags_link_error(self) -> bool {
        self.0 & 1 << 15 != 0
    }

    pub fn flags_wrong_fed_id(self) -> bool {
        self.0 & 1 << 14 != 0
    }

    /// Whether the CRC fits the words before the trailer, and the link agreed.
    pub fn crc_holds(self, body: impl Iterator<Item = u64>) -> bool {
        self.0 & 1 << 2 == 0 && self.expected_crc(body) == (self.0 >> 16) as u16
    }

    fn expected_crc(self, body: impl Iterator<Item = u64>) -> u16 {
        body.chain([self.0 & !CRC_FIELD]).fold(0xFFFF, |crc, word| {
            let bytes = (word ^ u64::from(crc) << 48).to_le_bytes();
            let remainders = CRC_TABLES.iter().zip(bytes);
            remainders.fold(0, |crc, (table, byte)| crc ^ table[usize::from(byte)])
        })
    }
}

/// Table `k` holds the remainder of each byte followed by `k` zero bytes, under the polynomial
/// 0x8005 and most significant bit first. So a word's eight look-ups need not wait for each other.
static CRC_TABLES: [[u16; 256]; 8] = {
    let mut tables = [[0; 256]; 8];
    let mut byte = 0;
    while byte < 256 {
        let mut crc = (byte as u16) << 8;
        let mut bit = 0;
        while bit < 64 {
            crc = crc << 1 ^ if crc & 0x8000 != 0 { 0x8005 } else { 0 };
            tables[bit / 8][byte] = crc;
            bit += 1;
        }
        byte += 1;
    }
    tables
};
