//! Tables in kubectl's manner: no rules, three spaces between columns.

use comfy_table::{Table, presets::NOTHING};

pub fn plain(header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt()
}
