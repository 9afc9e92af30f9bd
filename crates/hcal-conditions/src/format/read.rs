//! Reading CMS's text form.

use super::lines::{ID_FIELDS, Row, decode, numbered, quote, read_rows};
use super::{Report, WarningKind};
use crate::kind::Domain;
use crate::{ChannelId, Era, Error, Kind, Result, SipmCharacteristics, Subdetector, Table, Unit};

impl Table {
    /// Reads a conditions file: rows of `ieta iphi depth subdetector values… [raw id]`, in any
    /// order.
    ///
    /// `unit` is for pedestals whose file has no `#U ADC` or `#U fC` line; other kinds have none.
    /// Rows of other parts of HCAL are left out and counted in the report.
    ///
    /// # Errors
    /// With its line: a row is short, has a value that its kind cannot hold, or names a barrel or
    /// endcap channel that `era` lacks. Also: the unit of pedestals is unknown or contradicted, or
    /// `kind` is not per channel.
    pub fn read(
        text: impl AsRef<[u8]>,
        kind: Kind,
        era: Era,
        unit: Option<Unit>,
    ) -> Result<(Self, Report)> {
        let _span = tracing::info_span!("hcal.read", %kind).entered();
        if kind == Kind::SipmCharacteristics {
            return Err(Error::NotPerChannel { kind });
        }
        let text = decode(text.as_ref());
        let unit = if kind.has_unit() {
            read_unit(&text, unit)?
        } else {
            None
        };
        let mut table = Self::empty(kind, era, unit.unwrap_or(Unit::Fc));
        let fields = kind.fields();
        let mut report = read_rows(&text, |row, report| {
            match row.other_part() {
                Some(name) => *report.skipped.entry(name).or_default() += 1,
                None => table.take_row(row, &fields, report)?,
            }
            Ok(())
        })?;
        if kind.has_unit() && unit.is_none() && report.rows > 0 {
            return Err(Error::MissingUnit);
        }
        report.missing = table.missing().count();
        report.first_missing = table.missing().next();
        Ok((table, report))
    }

    fn take_row(
        &mut self,
        row: &Row,
        fields: &[(String, Domain)],
        report: &mut Report,
    ) -> Result<()> {
        let (index, id) = read_channel(row, self.era())?;
        let kind = self.kind();
        let given = row.fields.len() - ID_FIELDS;
        let last = row.fields[row.fields.len() - 1];
        // Without this a row that lacks a value would have its id, say 42004081, read in its place.
        // The packed words of RecoParams can look like any id, so there only the row's own counts.
        let mut ids = raw_id_readings(last)
            .filter_map(ChannelId::decode)
            .peekable();
        let looks_like_id = ids.peek().is_some() && kind != Kind::RecoParams;
        let is_own_id = ids.any(|other| other == id);
        let values = given - usize::from(is_own_id || looks_like_id);
        let wanted = if kind.has_unit() && values <= 5 {
            4
        } else {
            fields.len()
        };
        if values < wanted {
            let wanted = if kind.has_unit() {
                "4 or 8".to_owned()
            } else {
                wanted.to_string()
            };
            return Err(row.error(format!(
                "too few values in {}: {kind} need {wanted} after the subdetector, not {values}",
                quote(row.text)
            )));
        }

        report.rows += 1;
        if self.contains(index) {
            report.warn(WarningKind::Duplicate, row.line, || {
                format!("{id} is listed twice; the later row holds")
            });
        }
        let words = self.insert(index);
        for (i, (name, domain)) in fields[..wanted].iter().enumerate() {
            words[i] = row.word(ID_FIELDS + i, name, *domain)?;
        }
        if kind == Kind::RecoParams && row.fields.len() >= SPELLED_OUT_FIELDS {
            return repack_reco_params(row, words);
        }
        if given == wanted + usize::from(is_own_id) {
            return Ok(());
        }
        if given == wanted + 1 && raw_id_readings(last).next().is_some() {
            report.warn(WarningKind::IdMismatch, row.line, || {
                format!("the id {} disagrees with {id}, which is used", quote(last))
            });
        } else {
            report.warn(WarningKind::ExtraFields, row.line, || {
                format!(
                    "fields from {} on are ignored: are these {kind}?",
                    quote(row.fields[ID_FIELDS + wanted])
                )
            });
        }
        Ok(())
    }
}

impl SipmCharacteristics {
    /// Reads rows of `type pixels c0 c1 c2 crosstalk aux1 aux2`.
    ///
    /// # Errors
    /// With its line: a row has not exactly these eight numbers.
    pub fn read(text: impl AsRef<[u8]>) -> Result<(Self, Report)> {
        let fields = Kind::SipmCharacteristics.fields();
        let mut types = Self::default();
        let report = read_rows(&decode(text.as_ref()), |row, report| {
            let mut words = [0; 8];
            if row.fields.len() != words.len() {
                return Err(row.error(format!(
                    "expected `type pixels c0 c1 c2 crosstalk aux1 aux2`, but {} has {} fields",
                    quote(row.text),
                    row.fields.len()
                )));
            }
            for (i, (name, domain)) in fields.iter().enumerate() {
                words[i] = row.word(i, name, *domain)?;
            }
            report.rows += 1;
            if types.insert(words) {
                report.warn(WarningKind::Duplicate, row.line, || {
                    format!(
                        "type {} is listed twice; the later row holds",
                        row.fields[0]
                    )
                });
            }
            Ok(())
        })?;
        Ok((types, report))
    }
}

/// The unit that the file's unit lines and the caller agree on.
fn read_unit(text: &str, given: Option<Unit>) -> Result<Option<Unit>> {
    let mut unit = given;
    for (line, content) in numbered(text) {
        let Some(comment) = content.strip_prefix('#') else {
            continue;
        };
        let Some(after_u) = comment.trim_start().strip_prefix(['U', 'u']) else {
            continue;
        };
        let mut words = after_u
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty());
        let cause = match (words.next().unwrap_or_default().parse(), unit) {
            (Ok(found), Some(known)) if found != known => {
                format!(
                    "{} contradicts the unit {known} given before",
                    quote(content)
                )
            }
            (Ok(found), _) => {
                unit = Some(found);
                continue;
            }
            (Err(error), None) if after_u.starts_with(char::is_whitespace) => error.to_string(),
            // An ordinary comment, such as "# updated in May".
            (Err(_), _) => continue,
        };
        return Err(Error::Text { line, cause });
    }
    Ok(unit)
}

fn read_channel(row: &Row, era: Era) -> Result<(usize, ChannelId)> {
    let Some(subdetector) = row
        .fields
        .get(3)
        .and_then(|name| Subdetector::from_name(name))
    else {
        return Err(row.error(format!(
            "expected `ieta iphi depth subdetector values`, with a subdetector such as HB or HE, but found {}",
            quote(row.text)
        )));
    };
    let integer = |position, name| {
        row.word(position, name, Domain::Signed)
            .map(u32::cast_signed)
    };
    let id = ChannelId::new(
        subdetector,
        integer(0, "ieta")?,
        integer(1, "iphi")?,
        integer(2, "depth")?,
    )
    .map_err(|error| row.error(error.to_string()))?;
    let index = era.dense_index(id).ok_or_else(|| {
        let mut cause = format!("{id} is not a channel of {era}");
        if let Some(other) = Era::ALL
            .iter()
            .find(|other| other.dense_index(id).is_some())
        {
            cause += &format!(" ({other} has it: is the era right?)");
        }
        if subdetector == Subdetector::Barrel && id.depth() == 4 {
            cause += "; early files label HO channels as HB of depth 4: write HO in such rows";
        }
        row.error(cause)
    })?;
    Ok((index, id))
}

/// The numbers that `text` may stand for: files write raw ids in bare hexadecimal or in decimal.
fn raw_id_readings(text: &str) -> impl Iterator<Item = u32> {
    let digits = text
        .strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .unwrap_or(text);
    [u32::from_str_radix(digits, 16), text.parse()]
        .into_iter()
        .flatten()
}

/// The length of a row of RecoParams that spells out the parts of its two words, after the id.
const SPELLED_OUT_FIELDS: usize = 23;

/// If the row's last part, the packing scheme, is 1, the parts hold and not the packed words.
fn repack_reco_params(row: &Row, words: &mut [u32]) -> Result<()> {
    const PART_BITS: [&[u32]; 2] = [&[1, 1, 8, 4, 4, 9], &[1, 4, 1, 4, 1, 4, 4, 4, 4, 4]];
    const FIRST_PART: usize = 7;
    const PHASE: usize = 9;
    if row.word(SPELLED_OUT_FIELDS - 1, "the packing scheme", Domain::Signed)? != 1 {
        return Ok(());
    }
    let mut position = FIRST_PART;
    for (word, part_bits) in words.iter_mut().zip(PART_BITS) {
        let mut shift = 0;
        *word = 0;
        for &bits in part_bits {
            let name = format!("field {}", position + 1);
            let part = if position == PHASE {
                // Stored in quarters of a nanosecond, from -32 ns.
                ((f32::from_bits(row.word(position, &name, Domain::Real)?) + 32.0) * 4.0).floor()
                    as i64
            } else {
                row.word(position, &name, Domain::Unsigned)?.into()
            };
            if part >> bits != 0 {
                let text = quote(row.fields[position]);
                return Err(row.error(format!(
                    "{name} is {text}, which does not fit its {bits} bits"
                )));
            }
            *word |= (part as u32) << shift;
            shift += bits;
            position += 1;
        }
    }
    Ok(())
}
