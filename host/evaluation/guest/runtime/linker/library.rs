//! Reads a shared library of WebAssembly's [dynamic linking convention].
//!
//! [dynamic linking convention]: https://github.com/WebAssembly/tool-conventions/blob/main/DynamicLinking.md

use std::collections::HashMap;

use anyhow::{Result, bail};
use wasmparser::{
    Data, Dylink0Subsection, Element, Export, FuncType, FunctionBody, Global, Import, KnownCustom, Name, Parser,
    Payload, SymbolFlags, TypeRef,
};

/// The parsed sections of one shared library.
#[derive(Default)]
pub struct SharedLibrary<'a> {
    pub name: &'a str,
    /// The size of the library's data in bytes.
    pub memory_size: u32,
    /// The alignment of that data, as an exponent of two.
    pub memory_alignment: u32,
    pub types: Vec<FuncType>,
    /// Each imported function, with the index of its type.
    pub imported_functions: Vec<(Import<'a>, u32)>,
    pub imported_globals: Vec<Import<'a>>,
    /// Imports that may stay undefined.
    pub weak: Vec<&'a str>,
    pub function_types: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub function_names: HashMap<u32, &'a str>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub elements: Vec<Element<'a>>,
    pub data: Vec<Data<'a>>,
    /// The custom sections that tell wit-component which interfaces the library uses.
    pub worlds: Vec<(&'a str, &'a [u8])>,
}

impl<'a> SharedLibrary<'a> {
    pub fn read(name: &'a str, wasm: &'a [u8]) -> Result<Self> {
        let mut library = Self { name, ..Self::default() };
        for payload in Parser::new(0).parse_all(wasm) {
            library.read_payload(payload?)?;
        }
        Ok(library)
    }

    fn read_payload(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?,
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    match import.ty {
                        TypeRef::Func(ty) => self.imported_functions.push((import, ty)),
                        TypeRef::Global(_) => self.imported_globals.push(import),
                        TypeRef::Memory(_) | TypeRef::Table(_) => {}
                        _ => bail!("its import {} is of a kind that cannot be linked", import.name),
                    }
                }
            }
            Payload::FunctionSection(types) => self.function_types = types.into_iter().collect::<Result<_, _>>()?,
            Payload::GlobalSection(globals) => self.globals = globals.into_iter().collect::<Result<_, _>>()?,
            Payload::ExportSection(exports) => self.exports = exports.into_iter().collect::<Result<_, _>>()?,
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => self.elements = elements.into_iter().collect::<Result<_, _>>()?,
            Payload::DataSection(data) => self.data = data.into_iter().collect::<Result<_, _>>()?,
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::MemorySection(_) | Payload::TableSection(_) | Payload::TagSection(_) => {
                bail!("it has a memory, table or tag of its own")
            }
            Payload::CustomSection(section) if section.name().starts_with("component-type") => {
                self.worlds.push((section.name(), section.data()));
            }
            Payload::CustomSection(section) => self.read_custom_section(section.as_known())?,
            _ => {}
        }
        Ok(())
    }

    fn read_custom_section(&mut self, section: KnownCustom<'a>) -> Result<()> {
        match section {
            KnownCustom::Dylink0(parts) => {
                for part in parts {
                    match part? {
                        Dylink0Subsection::MemInfo(needs) => {
                            (self.memory_size, self.memory_alignment) = (needs.memory_size, needs.memory_alignment)
                        }
                        Dylink0Subsection::ImportInfo(imports) => {
                            let weak = imports.iter().filter(|it| it.flags.contains(SymbolFlags::BINDING_WEAK));
                            self.weak.extend(weak.map(|import| import.field));
                        }
                        _ => {}
                    }
                }
            }
            KnownCustom::Name(parts) => {
                for part in parts {
                    if let Name::Function(names) = part? {
                        self.function_names =
                            names.into_iter().map(|it| it.map(|it| (it.index, it.name))).collect::<Result<_, _>>()?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
