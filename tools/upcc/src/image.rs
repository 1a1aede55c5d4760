//! What a linked program says about itself.

use elf::ElfBytes;
use elf::abi::{STB_GLOBAL, STT_FUNC};
use elf::endian::AnyEndian;
use upc_widths::Stamp;

/// One for each UPC file in the program.
pub fn stamps(image: &[u8]) -> Vec<Stamp> {
    memchr::memmem::find_iter(image, Stamp::MARKER).filter_map(|at| Stamp::read(&image[at..])).collect()
}

/// What the program asks the dynamic loader to store in its data.
#[derive(Default)]
pub struct Imports {
    /// The functions of shared libraries whose addresses it takes.
    pub functions: Vec<String>,
    /// Whether it has code from release 1.0, which reads the library's table in place of its own.
    pub has_released_table: bool,
}

pub fn imports(image: &[u8]) -> Option<Imports> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(image).ok()?;
    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let mut imports = Imports::default();
    for relocation in file.section_data_as_relas(&file.section_header_by_name(".rela.dyn").ok()??).ok()? {
        let symbol = symbols.get(relocation.r_sym as usize).ok()?;
        let name = names.get(symbol.st_name as usize).ok()?;
        imports.has_released_table |= name == "gasneti_upc_state";
        let is_import = symbol.is_undefined() && symbol.st_value == 0 && symbol.st_bind() == STB_GLOBAL;
        // Every program takes these addresses, for the C and C++ runtimes alone.
        let is_runtimes = ["__libc_start_main", "__gxx_personality_v0"].contains(&name);
        if is_import && symbol.st_symtype() == STT_FUNC && !is_runtimes {
            imports.functions.push(name.to_owned());
        }
    }
    imports.functions.sort_unstable();
    imports.functions.dedup();
    Some(imports)
}
