//! Channel identifiers, in the two 32-bit layouts that CMS has used.

use std::fmt;

use crate::{Error, Result};

const HCAL_DETECTOR: u32 = 4;
const NEW_LAYOUT: u32 = 1 << 24;

/// A part of the hadron calorimeter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subdetector {
    /// HB.
    Barrel = 1,
    /// HE.
    Endcap = 2,
    /// HO. Its ids can be decoded, but no table holds its channels.
    Outer = 3,
    /// HF. Its ids can be decoded, but no table holds its channels.
    Forward = 4,
}

impl Subdetector {
    const ALL: [Self; 4] = [Self::Barrel, Self::Endcap, Self::Outer, Self::Forward];

    /// `HB`, `HE`, `HO` or `HF`.
    pub fn name(self) -> &'static str {
        ["HB", "HE", "HO", "HF"][self as usize - 1]
    }

    /// The inverse of [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|part| part.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Subdetector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A readout channel. Whether it exists depends on the [`Era`](crate::Era).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChannelId {
    subdetector: Subdetector,
    ieta: i16,
    iphi: u16,
    depth: u8,
}

impl ChannelId {
    /// The channel in ring `ieta` (signed), sector `iphi` and layer `depth`, the last two from 1.
    ///
    /// # Errors
    /// A field is 0 or does not fit a raw id.
    pub fn new(subdetector: Subdetector, ieta: i32, iphi: i32, depth: i32) -> Result<Self> {
        Self::checked(subdetector, ieta, iphi, depth).ok_or(Error::BadChannel {
            subdetector,
            ieta,
            iphi,
            depth,
        })
    }

    /// Decodes a raw id in either layout.
    ///
    /// # Errors
    /// The id is not one of an HB, HE, HO or HF channel.
    pub fn from_raw(raw: u32) -> Result<Self> {
        Self::decode(raw).ok_or(Error::BadRawId { raw })
    }

    #[inline]
    pub(crate) fn checked(
        subdetector: Subdetector,
        ieta: i32,
        iphi: i32,
        depth: i32,
    ) -> Option<Self> {
        let fits = (1..512).contains(&ieta.unsigned_abs())
            && (1..1024).contains(&iphi)
            && (1..16).contains(&depth);
        fits.then_some(Self {
            subdetector,
            ieta: ieta as i16,
            iphi: iphi as u16,
            depth: depth as u8,
        })
    }

    #[inline]
    pub(crate) fn decode(raw: u32) -> Option<Self> {
        let bits = |lowest: u32, count: u32| (raw >> lowest & ((1 << count) - 1)) as i32;
        if raw >> 28 != HCAL_DETECTOR {
            return None;
        }
        let subdetector = *Subdetector::ALL.get((bits(25, 3) - 1) as usize)?;
        let (depth, positive, ring, iphi) = if raw & NEW_LAYOUT != 0 {
            (bits(20, 4), bits(19, 1), bits(10, 9), bits(0, 10))
        } else {
            // The five bits above the old depth field are unused: setting one makes the depth too
            // large.
            (bits(14, 10), bits(13, 1), bits(7, 6), bits(0, 7))
        };
        Self::checked(
            subdetector,
            if positive == 1 { ring } else { -ring },
            iphi,
            depth,
        )
    }

    /// The raw id, in the layout used since Run 2.
    pub fn raw(self) -> u32 {
        HCAL_DETECTOR << 28
            | (self.subdetector as u32) << 25
            | NEW_LAYOUT
            | u32::from(self.depth) << 20
            | u32::from(self.ieta > 0) << 19
            | u32::from(self.ieta.unsigned_abs()) << 10
            | u32::from(self.iphi)
    }

    /// The part of the calorimeter.
    pub fn subdetector(self) -> Subdetector {
        self.subdetector
    }

    /// The ring; its sign is the side of the detector.
    pub fn ieta(self) -> i32 {
        self.ieta.into()
    }

    /// The azimuthal sector, from 1.
    pub fn iphi(self) -> i32 {
        self.iphi.into()
    }

    /// The longitudinal layer, from 1.
    pub fn depth(self) -> i32 {
        self.depth.into()
    }
}

impl fmt::Display for ChannelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}({},{},{})",
            self.subdetector, self.ieta, self.iphi, self.depth
        )
    }
}
