//! Patterns and lists that stand for many files.

use std::path::{Path, PathBuf};

use hep_tables::{file_of, split_tree};

use super::Inputs;
use crate::{Error, Result};

/// The files behind names, patterns such as `run*/hits.csv` and lists such as `@files.txt`.
/// A file that exists under its name is itself, whatever signs the name has.
pub(super) fn expand(names: &[PathBuf], inputs: &Inputs) -> Result<Vec<PathBuf>> {
    if names.is_empty() {
        return Err(Error::settings("no input file was named"));
    }
    let mut files = Vec::new();
    for name in names {
        match name.to_str().and_then(|name| name.strip_prefix('@')) {
            Some(list) if !name.exists() => files.extend(listed(Path::new(list), inputs)?),
            _ => files.extend(matching(name)?),
        }
    }
    Ok(files)
}

fn listed(list: &Path, inputs: &Inputs) -> Result<Vec<PathBuf>> {
    let text = String::from_utf8(inputs.read_bytes(list)?);
    let text = text.map_err(|cause| Error::in_file(list, cause))?;
    let mut files = Vec::new();
    for (line, name) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let name = name.trim().trim_matches('"');
        if !name.is_empty() && !name.starts_with('#') {
            files.extend(matching(Path::new(name)).map_err(|cause| Error::Input {
                place: format!("{}, line {line}", list.display()),
                cause: cause.into(),
            })?);
        }
    }
    if files.is_empty() {
        return Err(Error::in_file(list, "the list names no file"));
    }
    Ok(files)
}

fn matching(name: &Path) -> Result<Vec<PathBuf>> {
    let (file, tree) = split_tree(name);
    let pattern = file.to_str().filter(|text| text.contains(['*', '?', '[']));
    let pattern = match (file.metadata(), pattern) {
        (Ok(_), _) => return Ok(vec![name.to_owned()]),
        (Err(_), None) => return Ok(hep_tables::open(file).map(|_| vec![name.to_owned()])?),
        (Err(_), Some(pattern)) => pattern,
    };
    // As in a shell, `*` passes over hidden files, such as another job's draft.
    let options = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let found = glob::glob_with(pattern, options).map_err(|cause| Error::in_file(file, cause))?;
    let mut files = Vec::new();
    for path in found {
        let mut path = path
            .map_err(|cause| Error::in_file(file, cause))?
            .into_os_string();
        path.extend(tree.map(|tree| std::ffi::OsString::from(format!(":{tree}"))));
        files.push(path.into());
    }
    if files.is_empty() {
        return Err(Error::in_file(file, "no file matches this pattern"));
    }
    Ok(files)
}

/// The number in a name such as TrackML's and ACTS's `event000021000-hits.csv`.
pub(super) fn event_number(path: &Path) -> Option<u64> {
    let name = file_of(path).file_name()?.to_str()?;
    let mut digits = name
        .strip_prefix("event")?
        .split(|c: char| !c.is_ascii_digit());
    digits.next()?.parse().ok()
}
