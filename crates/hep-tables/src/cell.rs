//! The values that a cell's text can stand for.

/// Below this, an `f64` holds every whole number.
const EXACT_BELOW: f64 = (1u64 << 53) as f64;

/// A type that a column can be read as: an integer, a finite float, `bool`, `String`, or a `Vec` of
/// one of these for a blank-separated list.
pub trait Cell: private::Parse + Send {}

impl<T: private::Parse + Send> Cell for T {}

pub(crate) mod private {
    pub trait Parse: Sized {
        /// The error completes a sentence whose subject is the text.
        fn parse(text: &str) -> Result<Self, String>;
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

macro_rules! floats {
    ($($float:ty),+) => {$(
        impl Parse for $float {
            fn parse(text: &str) -> Result<Self, String> {
                match text.parse::<Self>() {
                    Ok(value) if value.is_finite() => Ok(value),
                    Ok(_) => Err(format!("is not a finite {}-bit number", 8 * size_of::<Self>())),
                    Err(_) => Err(not_a_number(text)),
                }
            }
        }
    )+};
}
floats!(f32, f64);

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
        Err("was saved as a float, which has lost its last digits".to_owned())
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
        }
    )+};
}
integers!(u8, u16, u32, u64, i32, i64);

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
}

impl Parse for String {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.to_owned())
    }
}

impl<T: Parse> Parse for Vec<T> {
    fn parse(text: &str) -> Result<Self, String> {
        let item =
            |word| T::parse(word).map_err(|problem| format!("holds {word:?}, which {problem}"));
        text.split_whitespace().map(item).collect()
    }
}
