//! The fit file, as it is written.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use spline_fit::{NegativeWeights, Settings, Statistic};
use spline_monolith::internals::yaml_message;

/// Room for a count and an edge of each of a million bins.
const MAX_NODES: usize = 1 << 22;

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a fit file, with `systematics` and `samples`"
)]
pub(super) struct FitFile {
    pub systematics: List<PathBuf>,
    pub samples: Vec<SampleEntry>,
    pub modes: Option<PathBuf>,
    #[serde(default)]
    pub fixed: List<String>,
    #[serde(default)]
    pub asimov_at: Pairs<f64>,
    #[serde(default)]
    statistic: Statistic,
    #[serde(default)]
    update_w2: bool,
    #[serde(default)]
    negative_weights: NegativeWeights,
    // An `InputEntry`'s keys. Flattening one in would lose the places of errors.
    events: Option<PathBuf>,
    splines: Option<PathBuf>,
    binned_splines: Option<PathBuf>,
    spline_axes: Option<List<String>>,
    #[serde(default)]
    columns: Pairs<Source>,
    weight: Option<List<Source>>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a sample, with `name`, `bins` and `data`"
)]
pub(super) struct SampleEntry {
    pub name: String,
    handler: Option<String>,
    pub bins: Pairs<Vec<f64>>,
    #[serde(default)]
    pub cuts: Pairs<[f64; 2]>,
    pub data: DataEntry,
    inputs: Option<Vec<InputEntry>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an input, with `events`")]
pub(super) struct InputEntry {
    pub events: Option<PathBuf>,
    pub splines: Option<PathBuf>,
    pub binned_splines: Option<PathBuf>,
    pub spline_axes: Option<List<String>>,
    pub columns: Pairs<Source>,
    pub weight: Option<List<Source>>,
}

pub(super) enum DataEntry {
    Asimov,
    Counts(Vec<f64>),
    Events(DataTable),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DataTable {
    pub events: PathBuf,
    #[serde(default)]
    pub columns: Pairs<Source>,
    #[serde(default)]
    pub weight: List<Source>,
}

/// Where a variable or a factor of the weight comes from.
#[derive(Clone)]
pub(super) enum Source {
    Column(String),
    Constant(f64),
}

/// A list, or one item that stands for a list of itself.
#[derive(Clone)]
pub(super) struct List<T>(pub Vec<T>);

/// A map in the order of the file, or a list of maps as MaCh3 writes its cuts.
#[derive(Clone)]
pub(super) struct Pairs<T>(pub Vec<(String, T)>);

impl FitFile {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_nodes: MAX_NODES, max_events: 2 * MAX_NODES, },
            non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
            // A variable may be called `y` or `n`.
            strict_booleans: true,
        };
        serde_saphyr::from_slice_with_options(bytes, options).map_err(yaml_message)
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.statistic = self.statistic;
        settings.update_w2 = self.update_w2;
        settings.negative_weights = self.negative_weights;
        settings
    }

    /// A sample's inputs, with the top-level keys for those that they lack.
    pub fn inputs(&self, sample: &SampleEntry) -> Vec<InputEntry> {
        let complete = |own: InputEntry| InputEntry {
            // Splines belong to the rows of one table.
            splines: own.splines.or(self
                .splines
                .clone()
                .filter(|_| own.events.is_none() || own.events == self.events)),
            events: own.events.or(self.events.clone()),
            binned_splines: own.binned_splines.or(self.binned_splines.clone()),
            spline_axes: own.spline_axes.or(self.spline_axes.clone()),
            columns: own.columns.before(&self.columns),
            weight: own.weight.or(self.weight.clone()),
        };
        let listed = sample
            .inputs
            .clone()
            .unwrap_or_else(|| vec![InputEntry::default()]);
        listed.into_iter().map(complete).collect()
    }
}

impl SampleEntry {
    pub fn handler(&self) -> &str {
        self.handler.as_ref().unwrap_or(&self.name)
    }
}

impl InputEntry {
    pub fn factors(&self) -> &[Source] {
        self.weight.as_ref().map_or(&[], |factors| &factors.0)
    }
}

impl<T: Clone> Pairs<T> {
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        let pair = self.0.iter().find(|(known, _)| known == key);
        let alike = || {
            self.0
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(key))
        };
        pair.or_else(alike).map(|(_, value)| value)
    }

    /// These pairs, and `fallback` for other keys.
    pub fn before(&self, fallback: &Self) -> Self {
        Self([&self.0[..], &fallback.0].concat())
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Default for Pairs<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// Reads a value that may be written in several shapes. Unlike an untagged enum, it keeps the
/// cause and the place of an error.
struct Shapes<T>(PhantomData<T>);

macro_rules! deserialize_by_shape {
    ($($name:ident $(<$item:ident>)?),+) => {$(
        impl<'de $(, $item: Deserialize<'de>)?> Deserialize<'de> for $name $(<$item>)? {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Shapes::<Self>(PhantomData))
            }
        }
    )+};
}
deserialize_by_shape!(Source, DataEntry, List<T>, Pairs<T>);

/// Passes whole numbers on to `visit_f64`.
macro_rules! integers_as_floats {
    () => {
        fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
            self.visit_f64(number as f64)
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
            self.visit_f64(number as f64)
        }
    };
}

impl Visitor<'_> for Shapes<Source> {
    type Value = Source;
    integers_as_floats!();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a column's name or a number")
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Source, E> {
        if !number.is_finite() {
            return Err(E::custom(format!("{number} is not finite")));
        }
        Ok(Source::Constant(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Source, E> {
        Ok(Source::Column(text.to_owned()))
    }
}

impl<'de> Visitor<'de> for Shapes<DataEntry> {
    type Value = DataEntry;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("`asimov`, a list of counts or a table of events")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<DataEntry, E> {
        if text.eq_ignore_ascii_case("asimov") {
            return Ok(DataEntry::Asimov);
        }
        Ok(DataEntry::Events(DataTable {
            events: text.into(),
            ..DataTable::default()
        }))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, counts: A) -> Result<DataEntry, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(counts)).map(DataEntry::Counts)
    }

    fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<DataEntry, A::Error> {
        DataTable::deserialize(MapAccessDeserializer::new(keys)).map(DataEntry::Events)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Shapes<List<T>> {
    type Value = List<T>;
    integers_as_floats!();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value or a list of values")
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<List<T>, E> {
        Ok(List(vec![T::deserialize(number.into_deserializer())?]))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<List<T>, E> {
        Ok(List(vec![T::deserialize(text.into_deserializer())?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<List<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(List)
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Shapes<Pairs<T>> {
    type Value = Pairs<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("pairs of the form {name: value}")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Pairs<T>, E> {
        Ok(Pairs::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut pairs: A) -> Result<Pairs<T>, A::Error> {
        std::iter::from_fn(|| pairs.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Pairs)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, maps: A) -> Result<Pairs<T>, A::Error> {
        let maps = Vec::<Pairs<T>>::deserialize(SeqAccessDeserializer::new(maps))?;
        Ok(Pairs(maps.into_iter().flat_map(|map| map.0).collect()))
    }
}
