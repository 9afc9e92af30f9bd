//! The flat arrays that MaCh3 1.x and 2.x save of their monolith.

use root_io::{File, Number, Tree};

use crate::dial::Dial;
use crate::error::{Error, Result, check_length, listed};
use crate::flat::{FlatArrays, contradiction, numbered_dials};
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

    let dials = dials.map_or_else(|| numbered_dials(knots.len()), <[Dial]>::to_vec);
    check_length(
        "declared dials, as in the saved monolith",
        knots.len(),
        dials.len(),
    )?;
    let arrays = FlatArrays {
        cubic_coefficients: &arrays.coefficients,
        cubic_first_rows: &arrays.first_rows,
        cubic_dials: &arrays.dials,
        cubic_spans: &spans,
        ..FlatArrays::default()
    };
    arrays.build(dials, &knots)
}

struct Arrays {
    /// Four to a row, and a row to a knot.
    coefficients: Vec<f32>,
    /// Each dial's knots, padded to one length.
    knot_table: Vec<f32>,
    first_rows: Vec<u32>,
    dials: Vec<i16>,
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
        let (row_tree, row_branch) = locate("ParamInfo", "nKnots_arr")?;
        let (dial_tree, dial_branch) = locate("ParamInfo", "paramNo_arr")?;
        Ok(Self {
            coefficients: floats(locate("Monolith", "coeff_many")?)?,
            knot_table: floats(locate("XKnots", "coeff_x")?)?,
            first_rows: all_values(&row_tree, &row_branch)?,
            dials: all_values(&dial_tree, &dial_branch)?,
        })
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
