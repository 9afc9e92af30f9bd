//! The types that a cell can be read as, from text and from stored numbers.

use std::ops::Range;

use crate::Values;
use crate::csv::Decimal;

/// Below this, an `f64` holds every whole number.
const EXACT_BELOW: f64 = (1u64 << 53) as f64;
/// Likewise for an `f32`.
const F32_EXACT_BELOW: f32 = (1 << 24) as f32;
const LOST_DIGITS: &str = "was saved as a float, which has lost its last digits";

/// A type that a column can be read as: an integer, a finite float, `bool`, `String`, or a `Vec` of
/// one of these for a list (see [`Schema::lists`](crate::Schema::lists)). An `Option` takes an empty cell or NaN as `None`.
pub trait Cell: private::Parse + Send {}

impl<T: private::Parse + Send> Cell for T {}

pub(crate) mod private {
    use super::{Decimal, Range, Values};

    pub trait Parse: Clone + Default {
        const IS_LIST: bool = false;

        /// The error completes a sentence whose subject is the text.
        fn parse(text: &str) -> Result<Self, String>;

        /// A short cut for plain decimal text. `None` leaves the verdict to `parse`.
        fn from_decimal(_: Decimal) -> Option<Self> {
            None
        }

        /// A short cut for stored numbers. `false` leaves the verdict to `from_stored`.
        fn convert(_values: &Values, _rows: Range<usize>, _out: &mut [Self]) -> bool {
            false
        }

        /// A stored value that `convert` did not take means what its text would.
        fn from_stored(values: &Values, row: usize) -> Result<Self, String> {
            Self::parse(&values.text(row))
        }
    }
}
use private::Parse;

fn not_a_number(text: &str) -> String {
    let is_punctuated = |c: char| c.is_ascii_digit() || c.is_whitespace() || "+-.,'".contains(c);
    if text.is_empty() {
        "is empty, and a number is needed"
    } else if text.chars().all(is_punctuated) && text.contains(|c: char| c.is_ascii_digit()) {
        "is not a number: write a decimal point, and no thousands separators"
    } else {
        "is not a number"
    }
    .to_owned()
}

/// Fills `out`, and says whether every value fitted. It has no early exit, so that it vectorises.
#[inline]
fn convert_all<S: Copy, T: Default>(
    from: &[S],
    out: &mut [T],
    convert: impl Fn(S) -> Option<T>,
) -> bool {
    let mut all_fit = true;
    for (&value, out) in from.iter().zip(out) {
        let converted = convert(value);
        all_fit &= converted.is_some();
        *out = converted.unwrap_or_default();
    }
    all_fit
}

/// The body of [`Parse::convert`], from a conversion of any integer and one of an `f64`.
macro_rules! convert_numbers {
    ($values:ident, $rows:ident, $out:ident, $integer:expr, $f32:expr, $f64:expr) => {
        match $values {
            Values::Bool(from) => convert_all(&from[$rows], $out, |x| $integer(i128::from(x))),
            Values::U8(from) => convert_all(&from[$rows], $out, |x| $integer(i128::from(x))),
            Values::U16(from) => convert_all(&from[$rows], $out, |x| $integer(i128::from(x))),
            Values::U32(from) => convert_all(&from[$rows], $out, |x| $integer(i128::from(x))),
            Values::Unsigned(from) => convert_all(&from[$rows], $out, |x| $integer(i128::from(x))),
            Values::I32(from) => convert_all(&from[$rows], $out, |x| $integer(i128::from(x))),
            Values::Signed(from) => convert_all(&from[$rows], $out, |x| $integer(i128::from(x))),
            Values::F32(from) => convert_all(&from[$rows], $out, $f32),
            Values::F64(from) => convert_all(&from[$rows], $out, $f64),
            Values::Text(_) | Values::Labels(_) | Values::Lists { .. } => false,
        }
    };
}

macro_rules! floats {
    ($($float:ident: $from_decimal:ident),+) => {$(
        impl Parse for $float {
            fn parse(text: &str) -> Result<Self, String> {
                match text.parse::<Self>() {
                    Ok(value) if value.is_finite() => Ok(value),
                    Ok(_) => Err(format!("is not a finite {}-bit number", 8 * size_of::<Self>())),
                    Err(_) => Err(not_a_number(text)),
                }
            }

            #[inline]
            fn from_decimal(decimal: Decimal) -> Option<Self> {
                decimal.$from_decimal()
            }

            fn convert(values: &Values, rows: Range<usize>, out: &mut [Self]) -> bool {
                let float = |x: f64| Some(x as Self).filter(|x| x.is_finite());
                convert_numbers!(values, rows, out, |x| Some(x as Self), |x| float(x.into()), float)
            }
        }
    )+};
}
floats!(f32: to_f32, f64: to_f64);

/// An integer as other programs write it: `3.0`, `3e2` or `0x1f`.
fn spelled_integer(text: &str) -> Result<i128, String> {
    if let Some(digits) = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        return i128::from_str_radix(digits, 16).map_err(|_| not_a_number(text));
    }
    if let Ok(value) = text.parse() {
        return Ok(value);
    }
    let value = <f64 as Parse>::parse(text)?;
    if value.fract() != 0.0 {
        Err("is not a whole number".to_owned())
    } else if value.abs() >= EXACT_BELOW {
        Err(LOST_DIGITS.to_owned())
    } else {
        Ok(value as i128)
    }
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl Parse for $integer {
            fn parse(text: &str) -> Result<Self, String> {
                text.parse().or_else(|_| {
                    let outside = |_| format!("is outside {} to {}", Self::MIN, Self::MAX);
                    spelled_integer(text)?.try_into().map_err(outside)
                })
            }

            #[inline]
            fn from_decimal(decimal: Decimal) -> Option<Self> {
                decimal.to_integer()?.try_into().ok()
            }

            fn convert(values: &Values, rows: Range<usize>, out: &mut [Self]) -> bool {
                let whole = |x: f64, limit: f64| {
                    let is_whole = x.abs() < limit && x as i64 as f64 == x;
                    Self::try_from(x as i64).ok().filter(|_| is_whole)
                };
                convert_numbers!(
                    values,
                    rows,
                    out,
                    |x| Self::try_from(x).ok(),
                    |x| whole(x.into(), F32_EXACT_BELOW.into()),
                    |x| whole(x, EXACT_BELOW)
                )
            }

            fn from_stored(values: &Values, row: usize) -> Result<Self, String> {
                let value = Self::parse(&values.text(row))?;
                match values {
                    Values::F32(floats) if floats[row].abs() >= F32_EXACT_BELOW => Err(LOST_DIGITS.to_owned()),
                    _ => Ok(value),
                }
            }
        }
    )+};
}
integers!(u8, u16, u32, u64, i32, i64);

fn flag(number: i128) -> Option<bool> {
    matches!(number, 0 | 1).then_some(number == 1)
}

impl Parse for bool {
    fn parse(text: &str) -> Result<Self, String> {
        match <u8 as Parse>::parse(text) {
            Ok(number @ 0..=1) => Ok(number == 1),
            _ => text
                .to_lowercase()
                .parse()
                .map_err(|_| "is not 0, 1, true or false".to_owned()),
        }
    }

    #[inline]
    fn from_decimal(decimal: Decimal) -> Option<Self> {
        flag(decimal.to_integer()?.into())
    }

    fn convert(values: &Values, rows: Range<usize>, out: &mut [Self]) -> bool {
        convert_numbers!(values, rows, out, flag, |_| None, |_| None)
    }
}

impl Parse for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl<T: Parse> Parse for Option<T> {
    const IS_LIST: bool = T::IS_LIST;

    fn parse(text: &str) -> Result<Self, String> {
        let is_missing = text.is_empty() || text.eq_ignore_ascii_case("nan");
        (!is_missing).then(|| T::parse(text)).transpose()
    }

    #[inline]
    fn from_decimal(decimal: Decimal) -> Option<Self> {
        T::from_decimal(decimal).map(Some)
    }

    fn from_stored(values: &Values, row: usize) -> Result<Self, String> {
        let is_missing = match values {
            Values::F32(floats) => floats[row].is_nan(),
            Values::F64(floats) => floats[row].is_nan(),
            Values::Text(texts) => return Self::parse(&texts[row]),
            _ => false,
        };
        if is_missing {
            return Ok(None);
        }
        let mut value = [T::default()];
        convert(values, row..row + 1, &mut value).map_err(|(_, problem)| problem)?;
        Ok(value.into_iter().next())
    }
}

impl<T: Parse> Parse for Vec<T> {
    const IS_LIST: bool = true;

    fn parse(text: &str) -> Result<Self, String> {
        let item =
            |word| T::parse(word).map_err(|problem| format!("holds {word:?}, which {problem}"));
        text.split_whitespace().map(item).collect()
    }

    fn from_stored(values: &Values, row: usize) -> Result<Self, String> {
        let Values::Lists { bounds, items } = values else {
            return Self::parse(&values.text(row));
        };
        let own = bounds[row]..bounds[row + 1];
        let mut list = vec![T::default(); own.len()];
        convert(items, own, &mut list)
            .map_err(|(at, problem)| format!("holds {:?}, which {problem}", items.text(at)))?;
        Ok(list)
    }
}

/// Fills `out` from stored values. The error has the first row that does not fit.
pub(crate) fn convert<T: Parse>(
    values: &Values,
    rows: Range<usize>,
    out: &mut [T],
) -> Result<(), (usize, String)> {
    if !T::convert(values, rows.clone(), out) {
        for (row, out) in rows.zip(out) {
            *out = T::from_stored(values, row).map_err(|problem| (row, problem))?;
        }
    }
    Ok(())
}
