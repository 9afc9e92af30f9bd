//! Writes the Rust twins of the shared declarations, and the C++ checks that they agree.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::declarations::{Constant, Field, Kernel, Struct};
use crate::sources::Unit;

/// The text behind `gpu_core::include_kernels!`. `images` has each unit's fatbin, if it was built.
pub fn rust(units: &[Unit], images: &[Option<PathBuf>]) -> String {
    let mut items = Vec::new();
    let files = units.iter().flat_map(|unit| &unit.files);
    let distinct: BTreeMap<_, _> = files.map(|file| (&file.path, &file.declarations)).collect();
    for declarations in distinct.values() {
        items.extend(declarations.constants.iter().map(constant));
        items.extend(declarations.structs.iter().map(structure));
    }
    for (unit, image) in units.iter().zip(images) {
        let name = format!("IMAGE_{}", unit.name().to_uppercase());
        let bytes = match image {
            Some(path) => format!("*include_bytes!({:?})", path.display().to_string()),
            None => "[]".to_owned(),
        };
        items.push(format!(
            "static {name}: &::gpu_core::Image = &::gpu_core::Image({bytes});"
        ));
        let kernels = unit
            .files
            .iter()
            .flat_map(|file| &file.declarations.kernels);
        items.extend(kernels.map(|declared| kernel(declared, &name)));
    }
    items.join("\n")
}

/// The unit, followed by assertions that each shared struct is laid out as its Rust twin is: the
/// fields that were read, in order, under C's rules.
pub fn checked_source(unit: &Unit) -> String {
    let mut lines = vec![format!("#include \"{}\"", unit.path.display())];
    lines.push("#include <cstddef>".to_owned());
    let declarations = || unit.files.iter().map(|file| &file.declarations);
    let namespaces = declarations().flat_map(|found| &found.namespaces);
    lines.extend(namespaces.map(|name| format!("namespace {name} {{}} using namespace {name};")));
    for Struct {
        name,
        alignment,
        fields,
        ..
    } in declarations().flat_map(|found| &found.structs)
    {
        let alignment = alignment
            .as_ref()
            .map_or(String::new(), |n| format!("alignas({n})"));
        let members: String = fields.iter().map(cpp_member).collect();
        lines.push(format!("struct {alignment} Rust{name} {{ {members} }};"));
        lines.push(format!(
            "static_assert(sizeof({name}) == sizeof(Rust{name}));"
        ));
        lines.extend(fields.iter().map(|Field { name: field, .. }| {
            format!("static_assert(offsetof({name}, {field}) == offsetof(Rust{name}, {field}));")
        }));
    }
    lines.join("\n")
}

fn cpp_member(field: &Field) -> String {
    let star = if field.is_pointer { "*" } else { "" };
    let bounds: String = field
        .bounds
        .iter()
        .map(|bound| format!("[{bound}]"))
        .collect();
    format!("{}{star} {}{bounds}; ", field.base_type, field.name)
}

fn constant(Constant { field, value }: &Constant) -> String {
    let (name, rust_type) = (&field.name, rust_type(field));
    let value = rust_expression(value, &rust_type);
    let lints = "#[allow(dead_code, unused_parens, clippy::all)]";
    format!(
        "{}{lints} pub const {name}: {rust_type} = {value};",
        doc(&field.doc, name)
    )
}

/// Drops C++'s literal suffixes, and casts other constants as C++ would.
fn rust_expression(cpp: &str, rust_type: &str) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || "_.'".contains(c);
    let convert = |piece: &str| {
        let word = piece.trim_end_matches(|c| !is_in_word(c));
        let operator = piece[word.len()..].replace('~', "!");
        let word = match word.chars().next() {
            None => String::new(),
            Some('0'..='9') => {
                let number = word
                    .trim_end_matches(['u', 'U', 'l', 'L'])
                    .replace('\'', "_");
                let is_float = rust_type.starts_with('f');
                number.trim_end_matches(|c| is_float && c == 'f').to_owned()
            }
            Some(_) => format!("({word} as {rust_type})"),
        };
        word + &operator
    };
    cpp.split_inclusive(|c| !is_in_word(c))
        .map(convert)
        .collect()
}

fn structure(declared: &Struct) -> String {
    let Struct { name, fields, .. } = declared;
    let doc = doc(&declared.doc, name);
    let alignment = declared
        .alignment
        .as_ref()
        .map_or(String::new(), |n| format!(", align({n})"));
    let mut text = format!(
        "{doc}#[repr(C{alignment})] #[allow(dead_code)]\n\
         #[derive(Clone, Copy, Debug, PartialEq, ::cust_core::DeviceCopy, ::bytemuck::Pod, ::bytemuck::Zeroable)]\n\
         pub struct {name} {{\n{}}}",
        rust_fields(fields, rust_type)
    );
    if declared.is_soa {
        let stem = name.trim_end_matches("View");
        let columns = rust_fields(fields, Field::rust_base_type);
        text += &format!(
            "\n::gpu_core::soa! {{ {doc}#[allow(dead_code)] pub struct {stem}Columns for {name} {{\n{columns}}} }}"
        );
    }
    text
}

fn kernel(Kernel { name, arguments }: &Kernel, image: &str) -> String {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.len().min(1));
        first.to_uppercase() + rest
    };
    let type_name: String = name.split('_').map(capitalised).collect();
    let pushes: String = arguments
        .iter()
        .map(|field| format!("list.push(&self.r#{}); ", field.name))
        .collect();
    format!(
        "/// The arguments of `{name}`.\n\
         pub struct {type_name} {{\n{}}}\n\
         impl ::gpu_core::Kernel for {type_name} {{\n\
         const NAME: &'static ::core::ffi::CStr = c\"{name}\";\n\
         fn image() -> &'static ::gpu_core::Image {{ {image} }}\n\
         fn arguments(&self, list: &mut ::gpu_core::Arguments) {{ {pushes}}}\n}}",
        rust_fields(arguments, rust_type)
    )
}

fn rust_fields(fields: &[Field], type_of: fn(&Field) -> String) -> String {
    let line = |field: &Field| {
        format!(
            "{}pub r#{}: {},\n",
            doc(&field.doc, &field.name),
            field.name,
            type_of(field)
        )
    };
    fields.iter().map(line).collect()
}

fn rust_type(field: &Field) -> String {
    let mut text = field.rust_base_type();
    if field.is_pointer {
        text = format!("::gpu_core::DevicePtr<{text}>");
    }
    let nest = |inner, bound: &String| format!("[{inner}; {}]", rust_expression(bound, "usize"));
    field.bounds.iter().rev().fold(text, nest)
}

fn doc(text: &str, name: &str) -> String {
    let text = if text.is_empty() {
        format!("`{name}` of the kernels.")
    } else {
        text.to_owned()
    };
    format!("#[doc = {text:?}] ")
}

#[cfg(test)]
mod tests {
    use super::rust_expression;

    #[test]
    fn constants_keep_their_value() {
        assert_eq!(rust_expression("0xffu", "u32"), "0xff");
        assert_eq!(rust_expression("1.5e-3f", "f32"), "1.5e-3");
        assert_eq!(rust_expression("~0ull", "u64"), "!0");
        assert_eq!(
            rust_expression("BLOCK * 1'000", "u64"),
            "(BLOCK as u64) * 1_000"
        );
    }
}
