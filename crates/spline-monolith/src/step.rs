use crate::dial::Dial;
use crate::error::{Error, Result};
use crate::interpolation::Interpolation;
use crate::kernels::Step;
use crate::monolith::Monolith;

/// Up to this many, counting is quicker than a search, whose steps wait for each other.
const FEW_KNOTS: usize = 8;

/// Where a dial's segments start, in single precision.
pub(crate) struct Origins {
    all: Vec<f32>,
    /// The few after the first, padded with NaN, which no value passes.
    later: [f32; FEW_KNOTS],
    /// Otherwise there is one row, from 0, whichever segment is asked for.
    has_segments: bool,
}

impl Origins {
    pub fn new(dial: &Dial, knots: &[f64]) -> Self {
        let has_segments = knots.len() > 1 && dial.interpolation != Interpolation::LinearFunc;
        let origins = if has_segments {
            &knots[..knots.len() - 1]
        } else {
            &[0.0]
        };
        let all: Vec<_> = origins.iter().map(|&knot| knot as f32).collect();
        let later = std::array::from_fn(|index| all.get(index + 1).copied().unwrap_or(f32::NAN));
        Self {
            all,
            later,
            has_segments,
        }
    }
}

/// Where a dial stands at `value`, in the given segment or else in the one that holds the value.
/// A value on a knot belongs to the segment that starts there; the end segments go on for ever.
#[inline(always)] // A batch calls it for every dial of every point.
pub fn step(monolith: &Monolith, dial: usize, value: f64, segment: Option<usize>) -> Result<Step> {
    let Origins {
        all,
        later,
        has_segments,
    } = &monolith.0.origins[dial];
    let rounded = value as f32;
    let segment = match segment {
        Some(segment) if *has_segments => segment,
        _ if all.len() <= FEW_KNOTS + 1 => later
            .iter()
            .map(|&origin| u32::from(origin <= rounded))
            .sum::<u32>() as usize,
        _ => all[1..].partition_point(|&origin| origin <= rounded),
    };
    match all.get(segment).map(|origin| rounded - origin) {
        Some(offset) if offset.is_finite() => Ok(Step {
            segment: segment as u32,
            offset,
        }),
        _ => Err(refusal(monolith, dial, value, segment)),
    }
}

#[cold]
fn refusal(monolith: &Monolith, dial: usize, value: f64, segment: usize) -> Error {
    let last = monolith.0.origins[dial].all.len() - 1;
    let cause = match segment > last {
        true => format!("it has segments 0 to {last}, not {segment}"),
        false => format!("its value must be finite in single precision, not {value:e}"),
    };
    Error::dial(&monolith.dials()[dial].name, cause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Builder;

    #[test]
    fn counting_and_searching_find_the_segment_that_holds_the_value() {
        for n_knots in 2..2 * FEW_KNOTS {
            let knots: Vec<_> = (0..n_knots).map(|knot| knot as f64).collect();
            let mut builder = Builder::new(vec![Dial::new("a", Interpolation::Linear)], 1).unwrap();
            builder.add_graph(0, 0, &knots, &knots).unwrap();
            let monolith = builder.finish();
            for value in (-2..=2 * n_knots as i32).map(|half| f64::from(half) / 2.0) {
                let origin = value.floor().clamp(0.0, knots[n_knots - 2]);
                let found = step(&monolith, 0, value, None).unwrap();
                assert_eq!(
                    (found.segment, found.offset),
                    (origin as u32, (value - origin) as f32)
                );
            }
        }
    }
}
