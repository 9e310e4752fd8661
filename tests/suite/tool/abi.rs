//! What the library shows to the linker, and its layouts against the C compiler's.

use std::collections::BTreeMap;
use std::fs;

use crate::sys::layouts::{CONSTANTS, LAYOUTS};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

use super::recorded::LIBRARY;
use crate::support::{self, CsvRow};

/// The rows of each supported SDK version.
fn by_version(file: &str) -> Option<BTreeMap<String, Vec<CsvRow>>> {
    let text = fs::read_to_string(support::shared(file)?).unwrap();
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    for row in support::csv_rows(&text) {
        let version = row["sdk_version"].clone();
        versions.entry(version).or_default().push(row);
    }
    versions.retain(|version, _| !version.starts_with("0.4"));
    assert_eq!(versions.len(), 5);
    Some(versions)
}

#[test]
fn layouts_are_those_of_every_supported_sdk() {
    let Some(versions) = by_version("sdk/abi-layout.csv") else {
        return;
    };
    for (version, rows) in versions {
        let major = Some(version[..1].parse().unwrap());
        for layout in LAYOUTS.iter().filter(|l| l.major.or(major) == major) {
            let rows = Vec::from_iter(rows.iter().filter(|row| row["struct"] == layout.c_name));
            if rows.is_empty() && version.contains("partial") {
                continue;
            }
            let number = |field: &str, column: &str| -> usize {
                let row = rows.iter().find(|row| row["field"] == field);
                let row = row.unwrap_or_else(|| panic!("{version}: {}.{field}", layout.c_name));
                row[column].parse().unwrap()
            };
            let size = number("(sizeof)", "size");
            let fits = layout.size == size || (layout.is_prefix && layout.size < size);
            assert!(fits, "{version}: {} has {size} bytes", layout.c_name);
            for (field, offset) in layout.offsets {
                let expected = number(field.trim_end_matches('_'), "offset");
                assert_eq!(*offset, expected, "{version}: {}.{field}", layout.c_name);
            }
        }
    }
}

#[test]
fn constants_are_those_of_every_supported_sdk() {
    let Some(versions) = by_version("sdk/enum-values.csv") else {
        return;
    };
    for (version, rows) in versions {
        for (name, value) in CONSTANTS {
            match rows.iter().find(|row| row["name"] == *name) {
                Some(row) => assert_eq!(row["value"], value.to_string(), "{version}: {name}"),
                None => assert!(version.contains("partial"), "{version} lacks {name}"),
            }
        }
    }
}

#[test]
fn the_library_exports_only_its_entry_points_and_needs_nothing_of_amds() {
    let bytes = fs::read(LIBRARY).unwrap();
    let library = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    let symbols = library.dynamic_symbols();
    let (exported, imported): (Vec<_>, Vec<_>) = symbols.partition(|s| !s.is_undefined());
    let mut exported = Vec::from_iter(exported.iter().map(|symbol| symbol.name().unwrap()));
    exported.sort_unstable();
    assert_eq!(
        exported,
        [
            "OnLoad",
            "OnUnload",
            "rocpmc_enter",
            "rocpmc_hooks",
            "rocpmc_leave",
            "rocpmc_watch_torch",
            "rocprofiler_configure"
        ]
    );
    for name in imported.iter().map(|symbol| symbol.name().unwrap()) {
        let is_amds = ["roc", "hsa_", "hip"].iter().any(|p| name.starts_with(p));
        assert!(!is_amds, "{name}");
    }
}
