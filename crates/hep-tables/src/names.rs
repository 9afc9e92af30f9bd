//! Finds the wanted columns among a file's names.

use std::path::{Path, PathBuf};

use crate::error::excerpt;
use crate::schema::plain_name;
use crate::{Error, Position, Renames, Result, Schema};

/// How many similar names the error for a missing column offers.
const SUGGESTIONS: usize = 3;

/// What all the rows of a file share.
pub(crate) struct Source {
    pub path: PathBuf,
    /// Where the file names its columns.
    pub header: Position,
    /// As the file spells them.
    pub names: Vec<String>,
    /// Our name, and the place in `names`, of each wanted column that the file has.
    pub columns: Vec<(String, usize)>,
}

impl Source {
    pub fn new(path: &Path, header: Position, names: Vec<String>) -> Self {
        Self {
            path: path.to_owned(),
            header,
            names,
            columns: Vec::new(),
        }
    }

    /// Fills `columns` with those of the schema that the file has.
    pub fn locate(&mut self, schema: &Schema, renames: &Renames) -> Result<()> {
        for ours in &schema.names {
            let mut field = None;
            for rename in renames.of(ours) {
                field = self.field(&rename.theirs)?;
                if field.is_some() {
                    rename.note_use();
                    break;
                }
            }
            let aliases = schema.aliases.iter().filter(|(of, _)| of == ours);
            for name in [ours].into_iter().chain(aliases.map(|(_, theirs)| theirs)) {
                if field.is_none() {
                    field = self.field(name)?;
                }
            }
            self.columns
                .extend(field.map(|field| (ours.clone(), field)));
        }
        Ok(())
    }

    pub fn check_required(&self, schema: &Schema, renames: &Renames) -> Result<()> {
        let required = &schema.names[..schema.n_required];
        match required.iter().find(|ours| self.column(ours).is_none()) {
            Some(ours) => {
                let rename = renames.of(ours).next();
                Err(self.lacks(rename.map_or(ours, |rename| &rename.theirs), ours))
            }
            None => Ok(()),
        }
    }

    /// The place of one of our names in `columns`.
    pub fn column(&self, ours: &str) -> Option<usize> {
        self.columns.iter().position(|(known, _)| known == ours)
    }

    /// The file's name for one of `columns`.
    pub fn their_name(&self, column: usize) -> &str {
        &self.names[self.columns[column].1]
    }

    /// An exact spelling wins, so that a file may have both `x` and `X`.
    fn field(&self, name: &str) -> Result<Option<usize>> {
        let plain = plain_name(name);
        let is_spelled = self.names.iter().any(|known| known == name);
        let fits = |known: &String| {
            if is_spelled {
                known == name
            } else {
                plain_name(known) == plain
            }
        };
        let mut fields = (0..self.names.len()).filter(|&field| fits(&self.names[field]));
        match (fields.next(), fields.next()) {
            (field, None) => Ok(field),
            _ => Err(Error::RepeatedColumn {
                path: self.path.clone(),
                position: self.header,
                name: name.to_owned(),
            }),
        }
    }

    pub fn lacks(&self, name: &str, ours: &str) -> Error {
        let plain = plain_name(name);
        // `rechit_energy` and `hits.energy` are as near to `energy` as a misspelling is.
        let likeness = |known: &str| {
            let known = plain_name(known);
            let last_word = known.rsplit(['_', '.', '/']).next().unwrap_or_default();
            let to = |text| strsim::normalized_damerau_levenshtein(text, &plain);
            to(&known).max(0.9 * to(last_word))
        };
        let known = self.names.iter().filter(|known| !known.is_empty());
        let known = known.map(|known| excerpt(known.as_bytes()));
        let mut ranked: Vec<_> = known.map(|known| (likeness(&known), known)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.truncate(SUGGESTIONS);
        Error::MissingColumn {
            path: self.path.clone(),
            position: self.header,
            name: name.into(),
            ours: ours.into(),
            closest: ranked.into_iter().map(|(_, known)| known).collect(),
        }
    }

    pub fn bad_cell(
        &self,
        position: Position,
        column: usize,
        text: &[u8],
        problem: String,
    ) -> Error {
        Error::Cell {
            path: self.path.clone(),
            position,
            column: self.their_name(column).into(),
            text: excerpt(text).into(),
            problem: problem.into(),
        }
    }
}
