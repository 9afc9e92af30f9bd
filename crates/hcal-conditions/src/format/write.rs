//! Writing CMS's text form.

use std::fmt::{self, Display, Formatter};

use crate::kind::Domain;
use crate::{Kind, SipmCharacteristics, Table};

/// The table as a conditions file, which CMSSW and [`Table::read`] both read. Rows are in CMSSW's
/// order, and numbers have as many digits as it takes to read back exactly. The rows of other parts
/// of HCAL follow as they were read.
impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let fields = self.kind().fields();
        let has_id = !matches!(self.kind(), Kind::QieData | Kind::SipmParameters);
        if let Some(unit) = self.unit() {
            writeln!(f, "#U {unit}")?;
        }
        let extras = &self.extras;
        for (name, value) in [("RctLsb", extras.rct_lsb), ("Gain", extras.nominal_gain)] {
            value.map_or(Ok(()), |value| writeln!(f, "{name} {value:?}"))?;
        }
        write!(f, "# eta phi dep det")?;
        write_names(f, &fields)?;
        writeln!(f, "{}", if has_id { " DetId" } else { "" })?;

        let mut channels: Vec<_> = self.channels().collect();
        channels.sort_by_key(|(_, id)| {
            (
                id.subdetector(),
                id.ieta() > 0,
                id.iphi(),
                id.ieta().abs(),
                id.depth(),
            )
        });
        for (index, id) in channels {
            write!(
                f,
                "{:5} {:3} {:3} {:>3}",
                id.ieta(),
                id.iphi(),
                id.depth(),
                id.subdetector()
            )?;
            write_values(f, &fields, self.words(index))?;
            if has_id {
                write!(f, " {:X}", id.raw())?;
            }
            writeln!(f)?;
        }
        f.write_str(&extras.other_rows)
    }
}

/// The characteristics as a conditions file, in order of type.
impl Display for SipmCharacteristics {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let fields = Kind::SipmCharacteristics.fields();
        write!(f, "#")?;
        write_names(f, &fields)?;
        writeln!(f)?;
        self.rows()
            .try_for_each(|words| write_values(f, &fields, words).and_then(|()| writeln!(f)))
    }
}

fn write_names(f: &mut Formatter<'_>, fields: &[(String, Domain)]) -> fmt::Result {
    fields.iter().try_for_each(|(name, _)| write!(f, " {name}"))
}

fn write_values(f: &mut Formatter<'_>, fields: &[(String, Domain)], words: &[u32]) -> fmt::Result {
    fields
        .iter()
        .zip(words)
        .try_for_each(|((_, domain), &word)| match domain.integer(word) {
            Some(_) if *domain == Domain::Bits => write!(f, " (hex) {word:X}"),
            Some(integer) => write!(f, " {integer}"),
            None => write!(f, " {:?}", f32::from_bits(word)),
        })
}
