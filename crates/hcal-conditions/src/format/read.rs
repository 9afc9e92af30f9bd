//! Reading CMS's text form.

use super::lines::{ID_FIELDS, Row, decode, numbered, quote, read_rows, split};
use super::{Report, WarningKind};
use crate::kind::{Domain, hex_digits};
use crate::{ChannelId, Era, Error, Kind, Result, SipmCharacteristics, Subdetector, Table, Unit};

impl Table {
    /// Reads a conditions file: rows of `ieta iphi depth subdetector values… [raw id]`, in any
    /// order.
    ///
    /// `unit` is for pedestals or their widths, if the file has no `#U ADC` or `#U fC` line. Rows
    /// of other parts of HCAL are counted in the report, and kept only to be printed again.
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
                Some(name) => {
                    *report.skipped.entry(name).or_default() += 1;
                    table.extras.other_rows += &(row.fields.join(" ") + "\n");
                }
                None if kind == Kind::ChannelQuality => table.take_quality(row, report)?,
                None => table.take_row(row, &fields, report)?,
            }
            Ok(())
        })?;
        if kind.has_unit() && unit.is_none() && report.rows > 0 {
            return Err(Error::MissingUnit);
        }
        if kind == Kind::LutMetadata {
            table.extras.rct_lsb = read_constant(&text, "RctLsb")?;
            table.extras.nominal_gain = read_constant(&text, "Gain")?;
        }
        report.missing = table.missing().count();
        report.first_missing = table.missing().next();
        Ok((table, report))
    }

    /// Brings the forms of a quality word to that of any other row: the word alone.
    fn take_quality(&mut self, row: &Row, report: &mut Report) -> Result<()> {
        let mut fields = row.fields.to_vec();
        let word = fields.get(ID_FIELDS).copied().unwrap_or_default();
        let mut domain = Domain::Unsigned;
        match word.to_ascii_lowercase().as_str() {
            "(hex)" => (_, domain) = (fields.remove(ID_FIELDS), Domain::Bits),
            "(dec)" => _ = fields.remove(ID_FIELDS),
            "good" => fields[ID_FIELDS] = "0",
            "off" => fields[ID_FIELDS] = "1",
            "masked" => fields[ID_FIELDS] = "2",
            "dead" => fields[ID_FIELDS] = "32",
            "hot" => fields[ID_FIELDS] = "64",
            _ if hex_digits(word).is_some() => domain = Domain::Bits,
            _ if word.contains(char::is_alphabetic) => {
                return Err(row.error(format!(
                    "the quality is {}, but must be `(hex)` or `(dec)` and a number, \
                     or one of GOOD, OFF, MASKED, DEAD and HOT",
                    quote(word)
                )));
            }
            _ if domain.parse(word).is_ok_and(|value| value > 9) => {
                report.warn(WarningKind::AssumedDecimal, row.line, || {
                    format!("{word} has no `(hex)` or `(dec)` before it, and is read as decimal")
                });
            }
            _ => {}
        }
        let row = Row {
            fields: &fields,
            ..*row
        };
        self.take_row(&row, &[("value".to_owned(), domain)], report)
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
        // A short row may be followed by an id that names no channel at all.
        let short = short_form(kind);
        let taken = short.filter(|short| values <= short.len() + 1);
        let wanted = taken.map_or(fields.len(), <[_]>::len);
        if values < wanted {
            let wanted = match short {
                Some(short) => format!("{} or {}", short.len(), fields.len()),
                None => wanted.to_string(),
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
        for i in 0..wanted {
            let j = taken.map_or(i, |places| places[i]);
            let (name, domain) = &fields[j];
            words[j] = row.word(ID_FIELDS + i, name, *domain)?;
            if taken.is_some() && kind.means().is_some() {
                words[4 * (j % 4) + j / 4] = words[j];
            }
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

/// Where the values of a kind's shorter row go: pedestals without widths, or the lower triangle of
/// a covariance.
fn short_form(kind: Kind) -> Option<&'static [usize]> {
    match kind.means() {
        Some(_) => Some(&[0, 4, 5, 8, 9, 10, 12, 13, 14, 15]),
        None => kind.has_unit().then_some(&[0, 1, 2, 3]),
    }
}

/// The value of the last line `name value`.
fn read_constant(text: &str, name: &str) -> Result<Option<f32>> {
    let (mut fields, mut value) = (Vec::new(), None);
    for (line, text) in numbered(text) {
        split(text, &mut fields);
        if fields
            .first()
            .is_some_and(|first| first.eq_ignore_ascii_case(name))
        {
            let row = Row {
                line,
                text,
                fields: &fields,
            };
            value = Some(f32::from_bits(row.word(1, name, Domain::Positive)?));
        }
    }
    Ok(value)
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
    let digits = hex_digits(text).unwrap_or(text);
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
