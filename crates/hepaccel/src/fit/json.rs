//! Results that are JSON, unless the output's name asks for a table.

use std::io::Write;

use hep_tables::AtomicFile;
use serde_json::{Value, json};
use spline_fit::Evaluation;

use crate::columns::{Table, n_rows};
use crate::frame::Run;
use crate::{Error, Result};

/// The keys of `result`, with those that say what −ln L is.
pub(super) fn with_likelihood(mut result: Value, evaluation: &Evaluation) -> Value {
    let counts = evaluation.counts;
    result["statistic"] = evaluation.statistic.into();
    result["prior"] = evaluation.prior.into();
    result["total"] = evaluation.total().into();
    result["counts"] = json!({ "negative": counts.negative, "non_finite": counts.non_finite, "low_mc": counts.low_mc });
    result
}

pub(super) fn write_result(run: &mut Run, json: &Value, table: &Table) -> Result<()> {
    let path = run.options.output.as_deref();
    if path.is_some_and(|path| !["json", ""].contains(&&*hep_tables::extension(path))) {
        return run.write_result(table);
    }
    run.report.n_rows = n_rows(table) as u64;
    let mut file = match path {
        Some(path) => run.create_file(path)?,
        None => AtomicFile::stdout()?,
    };
    file.write_all(format!("{json:#}\n").as_bytes())
        .map_err(|cause| Error::output(file.name(), cause))?;
    run.keep_file(file);
    Ok(())
}
