//! The baskets and the description of a new tree.

use std::io;

use super::buffer::{Buffer, COMPRESSION};
use super::file::{Extent, Label, check_key_name, check_name};
use crate::number::{NumberType, Numbers};
use crate::objects::TAG_OFFSET;

/// The size of the fields that a basket adds to its key.
const BASKET_FIELD_BYTES: usize = 2 + 4 * 4 + 1;
// ROOT's defaults, which matter only to who goes on filling the tree.
const BASKET_SIZE: i32 = 32_000;
const ENTRY_OFFSETS: i32 = 1000;
const MAX_ENTRIES: i64 = 1_000_000_000_000;
/// The checksum of `ROOT::TIOFeatures`.
const FEATURES_CHECKSUM: u32 = 0x1aa1_2f10;

/// Consecutive entries of a branch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Entries {
    /// A number for each, as in `x/F`.
    Scalars(Numbers),
    /// A list for each, as in `x[n]/F`.
    Lists {
        /// All the lists, one after another.
        numbers: Numbers,
        /// Where each list begins, and where the last ends.
        bounds: Vec<usize>,
        /// The earlier branch of `i32` that holds their lengths.
        counter: usize,
    },
    /// A `std::string` for each.
    Text(Vec<String>),
    /// A `vector<string>` for each.
    TextLists {
        /// All the lists, one after another.
        texts: Vec<String>,
        /// Where each list begins, and where the last ends.
        bounds: Vec<usize>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Numbers(NumberType, Option<usize>),
    Text,
    TextLists,
}

impl Entries {
    fn kind(&self) -> Kind {
        match self {
            Self::Scalars(numbers) => Kind::Numbers(numbers.number_type(), None),
            Self::Lists {
                numbers, counter, ..
            } => Kind::Numbers(numbers.number_type(), Some(*counter)),
            Self::Text(_) => Kind::Text,
            Self::TextLists { .. } => Kind::TextLists,
        }
    }
}

/// Compressed entries of a branch, for [`FileWriter::write_baskets`](crate::FileWriter::write_baskets).
pub struct PackedBasket {
    pub(super) fields: Vec<u8>,
    pub(super) object_size: usize,
    pub(super) stored: Vec<u8>,
    n_entries: usize,
    /// The length of its longest list of numbers.
    longest: usize,
}

struct Branch {
    name: String,
    kind: Kind,
    /// For a counter, its largest value, by which readers size their buffers.
    maximum: Option<usize>,
    baskets: Vec<Extent>,
    unpacked_bytes: u64,
}

impl Branch {
    fn packed_bytes(&self) -> u64 {
        self.baskets
            .iter()
            .map(|basket| u64::from(basket.size))
            .sum()
    }

    /// Its name without the characters that mean something in a list of leaves.
    fn leaf_name(&self) -> String {
        self.name.replace(['[', ']', '/', ':'], "_")
    }
}

/// A `TTree` being written.
pub struct TreeWriter {
    pub(super) name: String,
    branches: Vec<Branch>,
    /// The first entry of each basket, which is the same in all branches, and the number of entries.
    starts: Vec<i64>,
}

impl TreeWriter {
    /// Starts a tree whose branches have those names, and the types of those examples.
    ///
    /// # Errors
    /// If a name is empty or very long, or the tree's names a directory.
    ///
    /// # Panics
    /// If a counter is not an earlier branch of `i32`.
    pub fn new(name: &str, examples: &[(String, Entries)]) -> io::Result<Self> {
        check_key_name(name)?;
        let mut branches: Vec<Branch> = Vec::new();
        for (name, example) in examples {
            check_name(name)?;
            let kind = example.kind();
            if let Kind::Numbers(_, Some(counter)) = kind {
                assert_eq!(branches[counter].kind, Kind::Numbers(NumberType::I32, None));
                branches[counter].maximum = Some(0);
            }
            branches.push(Branch {
                name: name.clone(),
                kind,
                maximum: None,
                baskets: Vec::new(),
                unpacked_bytes: 0,
            });
        }
        Ok(Self {
            name: name.to_owned(),
            branches,
            starts: vec![0],
        })
    }

    /// Compresses entries of a branch. Threads may do so at the same time.
    ///
    /// # Errors
    /// If the compressor has no memory.
    ///
    /// # Panics
    /// If they differ in type from the branch's example.
    pub fn pack(&self, branch: usize, entries: &Entries) -> io::Result<PackedBasket> {
        assert_eq!(entries.kind(), self.branches[branch].kind);
        let (mut data, mut starts, mut longest) = (Buffer::default(), Vec::new(), 0);
        match entries {
            Entries::Scalars(numbers) => numbers.encode(&mut data.0),
            Entries::Lists {
                numbers, bounds, ..
            } => {
                numbers.encode(&mut data.0);
                for ends in bounds.windows(2) {
                    starts.push(ends[0] * numbers.number_type().size());
                    longest = longest.max(ends[1] - ends[0]);
                }
            }
            Entries::Text(texts) => {
                for text in texts {
                    starts.push(data.0.len());
                    data.string(text);
                }
            }
            Entries::TextLists { texts, bounds } => {
                for ends in bounds.windows(2) {
                    starts.push(data.0.len());
                    data.block(9, |list| {
                        list.number((ends[1] - ends[0]) as u32);
                        for text in &texts[ends[0]..ends[1]] {
                            list.string(text);
                        }
                    });
                }
            }
        }
        let key_size = self
            .basket_label(branch, &[0; BASKET_FIELD_BYTES])
            .key_size();
        let data_end = key_size + data.0.len();
        // One field is an entry's size, or else the length of the table of offsets.
        let (n_entries, size_or_length) = if let Entries::Scalars(numbers) = entries {
            let size = numbers.number_type().size();
            (data.0.len() / size, size)
        } else {
            let offsets: Vec<_> = starts
                .iter()
                .map(|start| (key_size + start) as u32)
                .collect();
            data.number(offsets.len() as u32 + 1)
                .numbers(&offsets)
                .number(0u32);
            (offsets.len(), offsets.len() + 1)
        };
        let mut fields = Buffer::default();
        let sizes = [key_size + data.0.len(), size_or_length, n_entries, data_end];
        fields
            .number(3u16)
            .numbers(&sizes.map(|size| size as u32))
            .number(0u8);
        Ok(PackedBasket {
            fields: fields.0,
            object_size: data.0.len(),
            stored: data.pack()?,
            n_entries,
            longest,
        })
    }

    pub(super) fn basket_label<'a>(&'a self, branch: usize, fields: &'a [u8]) -> Label<'a> {
        Label {
            class: "TBasket",
            name: &self.branches[branch].name,
            title: &self.name,
            extra: fields,
        }
    }

    pub(super) fn add_cluster(&mut self, baskets: &[PackedBasket], extents: &[Extent]) {
        let n_entries = baskets.first().map_or(0, |basket| basket.n_entries);
        assert_eq!(
            baskets.len(),
            self.branches.len(),
            "each branch needs a basket"
        );
        assert!(
            baskets.iter().all(|basket| basket.n_entries == n_entries),
            "baskets differ in length"
        );
        if n_entries == 0 {
            return;
        }
        self.starts.push(self.n_entries() + n_entries as i64);
        for (at, (basket, &extent)) in baskets.iter().zip(extents).enumerate() {
            let branch = &mut self.branches[at];
            branch.baskets.push(extent);
            branch.unpacked_bytes +=
                (extent.size as usize - basket.stored.len() + basket.object_size) as u64;
            if let Kind::Numbers(_, Some(counter)) = branch.kind {
                let maximum = &mut self.branches[counter].maximum;
                *maximum = Some(basket.longest).max(*maximum);
            }
        }
    }

    fn n_entries(&self) -> i64 {
        self.starts[self.starts.len() - 1]
    }

    /// The tree's record. Pointers in it count from the start of its key.
    pub(super) fn describe(&self, key_size: usize) -> Buffer {
        let unpacked = self
            .branches
            .iter()
            .map(|branch| branch.unpacked_bytes)
            .sum::<u64>();
        let packed = self.branches.iter().map(Branch::packed_bytes).sum();
        let last_entries: Vec<_> = self.starts[1..].iter().map(|next| next - 1).collect();
        let sizes: Vec<_> = self
            .starts
            .windows(2)
            .map(|ends| ends[1] - ends[0])
            .collect();
        let mut buffer = Buffer::default();
        buffer.block(20, |tree| {
            tree.tnamed(&self.name, "").block(2, |line| {
                line.numbers(&[602i16, 1, 1]);
            });
            fill_style(tree).block(2, |marker| {
                marker.numbers(&[1i16, 1]).number(1f32);
            });
            tree.number(self.n_entries())
                .numbers(&[unpacked, packed, 0, 0])
                .number(1f64);
            tree.numbers(&[0, 25, 0, ENTRY_OFFSETS, sizes.len() as i32]);
            let auto_flush = sizes.last().copied().unwrap_or(0);
            tree.numbers(&[MAX_ENTRIES, MAX_ENTRIES, 0, 0, auto_flush, 1_000_000]);
            // Clusters that match the baskets let ROOT split the tree between threads.
            tree.number(!sizes.is_empty())
                .numbers(&last_entries)
                .number(!sizes.is_empty())
                .numbers(&sizes);
            let mut leaves = Leaves {
                key_size,
                tags: Vec::new(),
            };
            features(tree).array(self.branches.len(), |buffer, at| {
                self.describe_branch(buffer, &self.branches[at], &mut leaves);
            });
            tree.array(leaves.tags.len(), |buffer, at| {
                buffer.number(leaves.tags[at]);
            });
            tree.zeros(7 * 4); // aliases, three forms of index, friends, user's objects, references
        });
        buffer
    }

    fn describe_branch(&self, buffer: &mut Buffer, branch: &Branch, leaves: &mut Leaves) {
        let leaf = self.leaf(branch);
        let mut base = |buffer: &mut Buffer| {
            buffer.block(13, |base| {
                let is_even = matches!(branch.kind, Kind::Numbers(_, None));
                let (n_baskets, n_entries) = (branch.baskets.len() as i32, self.n_entries());
                fill_style(base.tnamed(&branch.name, &format!("{}{}", leaf.title, leaf.suffix)));
                base.numbers(&[
                    COMPRESSION,
                    BASKET_SIZE,
                    if is_even { 0 } else { ENTRY_OFFSETS },
                    n_baskets,
                ]);
                features(base.number(n_entries))
                    .numbers(&[0, n_baskets + 1, 0])
                    .numbers(&[n_entries, 0]);
                base.numbers(&[branch.unpacked_bytes, branch.packed_bytes()])
                    .array(0, |_, _| {});
                base.array(1, |buffer, _| leaves.describe(buffer, branch, &leaf))
                    .array(0, |_, _| {});
                let baskets = branch
                    .baskets
                    .iter()
                    .map(|basket| (basket.size, basket.position));
                let (sizes, positions): (Vec<_>, Vec<_>) = baskets.chain([(0, 0)]).unzip();
                base.number(true)
                    .numbers(&sizes)
                    .number(true)
                    .numbers(&self.starts);
                base.number(true).numbers(&positions).string("");
            });
        };
        let (class, checksum, version, role): (_, u32, i16, _) = match branch.kind {
            Kind::Text => ("string", 0x6e6f_1604, 2, -1),
            Kind::TextLists => ("vector<string>", 0x100e_72bc, 6, 0),
            Kind::Numbers(..) => {
                buffer.object("TBranch", base);
                return;
            }
        };
        buffer.object("TBranchElement", |buffer| {
            buffer.block(10, |element| {
                base(element);
                element
                    .string(class)
                    .string("")
                    .string("")
                    .number(checksum)
                    .number(version);
                element.numbers(&[-1, role, -1, 0, 0, 0]); // a whole object, with no counters
            });
        });
    }

    fn leaf(&self, branch: &Branch) -> Leaf {
        use NumberType::*;
        let (class, suffix, size) = match branch.kind {
            Kind::Text | Kind::TextLists => ("TLeafElement", "", 0),
            Kind::Numbers(number, _) => {
                let (class, suffix) = match number {
                    Bool => ("TLeafO", "/O"),
                    I8 => ("TLeafB", "/B"),
                    U8 => ("TLeafB", "/b"),
                    I16 => ("TLeafS", "/S"),
                    U16 => ("TLeafS", "/s"),
                    I32 => ("TLeafI", "/I"),
                    U32 => ("TLeafI", "/i"),
                    I64 => ("TLeafL", "/L"),
                    U64 => ("TLeafL", "/l"),
                    F32 => ("TLeafF", "/F"),
                    F64 => ("TLeafD", "/D"),
                };
                (class, suffix, number.size())
            }
        };
        let (title, counter) = match branch.kind {
            Kind::Numbers(_, Some(at)) => (
                format!("{}[{}]", branch.leaf_name(), self.branches[at].leaf_name()),
                Some(at),
            ),
            _ => (branch.leaf_name(), None),
        };
        Leaf {
            class,
            title,
            suffix,
            size,
            counter,
        }
    }
}

struct Leaf {
    class: &'static str,
    title: String,
    /// The type's letter, which is in lower case if it is unsigned.
    suffix: &'static str,
    size: usize,
    counter: Option<usize>,
}

/// The pointer to each leaf written so far.
struct Leaves {
    key_size: usize,
    tags: Vec<u32>,
}

impl Leaves {
    fn describe(&mut self, buffer: &mut Buffer, branch: &Branch, leaf: &Leaf) {
        self.tags
            .push((self.key_size + TAG_OFFSET + buffer.0.len()) as u32);
        let maximum = branch.maximum.map(|maximum| maximum as i32);
        buffer.object(leaf.class, |buffer| {
            buffer.block(1, |typed| {
                typed.block(2, |base| {
                    base.tnamed(&branch.leaf_name(), &leaf.title).numbers(&[
                        1,
                        leaf.size as i32,
                        0,
                    ]);
                    base.number(maximum.is_some())
                        .number(leaf.suffix.ends_with(char::is_lowercase));
                    base.number(leaf.counter.map_or(0, |counter| self.tags[counter]));
                });
                match (branch.kind, maximum) {
                    (Kind::Text | Kind::TextLists, _) => typed.numbers(&[-1, -1]),
                    (_, Some(maximum)) => typed.numbers(&[0, maximum]),
                    (_, None) => typed.zeros(2 * leaf.size),
                };
            });
        });
    }
}

fn fill_style(buffer: &mut Buffer) -> &mut Buffer {
    buffer.block(2, |fill| {
        fill.numbers(&[0i16, 1001]);
    })
}

fn features(buffer: &mut Buffer) -> &mut Buffer {
    buffer.block(0, |features| {
        features.number(FEATURES_CHECKSUM).number(0u8);
    })
}
