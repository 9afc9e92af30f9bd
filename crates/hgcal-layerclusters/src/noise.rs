//! CMSSW's noise of a cell, from its layer and kind.

use serde::{Deserialize, Serialize};

use crate::{Error, Hits};

const GEV_PER_MEV: f64 = 0.001;

/// The constants behind each cell's noise. The defaults are CMSSW's, for its 47 layers.
///
/// The three tables of sensors have the classes of the electromagnetic section (120, 200 and 300 µm),
/// then as many for the hadronic one. They may be of any even length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NoiseModel {
    /// `fcPerEle`: an electron's charge, fC.
    pub fc_per_electron: f64,
    /// `noises`: each sensor's noise, electrons.
    pub noises: Vec<f64>,
    /// `fcPerMip`: the charge that a minimum-ionising particle leaves in each sensor, fC.
    pub fc_per_mip: Vec<f64>,
    /// `thicknessCorrection`, for each sensor.
    pub thickness_correction: Vec<f64>,
    /// `dEdXweights`: the energy that such a particle stands for on each layer of an endcap, MeV.
    /// A leading 0, which CMSSW's list has, is passed over.
    pub dedx_weights: Vec<f64>,
    /// The layers of an endcap's electromagnetic section. Default 26.
    pub electromagnetic_layers: usize,
    /// `noiseMip`: a scintillator tile's noise, in minimum-ionising particles.
    pub scintillator_noise_mip: f64,
    /// `sciThicknessCorrection`.
    pub scintillator_correction: f64,
}

impl Default for NoiseModel {
    fn default() -> Self {
        let layers = [
            (9.205, 1),
            (11.13, 16),
            (13.2, 8),
            (35.745, 1),
            (59.665, 1),
            (60.7, 9),
            (71.89, 1),
            (83.08, 1),
            (83.255, 1),
            (83.52, 1),
            (83.61, 7),
        ];
        Self {
            fc_per_electron: 0.000_160_205_06,
            noises: [2000.0, 2400.0, 2000.0].repeat(2),
            fc_per_mip: [2.06, 3.43, 5.15].repeat(2),
            thickness_correction: vec![0.75, 0.76, 0.75, 0.85, 0.85, 0.84],
            dedx_weights: layers
                .into_iter()
                .flat_map(|(weight, count)| std::iter::repeat_n(weight, count))
                .collect(),
            electromagnetic_layers: 26,
            scintillator_noise_mip: 0.01,
            scintillator_correction: 0.69,
        }
    }
}

/// The two noise columns of [`Hits`], GeV.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NoiseLevels {
    /// What densities are compared with. As in CMSSW, hadronic silicon has that of the same sensor
    /// in the electromagnetic section's tables.
    pub sigma_noise: Vec<f32>,
    /// What the energy cut goes by: the noise from the cell's own section.
    pub cut_noise: Vec<f32>,
}

impl NoiseModel {
    /// Checks the tables.
    ///
    /// # Errors
    /// A value is not positive and finite, or the tables' lengths do not fit.
    pub fn check(&self) -> Result<(), Error> {
        let refuse = |name, expected| Err(Error::NoiseModel { name, expected });
        let sensors = [
            ("noises", &self.noises[..]),
            ("fc_per_mip", &self.fc_per_mip),
            ("thickness_correction", &self.thickness_correction),
        ];
        let others = [
            ("dedx_weights", self.weights()),
            ("fc_per_electron", &[self.fc_per_electron]),
            ("scintillator_noise_mip", &[self.scintillator_noise_mip]),
            ("scintillator_correction", &[self.scintillator_correction]),
        ];
        for (name, values) in sensors.into_iter().chain(others) {
            if values.is_empty() || !values.iter().all(|value| (1e-9..=1e9).contains(value)) {
                return refuse(name, "hold numbers between 1e-9 and 1e9");
            }
        }
        for (name, values) in sensors {
            if values.len() % 2 != 0 || values.len() != self.noises.len() {
                return refuse(
                    name,
                    "be as long as the other tables of sensors, with the same number of entries for each section",
                );
            }
        }
        Ok(())
    }

    /// The noise of each hit. Layers count from 0 through one endcap, then the other.
    ///
    /// `sensor` is each hit's class of silicon sensor: by default 0, 1 or 2. On hadronic layers 3, 4
    /// and 5 mean the same. It is not read for scintillator tiles, and needed only if there are others.
    ///
    /// # Errors
    /// As [`Self::check`]; or a column is missing or of another length; or a hit's layer or sensor is
    /// not in the tables.
    pub fn levels(&self, hits: &Hits, sensor: Option<&[i32]>) -> Result<NoiseLevels, Error> {
        self.check()?;
        hits.check_lengths()?;
        hits.check_length("sensor", sensor.map_or(hits.len(), <[_]>::len))?;
        let (weights, n_classes) = (self.weights(), self.noises.len() / 2);
        let tile_mips = self.scintillator_noise_mip / self.scintillator_correction;
        let silicon_mips: Vec<_> = (0..2 * n_classes)
            .map(|class| {
                self.fc_per_electron * self.noises[class]
                    / (self.fc_per_mip[class] * self.thickness_correction[class])
            })
            .collect();

        let of_row = |row: usize| {
            let index = |column, value: i32, count: usize| {
                let fits = usize::try_from(value).ok().filter(|&index| index < count);
                fits.ok_or_else(|| Error::NotInNoiseModel {
                    row,
                    column,
                    value,
                    max: count - 1,
                })
            };
            let depth = index("layer", hits.layer[row], 2 * weights.len())? % weights.len();
            let in_gev = |mips: f64| (GEV_PER_MEV * mips * weights[depth]) as f32;
            if hits.is_tile(row) {
                return Ok((in_gev(tile_mips), in_gev(tile_mips)));
            }
            let Some(sensor) = sensor else {
                return Err(Error::NoSensor { row });
            };
            let section = if depth < self.electromagnetic_layers {
                0
            } else {
                n_classes
            };
            let class = index("sensor", sensor[row], section + n_classes)? % n_classes;
            Ok((
                in_gev(silicon_mips[class]),
                in_gev(silicon_mips[section + class]),
            ))
        };
        let (sigma_noise, cut_noise) = (0..hits.len()).map(of_row).collect::<Result<_, _>>()?;
        Ok(NoiseLevels {
            sigma_noise,
            cut_noise,
        })
    }

    fn weights(&self) -> &[f64] {
        self.dedx_weights
            .strip_prefix(&[0.0])
            .unwrap_or(&self.dedx_weights)
    }
}
