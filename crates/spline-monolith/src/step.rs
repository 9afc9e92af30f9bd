use crate::error::{Error, Result};
use crate::interpolation::Interpolation;
use crate::kernels::Step;
use crate::monolith::Monolith;

/// Up to this many, counting is quicker than a search, whose steps wait for each other.
const FEW_KNOTS: usize = 12;

/// Where a dial stands at `value`, in the given segment or else in the one that holds the value.
/// A value on a knot belongs to the segment that starts there; the end segments go on for ever.
#[inline(always)] // A batch calls it for every dial of every point.
pub fn step(monolith: &Monolith, dial: usize, value: f64, segment: Option<usize>) -> Result<Step> {
    let (knots, dial) = (monolith.knots(dial), &monolith.dials()[dial]);
    let rounded = value as f32;
    let (segment, origin) = match knots {
        [_, inner @ .., _] if dial.interpolation != Interpolation::LinearFunc => {
            let is_passed = |knot: &f64| *knot as f32 <= rounded;
            let segment = segment.unwrap_or_else(|| match inner.len() {
                ..=FEW_KNOTS => inner.iter().filter(|knot| is_passed(knot)).count(),
                _ => inner.partition_point(is_passed),
            });
            if segment > inner.len() {
                let cause = format!("it has segments 0 to {}, not {segment}", inner.len());
                return Err(Error::dial(&dial.name, cause));
            }
            (segment, knots[segment] as f32)
        }
        _ => (0, 0.0),
    };
    let offset = rounded - origin;
    if !offset.is_finite() {
        let cause = format!("its value must be finite in single precision, not {value:e}");
        return Err(Error::dial(&dial.name, cause));
    }
    Ok(Step {
        segment: segment as u32,
        offset,
    })
}
