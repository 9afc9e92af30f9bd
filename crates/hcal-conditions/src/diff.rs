//! What differs between two payloads of one kind.

use crate::{ChannelId, Error, Result, Table};

/// One value of one channel, in two tables.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// The channel.
    pub channel: ChannelId,
    /// The value's position in its row, and so in [`Table::columns`].
    pub field: usize,
    /// `None` if the first table lacks the channel.
    pub old: Option<f64>,
    /// `None` if the second table lacks the channel.
    pub new: Option<f64>,
}

impl Table {
    /// The values that differ from this table to `new`, by dense index and then by field.
    ///
    /// A measured value counts if it moves by more than `tolerance` times its old size; an integer,
    /// if it moves at all. A channel that only one table has gives all its values.
    ///
    /// # Errors
    /// The kinds, eras or units differ, or `tolerance` is negative or not finite.
    pub fn diff(&self, new: &Self, tolerance: f64) -> Result<Vec<Difference>> {
        new.expect(&[self.kind()], self.era())?;
        if let (Some(old), Some(new)) = (self.unit(), new.unit())
            && old != new
        {
            return Err(Error::MixedUnits { old, new });
        }
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            return Err(Error::RealSetting {
                name: "tolerance",
                value: tolerance,
                expected: "finite and not negative",
            });
        }
        let fields = self.kind().fields();
        let mut differences = Vec::new();
        for &(index, channel) in self.era().channels() {
            for (field, (_, domain)) in fields.iter().enumerate() {
                let [old, new] = [self, new].map(|table| {
                    let word = table.contains(index).then(|| table.words(index)[field])?;
                    let integer = domain.integer(word).map(|integer| integer as f64);
                    Some(integer.unwrap_or(f32::from_bits(word).into()))
                });
                let differs = match (old, new, domain.integer(0)) {
                    (Some(old), Some(new), None) => (new - old).abs() > tolerance * old.abs(),
                    _ => old != new,
                };
                if differs {
                    differences.push(Difference {
                        channel,
                        field,
                        old,
                        new,
                    });
                }
            }
        }
        Ok(differences)
    }
}
