//! The matrix file, and the forms of the output.

use super::{Project, SIM, WAVES, statuses};
use crate::support::{Runnable, in_repository, program, python_with};

#[test]
fn mistakes_are_shown_where_they_are() {
    let known = |entry: &str| format!("{SIM}\nknown = [{{ {entry} }}]");
    for (row, line, message) in [
        ("comand = ['x']", 6, "unknown field `comand`"),
        ("command = './app 3'", 6, "No shell is used"),
        ("command = []", 6, "No shell is used"),
        ("status = 0", 5, "needs a `command`, `code` or both"),
        (&format!("{SIM}\ntime_limit = 0"), 7, "seconds above 0"),
        (&format!("{SIM}\nkernel = '('"), 7, "regular expression"),
        (&format!("{SIM}\ninputs = ['absent']"), 7, "no such file"),
        (&known("metric = 'launch.wavs', value = 1"), 7, "wavs"),
        (&known("value = 1"), 7, "either `metric` or `inventory`"),
        (&known("metric = 'ops.f32', value = nan"), 7, "finite"),
        (
            &known("metric = 'ops.f32', value = 1, profiles = ['x']"),
            7,
            "no profile of this name",
        ),
        (
            &known("metric = 'ops.f32', value = 1, arch = ['gfx924']"),
            7,
            "`gfx924` is none of the architectures",
        ),
        ("code = 'a'", 5, "no profile applies"),
        ("code = ''", 6, "the path is empty"),
        ("launch = { args = ['buf,bux'] }", 6, "`bux` is no argument"),
        ("launch = { args = [1] }", 6, "as a string"),
        (
            &format!("{SIM}\ncode = 'a'\nfault = {{ drop_barrier = 1 }}"),
            5,
            "no profile looks for its `fault`",
        ),
        (
            &(known("inventory = 'mfma', value = 1") + "\ncode = 'a'"),
            7,
            "no profile checks this value",
        ),
        ("code = 'a'\n[[workload]]\nname = 'w'", 8, "used twice"),
    ] {
        let project = Project::new(WAVES, &[("w", row)]);
        let run = project.run(&[]).exits(2).says(message);
        run.says(&format!("m.toml:{line}:")).says("^");
        assert!(!project.path("m.evidence").exists());
    }
    let inventory = "[[profile]]\nname = 'code'\nkind = 'inventory'\n";
    let mistyped = "code = 'a'\nknown = [{ inventory = 'mfma', value = 1, arch = ['gfx924'] }]";
    let run = Project::new(inventory, &[("w", mistyped)]).run(&[]);
    run.exits(2)
        .says("`gfx924` begins the name of no processor");
    let project = Project::new(WAVES, &[("w", SIM)]);
    let run = project.run(&["--workload", "v"]).exits(2);
    run.says("there is no workload `v`. There are w");
}

#[test]
fn a_file_from_windows_is_the_same_matrix() {
    let project = Project::new(WAVES, &[("größe", &format!("{SIM}\nstatus = 0"))]);
    let first = project.cells(&[], 0);
    let saved = format!("\u{feff}{}", project.read("m.toml").replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [saved.into_bytes(), utf16] {
        project.write("m.toml", bytes);
        assert_eq!(project.cells(&["--show"], 0), first);
    }
}

#[test]
fn names_stay_text_in_every_form() {
    let name = "=../<b>|*a*&\"\u{1b}[2J";
    let profiles = (0..7).map(|n| format!("[[profile]]\nname = '{}{n}'\n", "long ".repeat(30)));
    let project = Project::new("", &[]);
    let row = format!(
        "[[workload]]\nname = {}\ncommand = ['false']\n",
        serde_json::json!(name)
    );
    project.write("m.toml", profiles.fold(row, |all, next| all + &next));
    let text = project.run(&[]).exits(1).stdout;
    assert!(text.contains(r"\u{1b}[2J") && !text.contains('\u{1b}'));
    let lines = text.lines().filter(|line| !line.starts_with("Evidence:"));
    assert!(lines.map(|line| line.chars().count()).max() <= Some(100));
    let cells = project.cells(&["--show"], 1);
    assert_eq!(statuses(&cells), ["failed"; 7]);
    assert_eq!(cells[0]["workload"], name);
    let form = |form| project.run(&["--show", "--format", form]).exits(1);
    assert_eq!(form("csv").csv()[6]["workload"], format!("'{name}"));
    form("markdown").prints(r#"| =../&lt;b&gt;\|\*a\*&amp;"\\u{1b}\[2J | failed | failed |"#);
    let junit = form("junit").prints(r#"tests="7" failures="7" errors="0" skipped="0""#);
    let Some(python) = python_with("xml") else {
        return;
    };
    project.write("junit.xml", junit.stdout);
    let script = "import sys, xml.etree.ElementTree as t\n\
                  print(t.parse(sys.argv[1]).find('.//testcase[failure]').get('classname'))";
    let mut parse = program(python);
    let run = parse
        .args(["-c", script])
        .arg(project.path("junit.xml"))
        .run();
    assert_eq!(run.succeeds().stdout, "=../<b>|*a*&\"\\u{1b}[2J\n");
}

#[test]
fn the_matrix_in_the_docs_is_valid() {
    let page = std::fs::read_to_string(in_repository("docs/matrix.md")).unwrap();
    let example = page.split("```toml\n").nth(1).unwrap();
    let project = Project::new(example.split("```").next().unwrap(), &[]);
    assert_eq!(statuses(&project.cells(&["--show"], 3)), ["not run"; 5]);
}
