//! `report`, as a spreadsheet and as a page.

use super::{browser::Browser, *};
use insta::assert_snapshot;

const PRICES: &str = "--cpu-price 0.032 --memory-price 0.004";

#[test]
fn the_spreadsheet_has_numbers_and_no_formulas() {
    let test = named("report-csv");
    shop(&test);
    hostile_vpa(&test);
    eventually("an eviction is due", || out(&test, "status").contains("EvictionDue"));
    assert_snapshot!("report_csv", out(&test, &format!("report -o csv {PRICES}")));
}

#[test]
fn the_page_holds_its_data_as_text_and_names_no_other_file() {
    let test = named("report-page");
    shop(&test);
    hostile_vpa(&test);
    let page = out(&test, &format!("report {PRICES}"));
    assert_eq!(page.matches("</script>").count(), 2);
    for reference in ["<img", "<link", "href=", "url(", "http:", "https:"] {
        assert!(!page.contains(reference), "{reference}");
    }
    let summary = &page[page.find("<section>").unwrap()..page.find("<section id").unwrap()];
    assert_snapshot!(
        "report_summary",
        summary.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
    );
}

#[test]
#[ignore = "needs Chromium; run make test-browser"]
fn in_a_browser_the_page_sorts_filters_and_shows_names_as_text() {
    let test = named("report-browser");
    shop(&test);
    hostile_vpa(&test);
    let file = test.folder.join("report.html");
    out(&test, &format!("report {PRICES} --file {}", file.display()));

    let browser = Browser::open(&file);
    let names = || browser.texts("#list .name b");
    assert_eq!(names(), ["web", "cache", "odd", "db"]);
    browser.click("option[value=growth]");
    assert_eq!(names(), ["db", "cache", "odd", "web"]);

    browser.click("#list details:last-child summary");
    let block = "resources:\n  requests:\n    cpu: 511m\n    memory: 777Mi\n  limits:\n    memory: 1553Mi";
    eventually_eq(
        "the block to paste is shown",
        || browser.texts("#list pre").first().cloned(),
        Some(block.into()),
    );
    assert_eq!(
        browser.texts("#list .plot .mark").len(),
        8,
        "request and target, on two charts of two containers"
    );

    browser.click(".risk");
    assert_eq!(names(), ["db"]);
    browser.type_into("#filter", "\u{e003}\u{e003}onerror");
    assert_eq!(names(), ["odd"]);
    assert!(browser.texts("#list h3")[0].starts_with("=1+1</script><img src=x onerror="));
    assert!(browser.texts("img").is_empty());
}
