//! The description of a tree: its branches, their types, and where their baskets are.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use crate::branch::{Branch, Location};
use crate::cursor::Cursor;
use crate::error::{Error, REWRITE, Result};
use crate::key::{Key, join_path};
use crate::layout::{Layout, Leaf};
use crate::objects::{Object, Record};
use crate::source::Source;
use crate::streamers::Streamers;
use crate::tree::Tree;

// The class versions that gained `fIOFeatures`. One version before is the oldest that is read.
const TREE_WITH_FEATURES: u16 = 20;
const BRANCH_WITH_FEATURES: u16 = 13;
/// `TBranchElement` stores its class's version in 16 bits from this version on.
const ELEMENT_WITH_SHORT_VERSION: u16 = 10;

// What a `TBranchElement` stands for (its `fType`).
const OBJECT_OR_MEMBER: i32 = 0;
const SPLIT_CLONES: i32 = 3;
const CLONES_MEMBER: i32 = 31;
const COLLECTION_MEMBER: i32 = 41;
/// The type codes of a member that is a standard container.
const CONTAINER_CODES: [i32; 2] = [300, 500];

pub(crate) fn read_tree(source: &Arc<Source>, key: &Key, streamers: &Streamers) -> Result<Tree> {
    let name = key.name();
    let bytes = key
        .read(source)
        .map_err(|error| error.within(format_args!("tree {name:?}")))?;
    let mut parser = Parser {
        source,
        streamers,
        tree: name.into(),
        record: Record::new(&bytes, key),
        seen: HashSet::new(),
    };
    let tree = parser.tree(Cursor::new(&bytes), key.class());
    tree.map_err(|error| {
        error.within(format_args!(
            "tree {name:?} (record at byte {})",
            key.position
        ))
    })
}

struct Parser<'a> {
    source: &'a Arc<Source>,
    streamers: &'a Streamers,
    tree: Arc<str>,
    record: Record<'a>,
    /// Positions of the branches and baskets met so far.
    seen: HashSet<u64>,
}

struct Parsed<'a> {
    branch: Branch,
    /// A sub-branch for each leaf, if the branch has a list of them.
    fields: Vec<Branch>,
    /// Its real sub-branches, still unread.
    children: Vec<Object<'a>>,
}

/// The C++ type of a branch, and its layout if it is numeric.
type Content = (String, Option<Layout>);

impl<'a> Parser<'a> {
    fn tree(&mut self, mut cursor: Cursor<'a>, class: &str) -> Result<Tree> {
        if class != "TTree" {
            cursor = cursor.block()?; // an ntuple starts with its base class
        }
        let (has_features, mut tree) = members(&mut cursor, "TTree", TREE_WITH_FEATURES)?;
        for _name_line_fill_marker in 0..4 {
            tree.block()?;
        }
        let entries = tree.non_negative::<i64, u64>()?;
        tree.bytes(5 * 8 + 4 * 4)?; // byte totals, weight, interactive settings
        let cluster_ranges = tree.count()?;
        tree.bytes(6 * 8)?; // the writer's limits
        tree.pointed_numbers::<i64>(cluster_ranges)?;
        tree.pointed_numbers::<i64>(cluster_ranges)?;
        if has_features {
            tree.block()?;
        }

        let top_level = self.record.array(&mut tree)?.into_iter().flatten();
        let mut pending: Vec<(Option<usize>, _)> =
            top_level.rev().map(|object| (None, object)).collect();
        let mut branches: Vec<Branch> = Vec::new();
        while let Some((parent, object)) = pending.pop() {
            let parent = parent.map_or("", |index| branches[index].name());
            let Parsed {
                branch,
                fields,
                children,
            } = self.branch(object, parent)?;
            let index = Some(branches.len());
            pending.extend(children.into_iter().rev().map(|child| (index, child)));
            branches.push(branch);
            branches.extend(fields);
        }
        Ok(Tree {
            source: self.source.clone(),
            name: self.tree.clone(),
            entries,
            branches,
        })
    }

    fn branch(&mut self, mut object: Object<'a>, parent: &str) -> Result<Parsed<'a>> {
        self.claim(&object)?;
        // A derived class wraps the `TBranch` block, and its own members follow that block.
        let (version, mut derived) = match object.class {
            "TBranch" => (0, object.body),
            "TBranchClones" => {
                return Err(Error::unsupported(
                    "the obsolete class TBranchClones",
                    REWRITE,
                ));
            }
            _ => object.body.versioned_block()?,
        };
        let (has_features, mut base) = members(&mut derived, "TBranch", BRANCH_WITH_FEATURES)?;
        let name = join_path(parent, &base.tnamed()?)?;
        base.block()?; // fill style
        base.bytes(4 + 4)?; // compression, basket size
        let ragged = base.number::<i32>()? != 0;
        let open_basket = base.count()?;
        base.bytes(8)?; // next entry number
        if has_features {
            base.block()?;
        }
        base.bytes(4)?; // offset in memory
        let slots = base.count()?;
        base.bytes(4)?; // split level
        let entries = base.non_negative::<i64, u64>()?;
        base.bytes(3 * 8)?; // first entry, byte totals
        let children: Vec<_> = self
            .record
            .array(&mut base)?
            .into_iter()
            .flatten()
            .collect();
        let leaves = self
            .record
            .array(&mut base)?
            .into_iter()
            .flatten()
            .map(Leaf::parse)
            .collect::<Result<Vec<_>>>()?;

        let locate = |error: Error| error.within(format_args!("branch {name:?}"));
        let baskets = self
            .baskets(base, slots, open_basket, entries, !children.is_empty())
            .map_err(locate)?;
        let (class, layout) = match (object.class, &leaves[..]) {
            ("TBranch", [leaf]) => (leaf.type_name().to_owned(), Layout::of_leaf(leaf)),
            ("TBranch", _) => (format!("a list of {} leaves", leaves.len()), None),
            ("TBranchElement", _) => self
                .element(derived, version, leaves.first())
                .map_err(locate)?,
            ("TBranchObject", _) => (derived.string().map_err(locate)?.into_owned(), None),
            (other, _) => (other.to_owned(), None),
        };
        let type_name = layout.map_or(class, Layout::type_name);
        let branch = Branch {
            source: self.source.clone(),
            tree: self.tree.clone(),
            name,
            type_name,
            layout,
            entries,
            ragged,
            baskets: baskets.into(),
        };
        let is_list = object.class == "TBranch" && leaves.len() > 1;
        let layouts = is_list.then(|| Layout::of_leaf_list(&leaves)).flatten();
        let fields = leaves
            .iter()
            .zip(layouts.unwrap_or_default())
            .map(|(leaf, layout)| branch.field(&leaf.name, layout))
            .collect::<Result<_>>()?;
        Ok(Parsed {
            branch,
            fields,
            children,
        })
    }

    /// Reads the tables that end a `TBranch`. Baskets before `open_basket` were full when it was saved.
    fn baskets(
        &mut self,
        mut base: Cursor<'a>,
        slots: usize,
        open_basket: usize,
        entries: u64,
        is_split: bool,
    ) -> Result<Vec<(Range<u64>, Location)>> {
        let mut embedded = self.record.array(&mut base)?;
        let tables = base.position();
        let sizes = base.pointed_numbers::<u32>(slots)?;
        let mut bounds = base.pointed_numbers::<u64>(slots)?;
        let positions = base.pointed_numbers::<u64>(slots)?;
        let in_other_file = !base.string()?.is_empty();

        bounds.truncate(open_basket + 1);
        bounds.push(entries);
        if bounds[0] != 0 || !bounds.is_sorted() {
            return Err(Error::damaged(
                tables,
                format!("its baskets do not cover entries 0..{entries} in order"),
            ));
        }
        let mut baskets = Vec::new();
        for (slot, pair) in bounds
            .windows(2)
            .enumerate()
            .filter(|(_, pair)| pair[0] < pair[1])
        {
            let on_disk = positions
                .get(slot)
                .zip(sizes.get(slot))
                .filter(|(position, _)| **position != 0);
            let location = match (on_disk, embedded.get_mut(slot).and_then(Option::take)) {
                (Some(_), _) if in_other_file => Location::OtherFile,
                (Some((&position, &size)), _) => Location::Record {
                    position,
                    size: size as usize,
                },
                (None, Some(mut basket)) => {
                    self.claim(&basket)?;
                    let position = basket.body.position();
                    Location::Embedded {
                        position,
                        bytes: basket.body.bytes(basket.body.remaining())?.to_vec(),
                    }
                }
                (None, None) if is_split => Location::SubBranches,
                (None, None) => Location::Lost,
            };
            baskets.push((pair[0]..pair[1], location));
        }
        Ok(baskets)
    }

    /// Reads the members that a `TBranchElement` adds.
    fn element(
        &self,
        mut element: Cursor<'a>,
        version: u16,
        leaf: Option<&Leaf<'_>>,
    ) -> Result<Content> {
        let class = element.string()?;
        element.string()?; // class of the parent
        element.string()?; // class of a collection's elements
        let checksum = element.number()?;
        element.bytes(if version >= ELEMENT_WITH_SHORT_VERSION {
            2
        } else {
            4
        })?;
        let member = element.number::<i32>()?;
        let role = element.number::<i32>()?;
        let type_code = element.number::<i32>()?;

        if role == SPLIT_CLONES {
            return Ok(("TClonesArray".to_owned(), None));
        }
        let Ok(member) = usize::try_from(member) else {
            return Ok((class.to_string(), Layout::of_container(&class)));
        };
        if role == OBJECT_OR_MEMBER
            && CONTAINER_CODES.contains(&type_code)
            && let Some(container) =
                self.streamers
                    .container_type(self.source, &class, checksum, member)?
        {
            return Ok((container.to_owned(), Layout::of_container(container)));
        }
        let layout = leaf.and_then(|leaf| match role {
            OBJECT_OR_MEMBER => Layout::of_member(type_code, leaf, false),
            CLONES_MEMBER | COLLECTION_MEMBER => Layout::of_member(type_code, leaf, true),
            _ => None,
        });
        let content = match type_code {
            // Alone, in a fixed array, and held by pointer.
            9 | 29 | 49 => "Double32_t".to_owned(),
            19 | 39 | 59 => "Float16_t".to_owned(),
            _ => format!("a member of {class}"),
        };
        Ok((content, layout))
    }

    /// Refuses an object met before, so that references can neither loop nor multiply the work.
    fn claim(&mut self, object: &Object<'a>) -> Result<()> {
        if self.seen.insert(object.body.position()) {
            Ok(())
        } else {
            Err(object
                .body
                .damaged(format!("this {} is listed twice", object.class)))
        }
    }
}

/// Opens the block of `class`, and says whether it has `fIOFeatures`, which came with version `with_features`.
fn members<'a>(
    cursor: &mut Cursor<'a>,
    class: &str,
    with_features: u16,
) -> Result<(bool, Cursor<'a>)> {
    let (version, members) = cursor.versioned_block()?;
    if version < with_features - 1 {
        return Err(Error::unsupported(
            format!("{class} version {version}, from Geant4 or before ROOT 5.30,"),
            REWRITE,
        ));
    }
    Ok((version >= with_features, members))
}
