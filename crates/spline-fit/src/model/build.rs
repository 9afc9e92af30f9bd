//! Lays the selected events of all samples out by bin.

use std::collections::HashSet;
use std::sync::OnceLock;

use gpu_core::EsProduct;
use rayon::prelude::*;
use spline_monolith::internals::{self, LEFT_OUT, TILE_EVENTS};

use super::classify::Classifier;
use super::dials::{self, Matched};
use super::select::Fault;
use super::{GROUP, SampleOutline, Storage};
use crate::error::{Error, Result, check_limit};
use crate::kernels::CHUNK_BINS;
use crate::limits::{MAX_BINS, MAX_EVENTS, MAX_RUNS};
use crate::parameters::{Parameters, listed};
use crate::sample::Sample;
use crate::spans::Spans;

/// A selected event. The fields give the order of the layout.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pick {
    bin: u32,
    class: u32,
    channel: u32,
    event: u32,
}

/// An input on its way into the model.
struct Channel<'a> {
    splines: Option<Matched<'a>>,
    /// For each event, all of its weight that no free parameter changes.
    bases: Vec<f64>,
}

struct Builder<'a> {
    parameters: &'a Parameters,
    classifier: Classifier<'a>,
    outlines: Vec<SampleOutline>,
    observed: Vec<Option<Vec<f64>>>,
    channels: Vec<Channel<'a>>,
    picks: Vec<Pick>,
    n_bins: usize,
    warnings: Vec<String>,
}

pub(super) fn build(parameters: &Parameters, samples: &[Sample]) -> Result<Storage> {
    let mut builder = Builder {
        parameters,
        classifier: Classifier::new(parameters),
        outlines: Vec::new(),
        observed: Vec::new(),
        channels: Vec::new(),
        picks: Vec::new(),
        n_bins: 0,
        warnings: Vec::new(),
    };
    let mut names = HashSet::new();
    for sample in samples {
        if !names.insert(&sample.name) {
            return Err(Error::sample(&sample.name, "is declared twice"));
        }
        builder.add_sample(sample)?;
    }
    builder.finish()
}

impl<'a> Builder<'a> {
    fn add_sample(&mut self, sample: &'a Sample) -> Result<()> {
        let (n_bins, n_earlier) = (sample.count_bins()?, self.picks.len());
        check_limit("bins", MAX_BINS, self.n_bins + n_bins)?;
        self.observed.push(sample.observed(n_bins)?);
        for input in 0..sample.inputs.len() {
            self.add_input(sample, input)?;
        }
        let n_selected = self.picks.len() - n_earlier;
        if n_selected == 0 {
            let name = &sample.name;
            self.warnings.push(format!(
                "sample {name:?}: no event passes its cuts and lies in its bins"
            ));
        }
        self.outlines.push(SampleOutline {
            name: sample.name.clone(),
            handler: sample.handler.clone(),
            axes: sample.axes.clone(),
            n_bins,
            n_inputs: sample.inputs.len(),
            n_events: sample
                .inputs
                .iter()
                .map(|input| input.events.n_events)
                .sum(),
            n_selected,
        });
        self.n_bins += n_bins;
        Ok(())
    }

    fn add_input(&mut self, sample: &'a Sample, index: usize) -> Result<()> {
        let (input, located) = (&sample.inputs[index], |fault: Fault| {
            fault.in_input(sample, index)
        });
        let n_events = input.events.n_events;
        check_limit("events", MAX_EVENTS, n_events)?;
        let weights = input.events.weights().map_err(located)?;
        let mut bases: Vec<_> = (0..n_events).map(|event| weights.at(event)).collect();
        let bins = sample.select(&input.events).map_err(located)?;
        let selected: Vec<_> = (0..n_events)
            .filter(|&event| bins[event].is_some())
            .collect();
        check_limit(
            "selected events",
            MAX_EVENTS,
            self.picks.len() + selected.len(),
        )?;

        let mut notes = Vec::new();
        let memberships = (self.classifier)
            .classify(&sample.handler, input, &selected, &mut notes)
            .map_err(located)?;
        let note = |note| format!("sample {:?}, input {index}: {note}", sample.name);
        self.warnings.extend(notes.into_iter().map(note));
        for ((event, bin), membership) in selected
            .into_iter()
            .zip(bins.into_iter().flatten())
            .zip(memberships)
        {
            bases[event] *= membership.constant;
            self.picks.push(Pick {
                bin: self.n_bins as u32 + bin,
                class: membership.class,
                channel: self.channels.len() as u32,
                event: event as u32,
            });
        }

        let splines = (input.splines.as_ref())
            .map(|monolith| Matched::new(monolith, self.parameters, &sample.handler))
            .transpose()
            .map_err(located)?;
        if let Some(splines) = &splines {
            let n_splined = splines.monolith.n_events();
            if n_splined > n_events {
                let cause = format!("it has {n_events} events, but splines for {n_splined}");
                return Err(located(Fault::new(cause)));
            }
            for parameter in splines.fold_fixed(self.parameters, &mut bases)? {
                self.classifier.is_used[parameter] = true;
            }
        }
        self.channels.push(Channel { splines, bases });
        Ok(())
    }

    fn finish(mut self) -> Result<Storage> {
        self.picks.par_sort_unstable();
        let mut groups_per_bin = vec![0; self.n_bins];
        for picks in self.picks.chunk_by(|a, b| a.bin == b.bin) {
            groups_per_bin[picks[0].bin as usize] = picks.len().div_ceil(GROUP);
        }
        let n_places = GROUP * groups_per_bin.iter().sum::<usize>();
        check_limit(
            "events, with each bin padded to a multiple of 32,",
            MAX_EVENTS,
            n_places,
        )?;

        let channels = self.channels.iter();
        let mut places: Vec<_> = channels
            .map(|channel| vec![LEFT_OUT; channel.bases.len()])
            .collect();
        let mut bases = Vec::with_capacity(n_places);
        let mut event_classes = Vec::with_capacity(n_places);
        let mut group_bins = Vec::with_capacity(n_places / GROUP);
        for picks in self.picks.chunk_by(|a, b| a.bin == b.bin) {
            for pick in picks {
                let (channel, event) = (pick.channel as usize, pick.event as usize);
                places[channel][event] = bases.len() as u32;
                bases.push(self.channels[channel].bases[event]);
                event_classes.push(pick.class);
            }
            bases.resize(bases.len().next_multiple_of(GROUP), 0.0);
            event_classes.resize(bases.len(), 0);
            group_bins.resize(bases.len() / GROUP, picks[0].bin);
        }

        let splined: Vec<_> = (self.channels.iter().zip(&places))
            .filter_map(|(channel, places)| Some((channel.splines.as_ref()?, &places[..])))
            .collect();
        let (monolith, dial_parameters) = dials::merge(&splined, self.parameters, n_places)?;
        let tiles = 0..n_places.div_ceil(TILE_EVENTS);
        let n_runs = tiles.map(|tile| internals::run_dials(&monolith, tile).count());
        check_limit("pairs of 1024 events and a dial", MAX_RUNS, n_runs.sum())?;

        let Classifier {
            classes,
            mut is_used,
            ..
        } = self.classifier;
        let response_counts = monolith.response_counts();
        for (&parameter, &n_responses) in dial_parameters.iter().zip(&response_counts) {
            is_used[parameter] |= n_responses > 0;
        }
        let idle = (self.parameters.iter().zip(is_used))
            .filter(|(parameter, is_used)| !is_used && !parameter.kind.needs_callback());
        if let Some(names) = listed(idle.map(|(parameter, _)| parameter)) {
            self.warnings
                .push(format!("parameters that touch no event: {names}"));
        }
        Ok(Storage {
            parameters: self.parameters.clone(),
            chunk_starts: chunk_starts(&self.outlines),
            samples: self.outlines,
            observed: self.observed,
            warnings: self.warnings,
            monolith,
            dial_parameters,
            n_responses: response_counts.iter().sum(),
            bases,
            event_classes: (classes.len() > 1).then_some(event_classes),
            classes,
            places,
            group_bins,
            bin_spans: Spans::new(groups_per_bin),
            slope_layout: OnceLock::new(),
            fingerprint: OnceLock::new(),
            on_devices: EsProduct::new(),
        })
    }
}

fn chunk_starts(samples: &[SampleOutline]) -> Vec<u32> {
    let (mut starts, mut first) = (Vec::new(), 0);
    for sample in samples {
        let end = first + sample.n_bins as u32;
        starts.extend((first..end).step_by(CHUNK_BINS as usize));
        first = end;
    }
    starts.push(first);
    starts
}
