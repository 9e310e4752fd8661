//! Benchmark names such as `gemm_4096_640_2560_bf16_tB`, from the paths of a compiler's dumps.

use std::collections::HashMap;
use std::path::Path;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ShortName {
    pub name: String,
    /// `4096x640x2560`.
    pub shape: String,
    /// `bf16`.
    pub element_type: String,
    /// What follows those: `tB`.
    pub variant: String,
}

impl ShortName {
    /// Files that would share a name are called `folder/file` instead.
    pub fn of_all<'a>(files: impl IntoIterator<Item = &'a Path>) -> HashMap<&'a Path, Self> {
        let mut names: HashMap<&Path, Self> = files
            .into_iter()
            .map(|file| (file, Self::of(file)))
            .collect();
        let mut first_module = HashMap::new();
        let mut is_shared: HashMap<String, bool> = HashMap::new();
        for (file, short) in &names {
            let module = file.with_extension("");
            let first = first_module
                .entry(short.name.clone())
                .or_insert_with(|| module.clone());
            *is_shared.entry(short.name.clone()).or_default() |= *first != module;
        }
        for (file, short) in names.iter_mut().filter(|(_, short)| is_shared[&short.name]) {
            short.name = format!("{}/{}", folder(file).unwrap_or_default(), stem(file));
        }
        names
    }

    fn of(file: &Path) -> Self {
        let stem = stem(file);
        // IREE names all its files alike, so the folder is what tells them apart.
        let is_iree =
            stem.starts_with("module_") || file.extension().is_some_and(|it| it == "rocmasm");
        let says_enough =
            !stem.starts_with("module_") && !Self::parse(stem.clone()).shape.is_empty();
        Self::parse(
            folder(file)
                .filter(|_| is_iree && !says_enough)
                .unwrap_or(stem),
        )
    }

    fn parse(name: String) -> Self {
        let is_number =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let is_shape = |word: &&str| word.split('x').all(is_number);
        let is_type = |word: &&str| {
            let bits = ["bf", "fp", "f", "int", "i", "u"]
                .iter()
                .find_map(|kind| word.strip_prefix(kind));
            bits.is_some_and(|bits| bits.starts_with(|c: char| c.is_ascii_digit()))
        };
        let mut words = name
            .split('_')
            .skip_while(|word| !is_shape(word) && !is_type(word))
            .peekable();
        let shape = std::iter::from_fn(|| words.next_if(is_shape))
            .collect::<Vec<_>>()
            .join("x");
        let (types, rest): (Vec<&str>, Vec<&str>) = words.partition(is_type);
        Self {
            shape,
            element_type: types.join("_"),
            variant: rest.join("_"),
            name,
        }
    }
}

fn stem(file: &Path) -> String {
    file.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn folder(file: &Path) -> Option<String> {
    Some(
        std::path::absolute(file)
            .ok()?
            .parent()?
            .file_name()?
            .to_string_lossy()
            .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_apart() {
        for (file, parts) in [
            (
                "d/gemm_4096_640_2560_bf16_tB/module_x.rocmasm",
                ["gemm_4096_640_2560_bf16_tB", "4096x640x2560", "bf16", "tB"],
            ),
            (
                "d/conv_2d_nchw_1x7x7_i8xi8xi32_stride2.s",
                [
                    "conv_2d_nchw_1x7x7_i8xi8xi32_stride2",
                    "1x7x7",
                    "i8xi8xi32",
                    "stride2",
                ],
            ),
            ("cache/ABC/softmax.amdgcn", ["softmax", "", "", ""]),
        ] {
            let it = ShortName::of(Path::new(file));
            assert_eq!([it.name, it.shape, it.element_type, it.variant], parts);
        }
    }

    #[test]
    fn namesakes_keep_their_folders() {
        let files = [
            "A/matmul.amdgcn",
            "B/matmul.amdgcn",
            "C/sum.amdgcn",
            "C/sum.hsaco",
        ]
        .map(Path::new);
        let names = ShortName::of_all(files);
        assert_eq!(
            files.map(|file| &names[file].name),
            ["A/matmul", "B/matmul", "sum", "sum"]
        );
    }
}
