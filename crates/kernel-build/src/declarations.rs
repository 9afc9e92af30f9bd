//! Reads what a CUDA source shares with Rust: kernels, marked structs and marked constants.

use anyhow::{Context, Result, bail, ensure};
use regex_lite::{Captures, Regex};

#[derive(Default)]
pub struct Declarations {
    pub namespaces: Vec<String>,
    pub constants: Vec<Constant>,
    pub structs: Vec<Struct>,
    pub kernels: Vec<Kernel>,
}

pub struct Constant {
    pub field: Field,
    pub value: String,
}

pub struct Struct {
    pub name: String,
    pub doc: String,
    pub alignment: Option<String>,
    pub is_soa: bool,
    pub fields: Vec<Field>,
}

pub struct Kernel {
    pub name: String,
    pub arguments: Vec<Field>,
}

/// A named value: a struct's member, a kernel's argument or a constant.
pub struct Field {
    pub name: String,
    pub doc: String,
    /// The C++ type without qualifiers, star or array bounds.
    pub base_type: String,
    pub is_pointer: bool,
    /// Array bounds, outermost first.
    pub bounds: Vec<String>,
}

const DOC: &str = r"(?m)((?:^[ \t]*//.*\n)*)^[ \t]*";

impl Declarations {
    pub fn parse(source: &str) -> Result<Self> {
        let mut found = Self::default();
        for name in Regex::new(r"(?m)^namespace ([\w:]+) \{")?.captures_iter(source) {
            found.namespaces.push(name[1].to_owned());
        }
        let constant = format!(r"{DOC}HEP_SHARED\s+constexpr\s+([^=;]+)=([^;]+);[ \t]*(//.*)?");
        for parts in Regex::new(&constant)?.captures_iter(source) {
            let field = Field::parse(&parts[2], doc_text(&parts, &[1, 4]))?;
            found.constants.push(Constant {
                field,
                value: parts[3].trim().to_owned(),
            });
        }
        let structure = format!(
            r"{DOC}HEP_(SHARED|SOA)\s+struct\s+(?:alignas\((\d+)\)\s+)?(\w+)\s*\{{((?s).*?)\}};"
        );
        for parts in Regex::new(&structure)?.captures_iter(source) {
            let name = parts[4].to_owned();
            found.structs.push(Struct {
                doc: doc_text(&parts, &[1]),
                is_soa: &parts[2] == "SOA",
                alignment: parts.get(3).map(|bytes| bytes.as_str().to_owned()),
                fields: members(&parts[5]).with_context(|| format!("in struct {name}"))?,
                name,
            });
        }
        let n_marks = Regex::new(r"(?m)^[ \t]*HEP_(SHARED|SOA)\b")?
            .find_iter(source)
            .count();
        ensure!(
            n_marks == found.constants.len() + found.structs.len(),
            "HEP_SHARED and HEP_SOA may only mark a plain struct or a constexpr number"
        );
        found.kernels = kernels(source)?;
        Ok(found)
    }
}

fn kernels(source: &str) -> Result<Vec<Kernel>> {
    let code = Regex::new(r"//.*|/\*(?s).*?\*/")?.replace_all(source, "");
    let kernel = Regex::new(
        r#"extern\s+"C"\s+__global__\s+void\s+(?:__launch_bounds__\((?:[^()]|\([^()]*\))*\)\s+)?(\w+)\(([^()]*)\)"#,
    )?;
    let parse = |parts: Captures| {
        let arguments = parts[2]
            .split(',')
            .map(|text| Field::parse(text, String::new()));
        let arguments = arguments.collect::<Result<_>>();
        let name = parts[1].to_owned();
        Ok(Kernel {
            arguments: arguments.with_context(|| format!("in kernel {name}"))?,
            name,
        })
    };
    let kernels = kernel
        .captures_iter(&code)
        .map(parse)
        .collect::<Result<Vec<_>>>()?;
    ensure!(
        kernels.len() == code.matches("__global__").count(),
        "declare each kernel as `extern \"C\" __global__ void [__launch_bounds__(…)] name(…)`"
    );
    Ok(kernels)
}

fn members(body: &str) -> Result<Vec<Field>> {
    let member = Regex::new(r"((?:\s*//.*\n)*)\s*([^;/]+);[ \t]*(//.*)?")?;
    let parse = |parts: Captures| Field::parse(&parts[2], doc_text(&parts, &[1, 3]));
    member.captures_iter(body).map(parse).collect()
}

fn doc_text(parts: &Captures, groups: &[usize]) -> String {
    let comments = groups.iter().filter_map(|&group| parts.get(group));
    let lines = comments.flat_map(|comment| comment.as_str().lines());
    let words = lines.flat_map(|line| line.trim().trim_start_matches('/').split_whitespace());
    words.collect::<Vec<_>>().join(" ")
}

impl Field {
    fn parse(declaration: &str, doc: String) -> Result<Self> {
        let mut parts = declaration.split('[');
        let head = parts.next().unwrap_or_default().replace('*', " * ");
        let bounds = parts
            .map(|bound| bound.trim().trim_end_matches(']').to_owned())
            .collect();
        let is_qualifier =
            |word: &&str| ["const", "volatile", "__restrict__", "__grid_constant__"].contains(word);
        let words: Vec<&str> = head
            .split_whitespace()
            .filter(|word| !is_qualifier(word))
            .collect();
        let (base_type, is_pointer, name) = match words[..] {
            [base_type, name] => (base_type, false, name),
            [base_type, "*", name] => (base_type, true, name),
            _ => bail!(
                "`{}` is not `type name` or `type* name`",
                declaration.trim()
            ),
        };
        ensure!(
            rust_type_name(base_type, is_pointer).is_some(),
            "`{}` has no Rust twin: use a fixed-width integer, float, double or a shared struct",
            declaration.trim()
        );
        Ok(Self {
            name: name.to_owned(),
            doc,
            base_type: base_type.to_owned(),
            is_pointer,
            bounds,
        })
    }

    /// The Rust type of the value, or of what it points to.
    pub fn rust_base_type(&self) -> String {
        rust_type_name(&self.base_type, self.is_pointer).unwrap_or_default()
    }
}

fn rust_type_name(cpp: &str, behind_pointer: bool) -> Option<String> {
    let cpp = cpp.rsplit("::").next()?;
    let scalar = |name| {
        Some(match name {
            "uint8_t" | "uchar" => "u8",
            "int8_t" => "i8",
            "uint16_t" | "ushort" => "u16",
            "int16_t" | "short" => "i16",
            "uint32_t" | "uint" => "u32",
            "int32_t" | "int" => "i32",
            "uint64_t" => "u64",
            "int64_t" => "i64",
            "float" => "f32",
            "double" => "f64",
            _ => return None,
        })
    };
    if cpp.starts_with(char::is_uppercase) {
        return Some(cpp.to_owned());
    }
    // CUDA's vector types are aligned more strictly than arrays, so only pointers to them map.
    match cpp.strip_suffix(['2', '4']).filter(|_| behind_pointer) {
        Some(element) => Some(format!("[{}; {}]", scalar(element)?, &cpp[element.len()..])),
        None => scalar(cpp).map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_structs_constants_and_kernels() {
        let found = Declarations::parse(
            "// Threads.\nHEP_SHARED constexpr uint32_t BLOCK = 256u;\n\
             HEP_SOA struct alignas(16) Hits {\n    // In cm;\n    const float4* __restrict__ x;\n    \
             uint32_t counts[2][BLOCK];  // Per layer.\n};\n\
             extern \"C\" __global__ void __launch_bounds__(BLOCK, (1 + 1))\n    \
             fit(Hits hits,  // all, really\n uint64_t* sums) {}\n",
        )
        .unwrap();
        assert_eq!(found.constants[0].field.doc, "Threads.");
        assert_eq!(found.constants[0].value, "256u");
        let hits = &found.structs[0];
        assert_eq!((hits.is_soa, hits.alignment.as_deref()), (true, Some("16")));
        assert_eq!(hits.fields[0].rust_base_type(), "[f32; 4]");
        assert_eq!(hits.fields[0].doc, "In cm;");
        assert_eq!(hits.fields[1].bounds, ["2", "BLOCK"]);
        assert_eq!(hits.fields[1].doc, "Per layer.");
        let arguments = found.kernels[0].arguments.iter();
        let arguments: Vec<_> = arguments.map(|a| (a.name.as_str(), a.is_pointer)).collect();
        assert_eq!(arguments, [("hits", false), ("sums", true)]);
    }

    #[test]
    fn refuses_what_has_no_certain_layout() {
        for (source, cause) in [
            (
                "HEP_SHARED struct A {\n bool on;\n};",
                "`bool on` has no Rust twin",
            ),
            (
                "HEP_SHARED struct A {\n float4 v;\n};",
                "`float4 v` has no Rust twin",
            ),
            (
                "HEP_SHARED struct A {\n float x, y;\n};",
                "`float x, y` is not",
            ),
            ("HEP_SHARED enum A { B };", "may only mark"),
            ("__global__ void mangled(float* x) {}", "extern \"C\""),
        ] {
            let message = format!("{:#}", Declarations::parse(source).err().unwrap());
            assert!(message.contains(cause), "{message}");
        }
    }
}
