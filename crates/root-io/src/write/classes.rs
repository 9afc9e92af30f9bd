//! The descriptions of the classes that are written, by which any other version of ROOT reads them.

use super::buffer::Buffer;

/// Name, version, checksum, and members in stored order: a base class, `type name`, or
/// `type* name counter` for an array held by pointer.
type Class = (&'static str, i32, u32, &'static str);

#[rustfmt::skip]
const CLASSES: [Class; 24] = [
    ("TObject", 1, 0x901b_c02d, "UInt_t fUniqueID, UInt_t fBits"),
    ("TString", 2, 0x0001_7419, ""),
    ("TNamed", 1, 0xdfb7_4a3c, "TObject, TString fName, TString fTitle"),
    ("TObjString", 1, 0x9c8e_4800, "TObject, TString fString"),
    ("TCollection", 3, 0x57e3_cb9c, "TObject, TString fName, int fSize"),
    ("TSeqCollection", 0, 0xfc6c_3bc6, "TCollection"),
    ("TList", 5, 0x69c5_c3bb, "TSeqCollection"),
    ("TObjArray", 3, 0xa99e_6552, "TSeqCollection, int fLowerBound, int fLast"),
    ("TAttLine", 2, 0x9407_4549, "short fLineColor, short fLineStyle, short fLineWidth"),
    ("TAttFill", 2, 0xffd9_2a92, "short fFillColor, short fFillStyle"),
    ("TAttMarker", 2, 0x291d_8bec, "short fMarkerColor, short fMarkerStyle, float fMarkerSize"),
    ("ROOT::TIOFeatures", 1, 0x1aa1_2f10, "UChar_t fIOBits"),
    ("TTree", 20, 0x7264_e07f,
        "TNamed, TAttLine, TAttFill, TAttMarker, Long64_t fEntries, Long64_t fTotBytes, \
         Long64_t fZipBytes, Long64_t fSavedBytes, Long64_t fFlushedBytes, double fWeight, \
         int fTimerInterval, int fScanField, int fUpdate, int fDefaultEntryOffsetLen, \
         int fNClusterRange, Long64_t fMaxEntries, Long64_t fMaxEntryLoop, Long64_t fMaxVirtualSize, \
         Long64_t fAutoSave, Long64_t fAutoFlush, Long64_t fEstimate, \
         Long64_t* fClusterRangeEnd fNClusterRange, Long64_t* fClusterSize fNClusterRange, \
         ROOT::TIOFeatures fIOFeatures, TObjArray fBranches, TObjArray fLeaves, TList* fAliases, \
         TArrayD fIndexValues, TArrayI fIndex, TVirtualIndex* fTreeIndex, TList* fFriends, \
         TList* fUserInfo, TBranchRef* fBranchRef"),
    ("TBranch", 13, 0x1097_8aac,
        "TNamed, TAttFill, int fCompress, int fBasketSize, int fEntryOffsetLen, int fWriteBasket, \
         Long64_t fEntryNumber, ROOT::TIOFeatures fIOFeatures, int fOffset, int fMaxBaskets, \
         int fSplitLevel, Long64_t fEntries, Long64_t fFirstEntry, Long64_t fTotBytes, \
         Long64_t fZipBytes, TObjArray fBranches, TObjArray fLeaves, TObjArray fBaskets, \
         int* fBasketBytes fMaxBaskets, Long64_t* fBasketEntry fMaxBaskets, \
         Long64_t* fBasketSeek fMaxBaskets, TString fFileName"),
    ("TBranchElement", 10, 0xe74f_5e63,
        "TBranch, TString fClassName, TString fParentName, TString fClonesName, UInt_t fCheckSum, \
         short fClassVersion, int fID, int fType, int fStreamerType, int fMaximum, \
         TBranchElement* fBranchCount, TBranchElement* fBranchCount2"),
    ("TLeaf", 2, 0x6d1e_8152,
        "TNamed, int fLen, int fLenType, int fOffset, bool fIsRange, bool fIsUnsigned, TLeaf* fLeafCount"),
    ("TLeafO", 1, 0x02ae_48d3, "TLeaf, bool fMinimum, bool fMaximum"),
    ("TLeafB", 1, 0x0f1e_4b5e, "TLeaf, char fMinimum, char fMaximum"),
    ("TLeafS", 1, 0x150c_eecf, "TLeaf, short fMinimum, short fMaximum"),
    ("TLeafI", 1, 0x7e6a_ae19, "TLeaf, int fMinimum, int fMaximum"),
    ("TLeafL", 1, 0xde32_0862, "TLeaf, Long64_t fMinimum, Long64_t fMaximum"),
    ("TLeafF", 1, 0x3add_9d72, "TLeaf, float fMinimum, float fMaximum"),
    ("TLeafD", 1, 0x118e_8776, "TLeaf, double fMinimum, double fMaximum"),
    ("TLeafElement", 1, 0xa04f_8893, "TLeaf, int fID, int fType"),
];

const BASIC: &str = "TStreamerBasicType";
/// A type's code goes up by this for an array held by pointer.
const POINTED: i32 = 40;

/// The class that describes a member, its type's code and its size in memory.
fn kind(type_name: &str, name: &str) -> (&'static str, i32, i32) {
    match (type_name, name) {
        (_, "fBits") => (BASIC, 15, 4),
        (_, "fNClusterRange" | "fMaxBaskets") => (BASIC, 6, 4),
        ("char", _) => (BASIC, 1, 1),
        ("short", _) => (BASIC, 2, 2),
        ("int", _) => (BASIC, 3, 4),
        ("float", _) => (BASIC, 5, 4),
        ("double", _) => (BASIC, 8, 8),
        ("UChar_t", _) => (BASIC, 11, 1),
        ("UInt_t", _) => (BASIC, 13, 4),
        ("Long64_t", _) => (BASIC, 16, 8),
        ("bool", _) => (BASIC, 18, 1),
        ("int*", _) => ("TStreamerBasicPointer", POINTED + 3, 4),
        ("Long64_t*", _) => ("TStreamerBasicPointer", POINTED + 16, 8),
        ("TString", _) => ("TStreamerString", 65, 24),
        ("TObjArray", _) => ("TStreamerObject", 61, 64),
        ("TArrayD" | "TArrayI", _) => ("TStreamerObjectAny", 62, 24),
        ("ROOT::TIOFeatures", _) => ("TStreamerObjectAny", 62, 1),
        ("BASE", "TObject") => ("TStreamerBase", 66, 0),
        ("BASE", "TNamed") => ("TStreamerBase", 67, 0),
        ("BASE", _) => ("TStreamerBase", 0, 0),
        _ => ("TStreamerObjectPointer", 64, 8),
    }
}

fn describe_member(buffer: &mut Buffer, &(class, version, ..): &Class, member: &str) {
    let words: Vec<_> = member.split(' ').collect();
    let base = CLASSES.iter().find(|class| class.0 == member);
    let (type_name, name) = if base.is_some() {
        ("BASE", member)
    } else {
        (words[0], words[1])
    };
    let (element_class, code, size) = kind(type_name, name);
    buffer.object(element_class, |buffer| {
        buffer.block(if base.is_some() { 3 } else { 2 }, |buffer| {
            buffer.block(4, |element| {
                // A base keeps its checksum in place of an array's second dimension.
                let dimensions = [0, base.map_or(0, |base| base.2), 0, 0, 0];
                element
                    .tnamed(name, "")
                    .numbers(&[code, size, 0, 0])
                    .numbers(&dimensions)
                    .string(type_name);
            });
            if let Some(base) = base {
                buffer.number(base.1);
            }
            if let Some(counter) = words.get(2) {
                buffer.number(version).string(counter).string(class);
            }
        });
    });
}

fn describe_class(buffer: &mut Buffer, class: &Class) {
    let &(name, version, checksum, members) = class;
    let members: Vec<_> = members.split_terminator(", ").collect();
    buffer.block(9, |info| {
        info.tnamed(name, "").number(checksum).number(version);
        info.object("TObjArray", |elements| {
            elements.array(members.len(), |buffer, at| {
                describe_member(buffer, class, members[at])
            });
        });
    });
}

/// The `TList` of all the descriptions.
pub(super) fn streamer_infos() -> Buffer {
    let mut buffer = Buffer::default();
    buffer.block(5, |list| {
        list.tobject().string("").number(CLASSES.len() as i32);
        for class in &CLASSES {
            list.object("TStreamerInfo", |info| describe_class(info, class))
                .string("");
        }
    });
    buffer
}
