//! Writes a few events with every kind of column: `write_events FILE [--jagged]`.

use std::path::PathBuf;

use hep_tables::{EventId, Layout, Values, Writer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("name a file to write")?);
    let mut writer = Writer::create(Some(&path))?;
    if std::env::args().any(|argument| argument == "--jagged") {
        writer.set_layout(Layout::Jagged);
    }
    let encoder = writer.encoder();
    for (event, n_rows) in [(7, 2u8), (8, 0), (9, 3)] {
        let rows = || 0..n_rows;
        let columns: [(_, Values); _] = [
            ("is_seed", rows().map(|row| row == 1).collect()),
            (
                "det_id",
                rows().map(|row| u32::MAX - u32::from(row)).collect(),
            ),
            ("ieta", rows().map(|row| -i32::from(row)).collect()),
            ("energy", rows().map(|row| 0.5 + f32::from(row)).collect()),
            (
                "status",
                rows()
                    .map(|row| ["good", "", "dead"][usize::from(row)])
                    .collect(),
            ),
            ("adcs", Values::lists(rows().map(|row| 250..250 + row))),
        ];
        let id = EventId {
            run: None,
            event: Some(event),
        };
        writer.append(encoder.encode_event(id, &columns))?;
    }
    writer.set_metadata(r#"{"made_by": "write_events"}"#);
    Ok(writer.commit()?)
}
