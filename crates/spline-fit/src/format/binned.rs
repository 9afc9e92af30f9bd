//! A ROOT file of `TSpline3` objects, with a histogram that gives their axes.

use root_io::{Cursor, File, Key};

use crate::binned::{BinnedSplines, Response};
use crate::error::{Error, Result, check_limit};
use crate::limits::MAX_BINS;

const SEPARATORS: [char; 2] = ['.', '_'];
const TEMPLATE_NAMES: [&str; 2] = ["dev_tmp_0_0", "dev_tmp.0.0"];

/// Reads the binned splines of one oscillation channel.
///
/// A `TH2` or `TH3` named `dev_tmp_0_0` or `dev_tmp.0.0` gives the axes. Each `TSpline3` is named
/// `dev.<spline name>.<mode suffix>.sp.<i>.<j>.<k>`, with bins from 0. `_` may stand for `.`, and
/// a missing `k` is 0. Of a repeated name the first is used.
///
/// # Errors
/// There is no such histogram; a spline has another name, or is refused by
/// [`BinnedSplines::add`]; the file is damaged.
pub fn read_binned_splines(file: &File) -> Result<BinnedSplines> {
    let _span = tracing::info_span!("fit.read_binned_splines").entered();
    let is_template = |key: &&Key| TEMPLATE_NAMES.contains(&key.name());
    let template = file.keys().iter().find(is_template).ok_or_else(|| {
        Error::Format(format!(
            "not a file of binned splines: no histogram named {} gives their axes",
            TEMPLATE_NAMES.join(" or ")
        ))
    })?;
    let located = |key: &Key, error: Error| Error::Format(format!("key {:?}: {error}", key.name()));
    let axes = decode_axes(template.class(), &file.read(template)?);
    let mut splines = BinnedSplines::new(axes.map_err(|error| located(template, error))?)?;
    let mut seen = std::collections::HashSet::new();
    for key in file.keys() {
        if key.class() != "TSpline3" || !seen.insert(key.name()) {
            continue;
        }
        let (label, bin) = parse_name(key.name(), splines.axes().len()).ok_or_else(|| {
            let form = "its name is not dev.<spline name>.<mode suffix>.sp.<i>.<j>.<k>";
            located(key, Error::Format(form.to_owned()))
        })?;
        let (knots, response) =
            decode_spline(&file.read(key)?).map_err(|error| located(key, error))?;
        splines.insert(label, &bin, &knots, response)?;
    }
    Ok(splines)
}

/// The spline name with the mode's suffix, and the bin on each axis.
fn parse_name(name: &str, n_axes: usize) -> Option<(&str, Vec<usize>)> {
    let (label, numbers) = name.strip_prefix("dev")?.rsplit_once("sp")?;
    let label = label.strip_prefix(SEPARATORS)?.strip_suffix(SEPARATORS)?;
    let numbers = numbers.strip_prefix(SEPARATORS)?.split(SEPARATORS);
    let mut bin: Vec<usize> = numbers
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    if bin.len() == 2 || bin.get(2..) == Some(&[0]) {
        bin.resize(n_axes, 0);
    }
    Some((label, bin))
}

fn decode_axes(class: &str, bytes: &[u8]) -> Result<Vec<Vec<f64>>> {
    let n_axes = match class.as_bytes() {
        [b'T', b'H', b'2', _] => 2,
        [b'T', b'H', b'3', _] => 3,
        _ => return Err(Error::Format(format!("it is a {class}, not a TH2 or TH3"))),
    };
    // The class itself, TH2 or TH3, then TH1.
    let mut histogram = Cursor::new(bytes).block()?.block()?.block()?;
    for _name_line_fill_marker in 0..4 {
        histogram.block()?;
    }
    histogram.count()?; // all cells
    (0..n_axes)
        .map(|_| decode_axis(histogram.block()?))
        .collect()
}

fn decode_axis(mut axis: Cursor) -> Result<Vec<f64>> {
    axis.block()?; // the name
    axis.block()?; // how it is drawn
    let (n_bins, low, high) = (axis.count()?, axis.number::<f64>()?, axis.number::<f64>()?);
    let n_edges = axis.count()?;
    if n_edges > 0 {
        return Ok(axis.numbers(n_edges)?);
    }
    check_limit("bins on an axis", MAX_BINS, n_bins)?;
    let edge = |index: usize| low + (high - low) * index as f64 / n_bins as f64;
    Ok((0..n_bins).map(edge).chain([high]).collect())
}

fn decode_spline(bytes: &[u8]) -> Result<(Vec<f64>, Response)> {
    let mut spline = Cursor::new(bytes).block()?;
    spline.block()?; // the base class, whose count of knots the array's own length repeats
    let mut polynomials = spline.block()?;
    let (mut knots, mut rows) = (Vec::new(), Vec::new());
    while polynomials.remaining() > 0 {
        let mut polynomial = polynomials.block()?;
        let mut point = polynomial.block()?;
        point.tobject()?;
        knots.push(point.number()?);
        rows.push([
            point.number()?,
            polynomial.number()?,
            polynomial.number()?,
            polynomial.number()?,
        ]);
    }
    let values = rows.iter().map(|row| row[0]).collect();
    // The last knot's row is never used, and may hold anything.
    rows.pop();
    let stored = Some(rows);
    Ok((knots, Response { values, stored }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_with_either_separator_and_without_the_last_bin() {
        let parsed = |name, n_axes| parse_name(name, n_axes);
        assert_eq!(
            parsed("dev.ma_qe.ccqe.sp.1.2.3", 3),
            Some(("ma_qe.ccqe", vec![1, 2, 3]))
        );
        assert_eq!(
            parsed("dev_spline_spp_sp_1_2", 3),
            Some(("spline_spp", vec![1, 2, 0]))
        );
        assert_eq!(parsed("dev_a_b_sp_1_2_0", 2), Some(("a_b", vec![1, 2])));
        assert_eq!(parsed("dev.a.b.sp.1.x", 2), None);
        assert_eq!(parsed("a.b.sp.1.2", 2), None);
    }
}
