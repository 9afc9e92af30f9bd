//! Which FED channel reads which strips.

use crate::detector::{FED_CHANNELS, MODULE_PAIRS, N_CHANNELS, fed_index};
use crate::error::{Error, Result, check_lengths};

/// Cabling as a table with one row per FED channel, in any order.
#[derive(Clone, Copy, Debug, Default)]
pub struct CablingColumns<'a> {
    /// The module.
    pub det_id: &'a [u32],
    /// The APV pair, 0 to 2, which reads the module's strips from `256 * apv_pair` on.
    pub apv_pair: &'a [u8],
    /// The FED, 50 to 489.
    pub fed_id: &'a [u16],
    /// The FED's channel, 0 to 95.
    pub fed_ch: &'a [u8],
}

/// The map between FED channels and the APV pairs of modules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cabling {
    /// By rising module, then pair.
    connections: Vec<Connection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Connection {
    pub det_id: u32,
    pub apv_pair: u8,
    /// The channel's position in the whole tracker.
    pub channel: u16,
}

impl Cabling {
    /// Builds the map from one row per channel. A module's pairs need not all be cabled.
    ///
    /// # Errors
    /// [`Error::Row`] for a value out of range, or a channel or a pair that is cabled twice;
    /// [`Error::ColumnLength`].
    pub fn new(columns: CablingColumns<'_>) -> Result<Self> {
        let CablingColumns {
            det_id,
            apv_pair,
            fed_id,
            fed_ch,
        } = columns;
        check_lengths(
            det_id.len(),
            &[
                ("apv_pair", apv_pair.len()),
                ("fed_id", fed_id.len()),
                ("fed_ch", fed_ch.len()),
            ],
        )?;
        let refuse = |row: usize, problem| {
            Err(Error::Row {
                row,
                det_id: det_id[row],
                problem,
            })
        };
        let mut module_of_channel = vec![None; N_CHANNELS];
        let mut rows = Vec::new();
        for row in 0..det_id.len() {
            let (det_id, apv_pair, fed_id, fed_ch) =
                (det_id[row], apv_pair[row], fed_id[row], fed_ch[row]);
            let Some(fed) = fed_index(fed_id) else {
                return refuse(row, format!("fed_id {fed_id} is outside 50 to 489"));
            };
            if usize::from(fed_ch) >= FED_CHANNELS {
                return refuse(row, format!("fed_ch {fed_ch} is outside 0 to 95"));
            }
            if usize::from(apv_pair) >= MODULE_PAIRS {
                return refuse(row, format!("apv_pair {apv_pair} is outside 0 to 2"));
            }
            let channel = fed * FED_CHANNELS + usize::from(fed_ch);
            if let Some(other) = module_of_channel[channel].replace(det_id) {
                return refuse(
                    row,
                    format!("FED {fed_id} channel {fed_ch} is already cabled to module {other}"),
                );
            }
            rows.push((
                Connection {
                    det_id,
                    apv_pair,
                    channel: channel as u16,
                },
                row,
            ));
        }
        rows.sort_by_key(|(connection, _)| connection.pair());
        if let Some(twins) = rows.windows(2).find(|w| w[0].0.pair() == w[1].0.pair()) {
            let (connection, row) = twins[1];
            return refuse(
                row,
                format!("APV pair {} is cabled to two channels", connection.apv_pair),
            );
        }
        Ok(Self {
            connections: rows.into_iter().map(|(connection, _)| connection).collect(),
        })
    }

    /// The cabled modules, by rising id.
    pub fn det_ids(&self) -> Vec<u32> {
        self.connections
            .chunk_by(|a, b| a.det_id == b.det_id)
            .map(|run| run[0].det_id)
            .collect()
    }

    pub(crate) fn connections(&self) -> &[Connection] {
        &self.connections
    }
}

impl Connection {
    pub fn pair(&self) -> (u32, u8) {
        (self.det_id, self.apv_pair)
    }
}
