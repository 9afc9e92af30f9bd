//! The kinds of conditions, and the values that each holds per channel.

use crate::names::named;

/// What a conditions file holds. The files do not say so themselves.
///
/// Names parse in any letter case, with or without hyphens: `lut-corrs` or `LUTCorrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A factor for the trigger's look-up tables. It has no effect on reconstructed energy.
    LutCorrs,
    /// A factor on the energy.
    RespCorrs,
    /// GeV per fC, for each of the four capacitors.
    Gains,
    /// Four means, then four widths (0 if the file has none), in the table's [`Unit`].
    Pedestals,
    /// Pedestals taken with the photodetector's bias on, so with its dark current.
    EffectivePedestals,
    /// 16 offsets, then 16 slopes, each ordered `4 * capacitor + range`.
    QieData,
    /// The chip: 0 for QIE8, 1 for QIE10, 2 for QIE11.
    QieTypes,
    /// SiPM type, fC per photoelectron, dark current and two auxiliary values.
    SipmParameters,
    /// One row per SiPM type, not per channel: see
    /// [`SipmCharacteristics`](crate::SipmCharacteristics).
    SipmCharacteristics,
    /// Two packed words, which hold the number of samples to add.
    RecoParams,
    /// A time offset in ns. Method 0 does not use it.
    TimeCorrs,
    /// The uncertainty of each capacitor's gain, in GeV per fC. Nothing here uses it.
    GainWidths,
    /// The covariance of the four capacitors' pedestals, by rows, in the table's [`Unit`] squared.
    PedestalWidths,
    /// The same for the effective pedestals.
    EffectivePedestalWidths,
    /// A word of bits: 0 off, 1 masked, 5 dead, 6 hot, 15 masked in the trigger.
    ChannelQuality,
    /// A factor `rcalib`, a granularity and a threshold for the trigger's tables.
    LutMetadata,
}

named!(Kind, "kind of conditions");

/// What a value may be. It is stored in 32 bits, as an `f32` unless it is one of the integers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Domain {
    Real,
    NonZero,
    Positive,
    NonNegative,
    Signed,
    Unsigned,
    QieType,
    /// Unsigned, and written in hexadecimal.
    Bits,
}

/// `count` neighbouring values of a row, of one meaning.
struct Group(&'static str, usize, Domain);

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::LutCorrs,
        Self::RespCorrs,
        Self::Gains,
        Self::Pedestals,
        Self::EffectivePedestals,
        Self::QieData,
        Self::QieTypes,
        Self::SipmParameters,
        Self::SipmCharacteristics,
        Self::RecoParams,
        Self::TimeCorrs,
        Self::GainWidths,
        Self::PedestalWidths,
        Self::EffectivePedestalWidths,
        Self::ChannelQuality,
        Self::LutMetadata,
    ];

    /// The name used in flags and manifests, such as `lut-corrs`.
    pub fn name(self) -> &'static str {
        match self {
            Self::LutCorrs => "lut-corrs",
            Self::RespCorrs => "resp-corrs",
            Self::Gains => "gains",
            Self::Pedestals => "pedestals",
            Self::EffectivePedestals => "effective-pedestals",
            Self::QieData => "qie-data",
            Self::QieTypes => "qie-types",
            Self::SipmParameters => "sipm-parameters",
            Self::SipmCharacteristics => "sipm-characteristics",
            Self::RecoParams => "reco-params",
            Self::TimeCorrs => "time-corrs",
            Self::GainWidths => "gain-widths",
            Self::PedestalWidths => "pedestal-widths",
            Self::EffectivePedestalWidths => "effective-pedestal-widths",
            Self::ChannelQuality => "channel-quality",
            Self::LutMetadata => "lut-metadata",
        }
    }

    /// The number of values in a row.
    pub fn width(self) -> usize {
        self.groups().iter().map(|group| group.1).sum()
    }

    pub(crate) fn has_unit(self) -> bool {
        matches!(self, Self::Pedestals | Self::EffectivePedestals) || self.means().is_some()
    }

    /// For a kind of pedestal widths, the pedestals that they belong to.
    pub(crate) fn means(self) -> Option<Self> {
        match self {
            Self::PedestalWidths => Some(Self::Pedestals),
            Self::EffectivePedestalWidths => Some(Self::EffectivePedestals),
            _ => None,
        }
    }

    /// The name and domain of each value of a row.
    pub(crate) fn fields(self) -> Vec<(String, Domain)> {
        if self.means().is_some() {
            let element = |j: usize| {
                let domain = if j.is_multiple_of(5) {
                    Domain::NonNegative
                } else {
                    Domain::Real
                };
                (format!("covariance{}{}", j / 4, j % 4), domain)
            };
            return (0..self.width()).map(element).collect();
        }
        let expand = |&Group(name, count, domain): &Group| {
            (0..count).map(move |i| {
                (
                    if count == 1 {
                        name.to_owned()
                    } else {
                        format!("{name}{i}")
                    },
                    domain,
                )
            })
        };
        self.groups().iter().flat_map(expand).collect()
    }

    fn groups(self) -> &'static [Group] {
        use Domain::*;
        match self {
            Self::LutCorrs | Self::RespCorrs | Self::TimeCorrs => &[Group("value", 1, Real)],
            Self::Gains => &[Group("value", 4, Real)],
            Self::Pedestals | Self::EffectivePedestals => {
                &[Group("value", 4, Real), Group("width", 4, NonNegative)]
            }
            Self::QieData => &[Group("offset", 16, Real), Group("slope", 16, NonZero)],
            Self::QieTypes => &[Group("value", 1, QieType)],
            Self::SipmParameters => &[
                Group("type", 1, Signed),
                Group("fc_per_pe", 1, Positive),
                Group("dark_current", 1, Real),
                Group("aux1", 1, Signed),
                Group("aux2", 1, Real),
            ],
            Self::SipmCharacteristics => &[
                Group("type", 1, Signed),
                Group("pixels", 1, Signed),
                Group("c", 3, Real),
                Group("crosstalk", 1, Real),
                Group("aux1", 1, Signed),
                Group("aux2", 1, Real),
            ],
            Self::RecoParams => &[Group("param1", 1, Unsigned), Group("param2", 1, Unsigned)],
            Self::GainWidths => &[Group("value", 4, NonNegative)],
            Self::PedestalWidths | Self::EffectivePedestalWidths => {
                &[Group("covariance", 16, Real)]
            }
            Self::ChannelQuality => &[Group("value", 1, Bits)],
            Self::LutMetadata => &[
                Group("rcalib", 1, Real),
                Group("granularity", 1, Unsigned),
                Group("threshold", 1, Signed),
            ],
        }
    }
}

impl Domain {
    /// The integer that `word` stores, or `None` if it stores an `f32`.
    pub(crate) fn integer(self, word: u32) -> Option<i64> {
        match self {
            Self::Signed => Some(word.cast_signed().into()),
            Self::Unsigned | Self::QieType | Self::Bits => Some(word.into()),
            _ => None,
        }
    }

    /// The stored form of `text`, or what was expected in its place.
    pub(crate) fn parse(self, text: &str) -> Result<u32, &'static str> {
        // Through f64, as CMSSW does, so that long decimals round to the same f32.
        let real = || {
            text.parse::<f64>()
                .ok()
                .map(|x| x as f32)
                .filter(|x| x.is_finite())
        };
        let real_if = |allowed: fn(&f32) -> bool| real().filter(allowed).map(f32::to_bits);
        // Spreadsheets and pandas write the integer 3 as 3.0.
        let whole = || match text.split_once('.') {
            Some((digits, decimals)) if decimals.bytes().all(|digit| digit == b'0') => digits,
            _ => text,
        };
        let signed = || whole().parse::<i32>().ok().map(i32::cast_unsigned);
        match self {
            Self::Real => real_if(|_| true).ok_or("a finite number"),
            Self::NonZero => real_if(|&x| x != 0.0).ok_or("a finite number other than zero"),
            Self::Positive => real_if(|&x| x > 0.0).ok_or("a finite number above zero"),
            Self::NonNegative => real_if(|&x| x >= 0.0).ok_or("a finite number, not negative"),
            Self::Signed => signed().ok_or("a 32-bit integer"),
            Self::Unsigned => whole()
                .parse()
                .ok()
                .or_else(signed)
                .ok_or("a 32-bit integer"),
            Self::Bits => u32::from_str_radix(hex_digits(text).unwrap_or(text), 16)
                .or(Err("a hexadecimal number of 32 bits")),
            Self::QieType => signed()
                .filter(|&chip| chip <= 2)
                .ok_or("0 (QIE8), 1 (QIE10) or 2 (QIE11)"),
        }
    }
}

/// What follows the `0x` of `text`, if it starts so.
pub(crate) fn hex_digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or(text.strip_prefix("0X"))
}

/// The unit of a table of pedestals or their widths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// ADC counts, written `ADC`.
    Adc,
    /// Femtocoulombs, written `fC`.
    Fc,
}

named!(Unit, "unit");

impl Unit {
    /// Both units.
    pub const ALL: &[Self] = &[Self::Adc, Self::Fc];

    /// `ADC` or `fC`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Adc => "ADC",
            Self::Fc => "fC",
        }
    }
}
