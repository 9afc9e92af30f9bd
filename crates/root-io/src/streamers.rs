//! The file's descriptions of its classes, read only for the types of container members.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::cursor::Cursor;
use crate::error::Result;
use crate::key::Key;
use crate::objects::Record;
use crate::source::Source;

/// For a class name and checksum, the C++ type of each member that is a standard container.
type Classes = HashMap<(String, u32), Vec<Option<String>>>;

#[derive(Debug)]
pub(crate) struct Streamers {
    position: u64,
    size: usize,
    classes: OnceLock<Classes>,
}

impl Streamers {
    pub(crate) fn new(position: u64, size: usize) -> Self {
        Self {
            position,
            size,
            classes: OnceLock::new(),
        }
    }

    /// The C++ type of a class's member number `member`, if it is described and is a container.
    pub(crate) fn container_type(
        &self,
        source: &Source,
        class: &str,
        checksum: u32,
        member: usize,
    ) -> Result<Option<&str>> {
        let classes = match self.classes.get() {
            Some(classes) => classes,
            None => {
                let classes = self
                    .read(source)
                    .map_err(|error| error.within("the file's class descriptions"))?;
                self.classes.get_or_init(|| classes)
            }
        };
        Ok(classes
            .get(&(class.to_owned(), checksum))
            .and_then(|members| members.get(member)?.as_deref()))
    }

    fn read(&self, source: &Source) -> Result<Classes> {
        let stored = source.read(self.position, self.size)?;
        let (key, _) = Key::heading(&stored, self.position)?;
        let bytes = key.unpack(&stored)?;
        let record = Record::new(&bytes, &key);
        let mut classes = Classes::new();
        for mut object in record.list(&mut Cursor::new(&bytes))? {
            if object.class != "TStreamerInfo" {
                continue;
            }
            let mut info = object.body.block()?;
            let name = info.tnamed()?.into_owned();
            let checksum = info.number()?;
            info.bytes(4)?; // class version
            let Some(mut elements) = record.pointer(&mut info)? else {
                continue;
            };
            let members =
                record
                    .array(&mut elements.body)?
                    .into_iter()
                    .map(|element| match element {
                        Some(element) if element.class == "TStreamerSTL" => {
                            single_container(element.body)
                        }
                        _ => Ok(None),
                    });
            classes.insert((name, checksum), members.collect::<Result<_>>()?);
        }
        Ok(classes)
    }
}

/// The type of a container member, unless it is an array of containers.
fn single_container(mut body: Cursor<'_>) -> Result<Option<String>> {
    let mut element = body.block()?.block()?;
    element.tnamed()?;
    element.bytes(4 + 4)?; // type code, size in memory
    let array_length = element.count()?;
    element.bytes(4 + 5 * 4)?; // number of dimensions and their sizes
    let type_name = element.string()?;
    Ok((array_length == 0).then(|| type_name.into_owned()))
}
