//! Finds the kernel sources and what each includes.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::declarations::Declarations;

/// One `.cu` file with the project's headers that it includes. It becomes one fatbin.
pub struct Unit {
    pub(crate) path: PathBuf,
    /// The file itself, then its headers.
    pub(crate) files: Vec<SourceFile>,
}

pub(crate) struct SourceFile {
    pub path: PathBuf,
    pub text: String,
    pub declarations: Declarations,
}

impl Unit {
    /// `<component>_<file stem>`, unique in the project.
    pub fn name(&self) -> String {
        let component = self
            .path
            .parent()
            .and_then(Path::file_name)
            .unwrap_or_default();
        let stem = self.path.file_stem().unwrap_or_default();
        format!("{}_{}", component.display(), stem.display()).replace('-', "_")
    }

    fn add(&mut self, path: PathBuf) -> Result<()> {
        if self.files.iter().any(|file| file.path == path) {
            return Ok(());
        }
        let place = || path.display().to_string();
        let text = fs::read_to_string(&path).with_context(place)?;
        let declarations = Declarations::parse(&text).with_context(place)?;
        let headers: Vec<PathBuf> = text
            .lines()
            .filter_map(|line| line.strip_prefix("#include \"")?.split('"').next())
            .filter_map(|header| {
                let beside = path.with_file_name(header).canonicalize();
                beside
                    .or_else(|_| kernels_dir().join(header).canonicalize())
                    .ok()
            })
            .collect();
        self.files.push(SourceFile {
            path,
            text,
            declarations,
        });
        headers.into_iter().try_for_each(|header| self.add(header))
    }
}

pub(crate) fn kernels_dir() -> PathBuf {
    crate::workspace_dir().join("kernels")
}

/// The names of the folders under `kernels/`.
///
/// # Errors
/// If that folder cannot be read.
pub fn components() -> Result<Vec<String>> {
    let folders = sorted_entries(&kernels_dir())?
        .into_iter()
        .filter(|path| path.is_dir());
    Ok(folders
        .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
        .collect())
}

/// The `.cu` files of a component.
///
/// # Errors
/// If a file cannot be read, or declares something that has no Rust twin.
pub fn units(component: &str) -> Result<Vec<Unit>> {
    sorted_entries(&kernels_dir().join(component))?
        .into_iter()
        .filter(|path| path.extension().is_some_and(|extension| extension == "cu"))
        .map(|path| {
            let mut unit = Unit {
                path: path.clone(),
                files: Vec::new(),
            };
            unit.add(path).map(|()| unit)
        })
        .collect()
}

fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| folder.display().to_string())?;
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
