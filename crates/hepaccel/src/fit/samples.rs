//! Reads the events and splines that a fit file names, each file once, and builds the model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hep_tables::Schema;
use spline_fit::{
    Axis, BinnedSplines, Column, Cut, Data, Events, Model, Modes, Parameters, Sample, format,
};
use spline_monolith::{Dials, Monolith};

use super::Input;
use super::file::{DataEntry, FitFile, InputEntry, Pairs, SampleEntry, Source};
use crate::frame::Run;
use crate::{Error, Result, splines};

/// What is wanted of one table of events.
struct Selection {
    path: PathBuf,
    variables: BTreeMap<String, Source>,
    factors: Vec<Source>,
}

impl Selection {
    /// A variable that `columns` lacks is the column of its own name.
    fn new<'a>(
        path: PathBuf,
        variables: impl Iterator<Item = &'a str>,
        columns: &Pairs<Source>,
        factors: &[Source],
    ) -> Self {
        let source = |variable: &str| {
            columns
                .get(variable)
                .cloned()
                .unwrap_or_else(|| Source::Column(variable.to_owned()))
        };
        let variables = variables
            .map(|variable| (variable.to_owned(), source(variable)))
            .collect();
        Self {
            path,
            variables,
            factors: factors.to_vec(),
        }
    }

    fn columns(&self) -> impl Iterator<Item = &str> {
        self.variables
            .values()
            .chain(&self.factors)
            .filter_map(|source| match source {
                Source::Column(name) => Some(name.as_str()),
                Source::Constant(_) => None,
            })
    }

    fn weights(&self, table: &EventTable) -> Vec<f64> {
        let mut weights = vec![1.0; table.n_rows];
        for factor in &self.factors {
            match factor {
                Source::Column(name) => weights
                    .iter_mut()
                    .zip(&table.columns[name])
                    .for_each(|(weight, factor)| *weight *= factor),
                Source::Constant(factor) => weights.iter_mut().for_each(|weight| *weight *= factor),
            }
        }
        weights
    }

    fn events<'a>(&self, table: &'a EventTable, weights: &'a [f64]) -> Events<'a> {
        let column = |source: &Source| match source {
            Source::Column(name) => Column::Values(&table.columns[name]),
            Source::Constant(value) => Column::Constant(*value),
        };
        let mut events = Events::new(table.n_rows);
        events.columns = self
            .variables
            .iter()
            .map(|(variable, source)| (variable.clone(), column(source)))
            .collect();
        events.weight = Column::Values(weights);
        events
    }
}

struct EventTable {
    n_rows: usize,
    columns: BTreeMap<String, Vec<f64>>,
}

/// A sample's inputs and, last, its table of data if it has one.
struct Plan<'a> {
    entry: &'a SampleEntry,
    inputs: Vec<InputEntry>,
    selections: Vec<Selection>,
}

impl<'a> Plan<'a> {
    fn new(
        fit: &Input,
        file: &FitFile,
        entry: &'a SampleEntry,
        parameters: &Parameters,
    ) -> Result<Self> {
        let refuse =
            |cause: &str| Error::in_file(&fit.file, format!("sample {:?}: {cause}", entry.name));
        let observed = || entry.bins.keys().chain(entry.cuts.keys());
        let (inputs, mut selections) = (file.inputs(entry), Vec::new());
        for input in &inputs {
            let path = input
                .events
                .as_ref()
                .ok_or_else(|| refuse("it has no `events`"))?;
            let for_splines = match (&input.binned_splines, &input.spline_axes, &file.modes) {
                (None, ..) => Vec::new(),
                (Some(_), Some(axes), Some(_)) => {
                    axes.0.iter().map(String::as_str).chain(["mode"]).collect()
                }
                _ => return Err(refuse("`binned_splines` needs `spline_axes` and `modes`")),
            };
            let variables = observed()
                .chain(for_splines)
                .chain(parameters.variables(entry.handler()));
            selections.push(Selection::new(
                fit.beside(path),
                variables,
                &input.columns,
                input.factors(),
            ));
        }
        let first = inputs
            .first()
            .ok_or_else(|| refuse("its `inputs` are empty"))?;
        if let DataEntry::Events(data) = &entry.data {
            let columns = data.columns.before(&first.columns);
            selections.push(Selection::new(
                fit.beside(&data.events),
                observed(),
                &columns,
                &data.weight.0,
            ));
        }
        Ok(Self {
            entry,
            inputs,
            selections,
        })
    }
}

/// The content of every file, by the path that it was opened with.
#[derive(Default)]
struct Library {
    tables: BTreeMap<PathBuf, EventTable>,
    /// By the number of events too, since a table of knots does not say it.
    splines: BTreeMap<(PathBuf, usize), Monolith>,
    binned: BTreeMap<PathBuf, BinnedSplines>,
    modes: Option<Modes>,
}

impl Library {
    fn read(
        fit: &Input,
        file: &FitFile,
        plans: &[Plan],
        parameters: &Parameters,
        run: &mut Run,
    ) -> Result<Self> {
        let mut library = Self::default();
        if let Some(path) = file.modes.as_ref().map(|path| fit.beside(path)) {
            let modes = format::read_modes(hep_tables::open(run.input(&path))?);
            library.modes = Some(modes.map_err(|cause| Error::in_file(&path, cause))?);
        }
        let mut wanted = BTreeMap::<_, BTreeSet<_>>::new();
        for selection in plans.iter().flat_map(|plan| &plan.selections) {
            wanted
                .entry(&selection.path)
                .or_default()
                .extend(selection.columns());
        }
        for (path, names) in wanted {
            library
                .tables
                .insert(path.clone(), read_events(run, path, names)?);
        }
        let dials = parameters.dials();
        for (input, selection) in plans
            .iter()
            .flat_map(|plan| plan.inputs.iter().zip(&plan.selections))
        {
            let n_events = library.tables[&selection.path].n_rows;
            let key = input
                .splines
                .as_ref()
                .map(|path| (fit.beside(path), n_events));
            if let Some(key) = key.filter(|key| !library.splines.contains_key(key)) {
                let mut source = splines::Input::new(&key.0);
                source.n_events = Some(n_events);
                let monolith = source.read_as(run, Dials::Declared(&dials))?;
                if monolith.n_events() != n_events {
                    let cause = format!(
                        "it holds {} events, but {} has {n_events}",
                        monolith.n_events(),
                        selection.path.display()
                    );
                    return Err(Error::in_file(&key.0, cause));
                }
                library.splines.insert(key, monolith);
            }
            let path = input.binned_splines.as_ref().map(|path| fit.beside(path));
            if let Some(path) = path.filter(|path| !library.binned.contains_key(path)) {
                let binned = format::read_binned_splines(&splines::open_root(run.input(&path))?);
                let binned = binned.map_err(|cause| Error::in_file(&path, cause))?;
                library.binned.insert(path, binned);
            }
        }
        Ok(library)
    }

    fn sample<'a>(&'a self, fit: &Input, plan: &Plan, weights: &'a [Vec<f64>]) -> Sample<'a> {
        let events = |at: usize| {
            plan.selections[at].events(&self.tables[&plan.selections[at].path], &weights[at])
        };
        let input = |(at, entry): (usize, &InputEntry)| {
            let mut input = spline_fit::Input::new(events(at));
            let n_events = input.events.n_events;
            input.splines = entry
                .splines
                .as_ref()
                .map(|path| self.splines[&(fit.beside(path), n_events)].clone());
            input.binned_splines = entry
                .binned_splines
                .as_ref()
                .map(|path| &self.binned[&fit.beside(path)]);
            input.spline_axes = entry
                .spline_axes
                .clone()
                .filter(|_| entry.binned_splines.is_some())
                .unwrap_or_default()
                .0;
            input.modes = self.modes.as_ref();
            input
        };
        let entry = plan.entry;
        let axes = entry
            .bins
            .0
            .iter()
            .map(|(variable, edges)| Axis::new(variable, edges.clone()));
        let mut sample = Sample::new(
            &entry.name,
            axes.collect(),
            plan.inputs.iter().enumerate().map(input).collect(),
        );
        sample.handler = entry.handler().to_owned();
        sample.cuts = entry
            .cuts
            .0
            .iter()
            .map(|(variable, range)| Cut::new(variable, *range))
            .collect();
        sample.data = match &entry.data {
            DataEntry::Asimov => Data::Asimov,
            DataEntry::Counts(counts) => Data::Counts(counts.clone()),
            DataEntry::Events(_) => Data::Events(events(plan.inputs.len())),
        };
        sample
    }
}

fn read_events(run: &Run, path: &Path, names: BTreeSet<&str>) -> Result<EventTable> {
    let rows = run.read_table(path, &Schema::new(names.iter().copied()))?;
    let column = |name: &str| Ok((name.to_owned(), rows.column(name)?));
    Ok(EventTable {
        n_rows: rows.len(),
        columns: names.into_iter().map(column).collect::<Result<_>>()?,
    })
}

pub(super) fn build(
    fit: &Input,
    file: &FitFile,
    parameters: &Parameters,
    run: &mut Run,
) -> Result<Model> {
    if file.samples.is_empty() {
        return Err(Error::in_file(&fit.file, "it has no samples"));
    }
    let plans = file
        .samples
        .iter()
        .map(|entry| Plan::new(fit, file, entry, parameters));
    let plans = plans.collect::<Result<Vec<_>>>()?;
    warn_of_unused_columns(run, &plans);
    let library = Library::read(fit, file, &plans, parameters, run)?;
    let weigh = |selection: &Selection| selection.weights(&library.tables[&selection.path]);
    let weights: Vec<Vec<_>> = plans
        .iter()
        .map(|plan| plan.selections.iter().map(weigh).collect())
        .collect();
    let samples: Vec<_> = plans
        .iter()
        .zip(&weights)
        .map(|(plan, weights)| library.sample(fit, plan, weights))
        .collect();
    let model = Model::new(parameters, &samples).map_err(|cause| {
        let at_fault = match &cause {
            spline_fit::Error::Input { sample, input, .. } => plans
                .iter()
                .find(|plan| &plan.entry.name == sample)
                .and_then(|plan| plan.selections.get(*input)),
            _ => None,
        };
        match at_fault {
            Some(selection) => Error::in_file(&selection.path, cause),
            None => fit.blame(cause),
        }
    })?;

    run.report.warnings.extend_from_slice(model.warnings());
    run.report.n_events = model
        .samples()
        .iter()
        .map(|sample| sample.n_selected as u64)
        .sum();
    for sample in model.samples() {
        run.report.notes.push(format!(
            "sample {:?}: {} of {} events in {} bins",
            sample.name, sample.n_selected, sample.n_events, sample.n_bins
        ));
    }
    Ok(model)
}

/// A misspelt variable under `columns` would leave the real one to a column of its own name.
fn warn_of_unused_columns(run: &mut Run, plans: &[Plan]) {
    let selections = plans.iter().flat_map(|plan| &plan.selections);
    let used: BTreeSet<_> = selections
        .flat_map(|selection| selection.variables.keys())
        .map(|variable| variable.to_lowercase())
        .collect();
    let given = plans
        .iter()
        .flat_map(|plan| &plan.inputs)
        .flat_map(|input| input.columns.keys());
    let unused: BTreeSet<_> = given
        .filter(|variable| !used.contains(&variable.to_lowercase()))
        .collect();
    if !unused.is_empty() {
        run.report.warn(format!(
            "`columns` gives {:?}, which no bin, cut, filter or spline axis uses",
            Vec::from_iter(unused)
        ));
    }
}
