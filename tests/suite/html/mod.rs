//! The HTML report, in a real browser.

use std::fs;
use std::path::Path;

use crate::suite::analyze::{analyze, simulate};
use crate::support::{Runnable, installed, program, rocpmc, scratch};

const HOSTILE: &str = "</td></script><img src=x onerror=\"document.title='pwned'\">&amp;";

/// Loads the page with a script of ours at its end, and gives what that script returns.
fn probe(page: &Path, script: &str) -> Option<serde_json::Value> {
    let chromium = installed(&["chromium", "chromium-browser", "google-chrome"])?;
    let scratch = scratch();
    let probed = scratch.path().join("probed.html");
    let report = format!(
        "<script>document.body.textContent = 'RESULT' + encodeURIComponent(JSON.stringify((() => {{ {script} }})())) + 'END';</script>"
    );
    fs::write(&probed, fs::read_to_string(page).unwrap() + &report).unwrap();
    let mut command = program(chromium);
    command.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    command.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--dump-dom",
        "--enable-logging=stderr",
    ]);
    // Chromium refuses to start as root with its sandbox.
    command.args((rustix::process::geteuid().as_raw() == 0).then_some("--no-sandbox"));
    command.arg(format!(
        "--user-data-dir={}",
        scratch.path().join("profile").display()
    ));
    let run = command
        .arg(format!("file://{}", probed.display()))
        .run()
        .succeeds();
    assert!(!run.stderr.contains(":CONSOLE"), "{}", run.stderr);
    let dom = run.stdout;
    let encoded = dom
        .split_once("<body>RESULT")
        .and_then(|(_, rest)| rest.split_once("END"))
        .expect("the script ran")
        .0;
    let mut pieces = encoded.split('%');
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    Some(serde_json::from_slice(&bytes).unwrap())
}

fn write_report(workload: &Path) -> std::path::PathBuf {
    let page = workload.with_extension("html");
    analyze(workload, &["-o", page.to_str().unwrap()]).succeeds();
    page
}

#[test]
fn the_page_has_every_part_and_its_controls_work() {
    let scratch = scratch();
    let workload = simulate(
        scratch.path(),
        "w",
        &[],
        &[
            "--kernels",
            "stream_copy,gemm_mfma,transpose",
            "--name",
            HOSTILE,
        ],
    );
    let page = write_report(&workload);
    let source = fs::read_to_string(&page).unwrap();
    assert!(
        !source.contains("<img") && !source.contains("http://") && !source.contains("https://")
    );

    let script = r#"
        const visible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
        const paper = () => getComputedStyle(document.body).backgroundColor;
        const result = { title: document.title, images: document.images.length, text: document.body.innerText };
        result.names = [...document.querySelectorAll("section .name")].map((name) => name.textContent);
        result.parts = ["svg.roofline", "svg.memory", "svg.spread", ".heat", ".card h4"].map((part) => visible(part).length > 0);
        result.channels = visible(".heat")[0].children.length;
        const link = [...document.links].find((link) => link.textContent.startsWith("transpose"));
        link.click();
        result.picked = [visible("section .name").map((name) => name.textContent.slice(0, 9)), document.activeElement.tagName];
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "/", bubbles: true }));
        document.activeElement.value = "12.2.3";
        document.activeElement.dispatchEvent(new Event("input"));
        result.found = visible("section tbody tr").map((row) => [row.cells[0].textContent, row.querySelector("small").textContent]);
        const before = paper();
        document.querySelector("button").click();
        result.themes = [before, paper()];
        return result;
    "#;
    let Some(result) = probe(&page, script) else {
        return;
    };
    assert_eq!(
        (&result["images"], &result["channels"]),
        (&0.into(), &128.into())
    );
    assert!(result["title"].as_str().unwrap().starts_with("rocpmc: "));
    let text = result["text"].as_str().unwrap();
    assert!(
        text.contains("SIMULATED") && text.contains("LDS bank conflicts"),
        "{text}"
    );
    assert_eq!(result["names"][1], HOSTILE);
    assert_eq!(
        result["parts"],
        serde_json::json!([true, true, true, true, true])
    );
    assert_eq!(
        result["picked"],
        serde_json::json!([["transpose"], "SECTION"])
    );
    let found = result["found"].as_array().unwrap();
    assert!(
        found.len() == 1
            && found[0][1]
                .as_str()
                .unwrap()
                .contains("lds.conflicts_per_access"),
        "{found:?}"
    );
    assert_ne!(result["themes"][0], result["themes"][1]);
}

#[test]
fn links_and_searches_lead_to_the_right_kernel() {
    let scratch = scratch();
    let kernels = ["--kernels", "stream_copy,strided_read,transpose"];
    let page = write_report(&simulate(scratch.path(), "w", &[], &kernels));
    let script = r##"
        const visible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
        const state = () => [location.hash, visible("section .name")[0].textContent.split("(")[0]];
        const set = (id, value, event) => { const control = document.getElementById(id); control.value = value; control.dispatchEvent(new Event(event)); };
        const result = {};
        set("picker", document.getElementById("picker").options[2].value, "change");
        result.picked = state();
        document.querySelectorAll("main > .cards .card")[1].querySelector("a[href*='/']").click();
        result.followed = [state()[1], visible("section tbody tr")[0].cells[0].textContent === location.hash.split("/")[1]];
        set("search", "[12.2.3]", "input");
        result.by_id = visible("section tbody tr").length;
        set("search", "stream_copy", "input");
        result.by_name = state()[1];
        set("search", "limiter", "input");
        result.word = document.getElementById("found").textContent;
        result.advice = document.querySelector(".advice code").textContent;
        document.querySelector("button").click();
        result.theme = localStorage.getItem("rocpmc-theme") === document.documentElement.dataset.theme;
        return result;
    "##;
    let Some(mut result) = probe(&page, script) else {
        return;
    };
    assert!(
        result["word"]
            .take()
            .as_str()
            .unwrap()
            .contains("sets a kernel's pace")
    );
    let expected = serde_json::json!({
        "picked": ["#section-2", "stream_copy"],
        "followed": ["strided_read", true],
        "by_id": 1,
        "by_name": "stream_copy",
        "word": null,
        "advice": "rocpmc check",
        "theme": true,
    });
    assert_eq!(result, expected);
}

#[test]
fn a_comparison_is_a_page_too() {
    let scratch = scratch();
    let sim = ["--kernels", "stream_copy,transpose", "--name", HOSTILE];
    let before = simulate(scratch.path(), "before", &["-b", "12"], &sim);
    let after = simulate(
        scratch.path(),
        "after",
        &["-b", "12"],
        &[&sim[..], &["--fixed"]].concat(),
    );
    let page = scratch.path().join("diff.html");
    rocpmc(["diff", "--format", "html", "-o"])
        .args([&page, &before, &after])
        .run()
        .succeeds();
    let Some(result) = probe(
        &page,
        "return [document.images.length, document.body.innerText,
            document.querySelectorAll('section .name')[1].textContent];",
    ) else {
        return;
    };
    let text = result[1].as_str().unwrap();
    assert!(
        result[0] == 0 && result[2] == HOSTILE && text.contains("What explains the change in time"),
        "{text}"
    );
}

#[test]
fn many_kernels_stay_under_five_megabytes() {
    let scratch = scratch();
    let workload = simulate(
        scratch.path(),
        "w",
        &[],
        &[
            "--kernels",
            "transpose",
            "--copies",
            "80",
            "--dispatches",
            "960",
        ],
    );
    let source = fs::read_to_string(write_report(&workload)).unwrap();
    assert!(
        source.len() < 5_000_000 && source.contains("of 80 are here"),
        "{}",
        source.len()
    );
}
