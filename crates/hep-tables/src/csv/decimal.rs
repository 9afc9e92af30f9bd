//! Reads short decimal numbers with a few operations on whole words, and no loop over the digits.

/// [`Decimal::parse`] looks at this many bytes from the start of a cell.
pub(crate) const WINDOW: usize = 17;

const POWERS_OF_TEN: [f64; 16] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
];

/// A sign and at most 16 characters: digits, and perhaps a point.
#[derive(Clone, Copy)]
pub struct Decimal {
    is_negative: bool,
    digits: u64,
    n_decimals: usize,
}

const ZEROS: u128 = u128::from_ne_bytes([b'0'; 16]);
const HIGH_BITS: u128 = u128::from_ne_bytes([0x80; 16]);
/// Adding it sets the high bit of each byte that is above 9.
const PAST_NINE: u128 = u128::from_ne_bytes([0x7f - 9; 16]);

/// The number whose digits are the bytes of `word`, the lowest byte first.
#[inline]
fn eight_digits(word: u64) -> u64 {
    let pairs = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

impl Decimal {
    /// The number in the first `length` bytes, if it has this plain form.
    #[inline(always)]
    pub(crate) fn parse(window: &[u8; WINDOW], length: usize) -> Option<Self> {
        let is_negative = window[0] == b'-';
        let length = length.wrapping_sub(is_negative.into());
        if !(1..=16).contains(&length) {
            return None;
        }
        let text = u128::from_le_bytes(*window[is_negative.into()..].first_chunk()?);
        // The shift drops what follows the cell, and puts zeros in front.
        let mut word = (text ^ ZEROS) << (8 * (16 - length));
        let others = (word.wrapping_add(PAST_NINE) | word) & HIGH_BITS;
        let mut n_decimals = 0;
        if others != 0 {
            let shift = others.trailing_zeros() - 7;
            if others & (others - 1) != 0 || (word >> shift) as u8 != b'.' ^ b'0' || length == 1 {
                return None;
            }
            let before = (others >> 7) - 1;
            word = word & (!before << 8) | (word & before) << 8;
            n_decimals = 15 - shift as usize / 8;
        }
        Some(Self {
            is_negative,
            digits: eight_digits(word as u64) * 100_000_000 + eight_digits((word >> 64) as u64),
            n_decimals,
        })
    }

    #[inline]
    pub(crate) fn to_integer(self) -> Option<i64> {
        let digits = self.digits as i64;
        (self.n_decimals == 0).then_some(if self.is_negative { -digits } else { digits })
    }

    /// Both operands of the division are exact, so its rounding is the only one.
    #[inline]
    pub(crate) fn to_f64(self) -> Option<f64> {
        let size = self.digits as i64 as f64 / POWERS_OF_TEN[self.n_decimals % 16];
        let signed = f64::from_bits(size.to_bits() | u64::from(self.is_negative) << 63);
        (self.digits <= 1 << 53).then_some(signed)
    }

    /// A second rounding can only go wrong from exactly halfway between two `f32`.
    #[inline]
    pub(crate) fn to_f32(self) -> Option<f32> {
        const HALF: u64 = 1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS - 1);
        let wide = self.to_f64()?;
        (wide.to_bits() % (2 * HALF) != HALF).then_some(wide as f32)
    }
}
