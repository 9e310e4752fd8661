//! The build script's half of the `bindgen` feature. With ROCm's headers at hand it generates
//! bindings and sets `rocm_headers`, under which `layouts.rs` compares them with ours.

pub fn generate() {
    println!("cargo::rustc-check-cfg=cfg(rocm_headers)");
    #[cfg(feature = "bindgen")]
    from_installed_headers();
}

#[cfg(feature = "bindgen")]
fn from_installed_headers() {
    use std::env;
    use std::path::PathBuf;

    const HEADERS: &str = "
        #include <rocprofiler-sdk/rocprofiler.h>
        #include <rocprofiler-sdk/registration.h>
        #include <rocprofiler-sdk/marker/api_id.h>";

    println!("cargo::rerun-if-env-changed=ROCM_PATH");
    let prefixes = match env::var_os("ROCM_PATH") {
        Some(chosen) => vec![PathBuf::from(chosen)],
        None => vec!["/opt/rocm".into(), "/usr".into()],
    };
    let mut folders = prefixes.iter().map(|prefix| prefix.join("include"));
    let Some(include) = folders.find(|dir| dir.join("rocprofiler-sdk/rocprofiler.h").is_file())
    else {
        println!(
            "cargo::warning=no rocprofiler-sdk headers found, so no layouts are checked; set ROCM_PATH"
        );
        return;
    };
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    bindgen::builder()
        .header_contents("rocpmc.h", HEADERS)
        .clang_arg(format!("-I{}", include.display()))
        .clang_arg("-D__HIP_PLATFORM_AMD__")
        .allowlist_type("rocprofiler_.*")
        .allowlist_var("ROCPROFILER_VERSION_MAJOR")
        .prepend_enum_name(false)
        .generate_comments(false)
        .layout_tests(false)
        .parse_callbacks(Box::new(
            bindgen::CargoCallbacks::new().rerun_on_header_files(false),
        ))
        .generate()
        .expect("libclang can read the rocprofiler-sdk headers")
        .write_to_file(out_dir.join("rocprofiler_sdk.rs"))
        .expect("OUT_DIR is writable");
    println!("cargo::rustc-cfg=rocm_headers");
}
