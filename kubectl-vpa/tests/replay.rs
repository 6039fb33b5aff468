//! `kubectl vpa replay`, as a user runs it.

use serde_json::Value;
use std::{fmt::Write, fs, process::Command};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    /// Holds `web.csv`: three days at half a core and 1 GB, with a burst on the last.
    fn new() -> Self {
        let mut text = "timestamp,cpu_cores,memory_bytes\n".to_owned();
        for step in 0..3 * 288 {
            let cores = if (700..712).contains(&step) { 2.0 } else { 0.5 };
            writeln!(text, "{},{cores},1000000000", 1_772_719_200 + step * 300).expect("a string has room");
        }
        Self(TempDir::new().expect("a temporary folder")).with("web.csv", &text)
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.0.path().join(name), text).expect("a writable folder");
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).expect("the file was written")
    }

    /// The exit code, standard output and standard error.
    fn replay(&self, arguments: &str) -> (Option<i32>, String, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-vpa"));
        let output = command.current_dir(&self.0).arg("replay").args(arguments.split(' ')).output();
        let output = output.expect("the plugin starts");
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        (output.status.code(), text(output.stdout), text(output.stderr))
    }
}

#[test]
fn both_estimators_are_scored_side_by_side() {
    // Of 162 core-samples, classic misses 12 by 1.413 cores; adaptive misses only the first.
    let table = "\
ESTIMATOR   CPU WASTE   CPU SHORTFALL   MEMORY WASTE   MEMORY SHORT DAYS   RESIZES/DAY   DISRUPTIONS/DAY
classic     0.148       0.1047          0.169          0.000               0.00          0.00
adaptive    0.184       0.0089          0.091          0.000               2.00          0.00
";
    assert_eq!(Folder::new().replay("web.csv"), (Some(0), table.into(), String::new()));
}

#[test]
fn json_has_the_totals_and_on_request_each_file() {
    let folder = Folder::new().with("short.csv", "timestamp,cpu_cores,memory_bytes\n0,1,1\n");
    let (_, json, warning) = folder.replay("web.csv short.csv --estimator adaptive --per-file -o json");
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(report["estimators"][0]["scored_days"], 1.0);
    assert_eq!(report["estimators"][0]["cpu_waste"], report["files"][0]["cpu_waste"]);
    assert_eq!(
        (&report["files"][1]["file"], &report["files"][1]["cpu_waste"]),
        (&"short.csv".into(), &Value::Null)
    );
    assert_eq!(
        warning,
        "warning: 1 of 2 files end within the first 2d, which is not scored. See --warm-up.\n"
    );
}

#[test]
fn requests_are_written_row_for_row_and_obey_the_tuning_flags() {
    let newest_first = "Memory_Bytes;Timestamp;CPU_Cores\r\n;2026-03-05T14:02:00Z;\r\n\r\n9000;1772719260000;0,1\r\n9000;1772719200;0,1\r\n";
    let folder = Folder::new().with("db.csv", newest_first);
    let minimums = "--pod-recommendation-min-cpu-millicores 300 --pod-recommendation-min-memory-mb=64";
    assert_eq!(
        folder.replay(&format!("db.csv --estimator classic --requests-out out {minimums}")).0,
        Some(0)
    );
    assert_eq!(
        folder.read("out/db.csv"),
        "timestamp,cpu_cores,memory_bytes\n1772719320,0.3,67108864\n1772719260,0.3,67108864\n1772719200,0,0\n"
    );
    folder.replay("web.csv --requests-out out");
    assert_ne!(folder.read("out/classic/web.csv"), folder.read("out/adaptive/web.csv"));
}

#[test]
fn a_mistake_is_named_and_no_input_is_overwritten() {
    let folder = Folder::new().with("bad.csv", "timestamp,cpu_cores,memory_bytes\n60,1,1\n120,1,2Gi\n");
    let before = folder.read("web.csv");
    for (arguments, code, cause) in [
        ("web.csv bad.csv", 1, r#"bad.csv:3: memory_bytes "2Gi" is not a plain number"#),
        ("gone.csv", 1, "cannot read gone.csv: No such file"),
        ("web.csv --estimator classic --requests-out .", 1, "would overwrite the input ./web.csv"),
        ("web.csv ./web.csv --requests-out out", 1, "have the same name"),
        ("web.csv --annotation vpa-rs/margin=1", 1, "annotation vpa-rs/margin: no such setting"),
        ("web.csv --estimator clever", 2, "possible values: classic, adaptive"),
        ("web.csv --min-replicas 3", 2, "cannot be used with '--min-replicas"),
    ] {
        let (exit, scores, message) = folder.replay(arguments);
        assert_eq!((exit, scores.as_str()), (Some(code), ""), "{arguments}");
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(folder.read("web.csv"), before);
}

#[test]
fn the_page_plots_each_estimator_and_keeps_file_names_as_text() {
    let folder = Folder::new();
    let (trace, name) = (folder.read("web.csv"), "<img>.csv");
    let folder = folder.with(name, &trace);
    assert_eq!(folder.replay("<img>.csv --html page.html").0, Some(0));
    let page = folder.read("page.html");
    assert!(page.contains("<h3>&#60;img&#62;.csv</h3>") && !page.contains("<img>"));
    assert!(page.contains("<td>classic</td><td>0.148</td>"));
    let lines = ["usage", "line classic", "line adaptive"];
    assert_eq!(lines.map(|line| page.matches(&format!("<path class=\"{line}\" d=\"M")).count()), [2, 2, 2]);

    let (code, _, error) = folder.replay("--html web.csv <img>.csv");
    assert_eq!((code, folder.read("web.csv")), (Some(2), trace), "{error}");
}
