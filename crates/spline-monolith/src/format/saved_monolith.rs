//! The flat arrays that MaCh3 1.x and 2.x save of their monolith.

use root_io::{File, Number, Tree};

use crate::builder::Builder;
use crate::dial::Dial;
use crate::error::{Error, Result, check_length, listed};
use crate::interpolation::Interpolation;
use crate::monolith::Monolith;

const KNOT_TREE: &str = "FastSplineInfoTree";

/// Whether the file is a monolith that MaCh3 saved, rather than, say, a tree of graphs.
pub fn is_saved_monolith(file: &File) -> bool {
    ["Settings", "EventInfo"]
        .iter()
        .all(|name| file.key(name).is_ok())
}

/// Loads a monolith that MaCh3 1.x or 2.x saved.
///
/// The file holds finished coefficients, which are used as they are, and no names. `dials` gives
/// the names and prior centres, in the file's order; without it the dials are `0`, `1` and so on.
///
/// # Errors
/// A missing tree or branch, arrays that contradict each other, another number of `dials` than the
/// file has, or `LinearFunc` responses, whose dials MaCh3 does not save.
pub fn read_saved_monolith(file: &File, dials: Option<&[Dial]>) -> Result<Monolith> {
    let _span = tracing::info_span!("splines.read_saved_monolith").entered();
    let settings = file.tree("Settings")?;
    // The first releases had no linear responses, nor this branch.
    if settings.branch("NTF1_valid").is_ok() && setting(&settings, "NTF1_valid")? > 0 {
        return Err(Error::Format(
            "the saved monolith has LinearFunc (TF1) responses, and MaCh3 does not save which dial \
             each belongs to; read the graphs that it was made from instead"
                .to_owned(),
        ));
    }
    let arrays = Arrays::read(file)?;
    let knots = read_knots(file, &arrays.knot_table, setting(&settings, "_max_knots")?)?;
    check_length(
        "entries in FastSplineInfoTree",
        setting(&settings, "nParams")?,
        knots.len(),
    )?;
    let n_events = setting(&settings, "NEvents")?;
    let spans: Vec<u32> = all_values(&file.tree("EventInfo")?, "cpu_nParamPerEvent")?;
    check_length("entries in EventInfo", 2 * n_events, spans.len())?;

    let numbered = |dial: usize| Dial::new(dial.to_string(), Interpolation::default());
    let dials = dials.map_or_else(
        || (0..knots.len()).map(numbered).collect(),
        <[Dial]>::to_vec,
    );
    check_length(
        "declared dials, as in the saved monolith",
        knots.len(),
        dials.len(),
    )?;
    if let Some((dial, _)) = (dials.iter().zip(&knots))
        .find(|(dial, knots)| dial.interpolation == Interpolation::LinearFunc && !knots.is_empty())
    {
        return Err(Error::dial(
            &dial.name,
            "is declared LinearFunc, but was saved as a spline",
        ));
    }
    let mut builder = Builder::new(dials, n_events)?;
    arrays.add_responses(spans.as_chunks().0, &knots, &mut builder)?;
    Ok(builder.finish())
}

struct Arrays {
    /// Four to a row, and a row to a knot.
    coefficients: Vec<f32>,
    /// Each dial's knots, padded to one length.
    knot_table: Vec<f32>,
    first_rows: Vec<u32>,
    dials: Vec<u32>,
}

impl Arrays {
    fn read(file: &File) -> Result<Self> {
        let is_version_1 = file.key("SplineTree").is_err() && file.key("Monolith").is_ok();
        let locate = |old_tree: &str, branch: &str| -> Result<(Tree, String)> {
            Ok(match is_version_1 {
                true => (file.tree(old_tree)?, format!("cpu_{branch}")),
                false => (file.tree("SplineTree")?, branch.to_owned()),
            })
        };
        let floats = |(tree, branch): (Tree, String)| all_values::<f32>(&tree, &branch);
        let indices = |(tree, branch): (Tree, String)| all_values::<u32>(&tree, &branch);
        let arrays = Self {
            coefficients: floats(locate("Monolith", "coeff_many")?)?,
            knot_table: floats(locate("XKnots", "coeff_x")?)?,
            first_rows: indices(locate("ParamInfo", "nKnots_arr")?)?,
            dials: indices(locate("ParamInfo", "paramNo_arr")?)?,
        };
        check_length(
            "values in nKnots_arr",
            arrays.dials.len(),
            arrays.first_rows.len(),
        )?;
        Ok(arrays)
    }

    /// `spans` holds each event's number of responses and its first. Responses and rows must
    /// follow each other without gap or overlap, so that none is lost or used twice.
    fn add_responses(
        &self,
        spans: &[[u32; 2]],
        knots: &[Vec<f64>],
        builder: &mut Builder,
    ) -> Result<()> {
        let all_rows = self.coefficients.as_chunks().0;
        let (mut n_responses, mut n_rows) = (0, 0);
        for (event, &[count, first]) in spans.iter().enumerate() {
            let responses = first as usize..first as usize + count as usize;
            if count > 0 && (responses.start != n_responses || responses.end > self.dials.len()) {
                return Err(contradiction(format!(
                    "event {event} has the responses {responses:?}, but {n_responses}..{} are left",
                    self.dials.len()
                )));
            }
            n_responses += responses.len();
            for response in responses {
                let dial = self.dials[response] as usize;
                let Some(knots) = knots.get(dial).filter(|knots| !knots.is_empty()) else {
                    let cause =
                        format!("event {event} responds to dial {dial}, which has no knots");
                    return Err(contradiction(cause));
                };
                let first_row = self.first_rows[response] as usize;
                let rows = first_row..first_row + knots.len();
                if rows.start != n_rows || rows.end > all_rows.len() {
                    return Err(contradiction(format!(
                        "event {event}, dial {dial} has the rows {rows:?}, but {n_rows}..{} are \
                         left; do the dial's responses differ in their number of knots?",
                        all_rows.len()
                    )));
                }
                n_rows = rows.end;
                builder.add_rows(event, dial, knots, &all_rows[rows])?;
            }
        }
        check_length(
            "responses, as EventInfo counts them",
            n_responses,
            self.dials.len(),
        )
    }
}

/// Each dial's knots. MaCh3 saves them twice, from its first and from its last response.
fn read_knots(file: &File, table: &[f32], max_knots: usize) -> Result<Vec<Vec<f64>>> {
    let tree = file.tree(KNOT_TREE)?;
    let counts: Vec<i32> = all_values(&tree, "nPts")?;
    let lists = tree.branch("xPts")?.values::<f32>(..)?;
    let knots_of_dial = |(dial, (&count, list)): (usize, (&i32, &[f32]))| {
        // A negative count marks a dial without responses.
        let count = usize::try_from(count).unwrap_or(0);
        let row = table.chunks(max_knots.max(1)).nth(dial).unwrap_or_default();
        let [first, last] = [list, row].map(|knots| &knots[..count.min(knots.len())]);
        if first != last || first.len() != count {
            let [first, last] = [first, last].map(listed);
            return Err(contradiction(format!(
                "the {count} knots of dial {dial} are {first} in {KNOT_TREE}, but {last} in coeff_x"
            )));
        }
        Ok(first.iter().map(|&knot| f64::from(knot)).collect())
    };
    counts
        .iter()
        .zip(lists.iter())
        .enumerate()
        .map(knots_of_dial)
        .collect()
}

fn setting(settings: &Tree, name: &str) -> Result<usize> {
    let values: Vec<u32> = all_values(settings, name)?;
    check_length("entry in Settings", 1, values.len())?;
    Ok(values[0] as usize)
}

/// Reads a basket at a time, since the offsets of a whole branch of scalars outweigh its values.
fn all_values<T: Number>(tree: &Tree, branch: &str) -> Result<Vec<T>> {
    let branch = tree.branch(branch)?;
    let mut all = Vec::new();
    for entries in branch.baskets() {
        let mut values = branch.values(entries)?.values;
        if all.is_empty() {
            all = values;
        } else {
            all.append(&mut values);
        }
    }
    Ok(all)
}

fn contradiction(cause: String) -> Error {
    Error::Format(format!("the saved monolith contradicts itself: {cause}"))
}
