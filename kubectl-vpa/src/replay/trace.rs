//! Reads a usage file.

use super::cell;
use anyhow::{Context, Result, anyhow, ensure};
use csv::{ReaderBuilder, StringRecord};
use std::{fs::File, io::Read, path::Path};
use vpa_model::replay::Point;

pub const COLUMNS: [&str; 3] = ["timestamp", "cpu_cores", "memory_bytes"];

/// Over ten years of samples a minute apart.
const MOST_BYTES: u64 = 256 << 20;
/// Exports put a title or a query above the header.
const MOST_LINES_TO_HEADER: usize = 20;

#[derive(Debug, PartialEq)]
pub struct Trace {
    /// In order of time, each time once.
    pub points: Vec<Point>,
    /// For each row of the file, its place in `points`.
    pub rows: Vec<usize>,
}

#[derive(Debug, PartialEq)]
struct Fault {
    line: usize,
    cause: String,
}

struct Header {
    delimiter: u8,
    /// Where each of [`COLUMNS`] is.
    places: [usize; 3],
    names: StringRecord,
}

impl Trace {
    pub fn read(path: &Path, assume_utc: bool) -> Result<Self> {
        let name = path.display();
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        let length = read.with_context(|| format!("cannot read {name}"))?;
        ensure!(length as u64 <= MOST_BYTES, "{name} is over {} MiB; split it", MOST_BYTES >> 20);
        Self::parse(&bytes, assume_utc).map_err(|Fault { line, cause }| anyhow!("{name}:{line}: {cause}"))
    }

    fn parse(bytes: &[u8], assume_utc: bool) -> Result<Self, Fault> {
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        let (header, header_line, body) = Header::find(&text)?;
        let line_at = |offset: usize| {
            // The reader's position is before any blank lines that it skipped.
            let start = body.len() - body.get(offset..).unwrap_or_default().trim_start_matches('\n').len();
            header_line + 1 + body.bytes().take(start).filter(|byte| *byte == b'\n').count()
        };

        let (mut reader, mut record, mut rows) =
            (reader(body, header.delimiter), StringRecord::new(), Vec::new());
        loop {
            let offset = reader.position().byte() as usize;
            let fault = |cause| Fault { line: line_at(offset), cause };
            if !reader.read_record(&mut record).map_err(|error| fault(error.to_string()))? {
                break;
            }
            // Files joined with `cat` repeat their header.
            if record != header.names && record.iter().any(|cell| !cell.trim().is_empty()) {
                rows.push((header.point(&record, assume_utc).map_err(fault)?, rows.len(), offset));
            }
        }
        if rows.iter().all(|(point, ..)| point.cores.or(point.bytes).is_none()) {
            return Err(Fault { line: header_line, cause: "there is no sample below the header".into() });
        }

        rows.sort_by_key(|(point, ..)| point.at);
        let mut trace = Self { points: Vec::with_capacity(rows.len()), rows: vec![0; rows.len()] };
        let mut previous = 0;
        for (point, row, offset) in rows {
            match trace.points.last() {
                Some(last) if *last == point => {}
                Some(last) if last.at == point.at => {
                    let other = line_at(previous);
                    let cause = format!(
                        "line {other} has the same time and other values; give each container its own file"
                    );
                    return Err(Fault { line: line_at(offset), cause });
                }
                _ => trace.points.push(point),
            }
            (trace.rows[row], previous) = (trace.points.len() - 1, offset);
        }
        Ok(trace)
    }
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// A cell without the spaces around it, or the quotes that a space after the delimiter leaves on.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, str::trim)
}

fn places<'a>(names: &'a StringRecord, column: &'a str) -> impl Iterator<Item = usize> {
    let is_column = move |name: &str| bare(name).replace([' ', '-'], "_").eq_ignore_ascii_case(column);
    names.iter().enumerate().filter(move |(_, name)| is_column(name)).map(|(place, _)| place)
}

impl Header {
    /// The line and delimiter that give the most of our columns. Also that line's number, and the text below it.
    fn find(text: &str) -> Result<(Self, usize, &str), Fault> {
        let (mut most, mut best, mut end) = (0, (StringRecord::new(), b',', 1, 0), 0);
        for (line, number) in text.split_inclusive('\n').zip(1..=MOST_LINES_TO_HEADER) {
            end += line.len();
            for delimiter in *b",;\t" {
                let names = reader(line, delimiter).records().flatten().next().unwrap_or_default();
                let found = COLUMNS.iter().filter(|column| places(&names, column).next().is_some()).count();
                if found > most {
                    (most, best) = (found, (names, delimiter, number, end));
                }
            }
        }
        let (names, delimiter, line, end) = best;
        let place = |column: &str| match places(&names, column).collect::<Vec<_>>()[..] {
            [place] => Ok(place),
            [] => Err(format!(
                "no column is named {column}; the header needs {}, split by commas, semicolons or tabs",
                COLUMNS.join(", ")
            )),
            _ => Err(format!("more than one column is named {column}")),
        };
        let [time, cpu, memory] = COLUMNS.map(|column| place(column).map_err(|cause| Fault { line, cause }));
        Ok((Self { delimiter, places: [time?, cpu?, memory?], names }, line, &text[end..]))
    }

    fn point(&self, record: &StringRecord, assume_utc: bool) -> Result<Point, String> {
        let filled = |record: &StringRecord| {
            record.len() - record.iter().rev().take_while(|c| c.trim().is_empty()).count()
        };
        if filled(record) > self.names.len() || self.places.iter().any(|place| *place >= record.len()) {
            return Err(format!(
                "the header has {} cells and this row has {}",
                self.names.len(),
                record.len()
            ));
        }
        let [time, cpu, memory] = self.places.map(|place| bare(record.get(place).unwrap_or_default()));
        let about = |column: usize, text: &str, cause| {
            format!("{} {:?} {cause}", COLUMNS[column], text.chars().take(40).collect::<String>())
        };
        Ok(Point {
            at: cell::time(time, assume_utc).map_err(|cause| about(0, time, cause))?,
            cores: cell::cores(cpu).map_err(|cause| about(1, cpu, cause))?,
            bytes: cell::bytes(memory).map_err(|cause| about(2, memory, cause))?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::Timestamp;
    use proptest::prelude::*;

    fn fault(text: &str) -> String {
        let Fault { line, cause } = Trace::parse(text.as_bytes(), false).unwrap_err();
        format!("{line}: {cause}")
    }

    #[test]
    fn a_fault_names_its_line_past_titles_and_blank_rows() {
        let lead = "Usage of web\r\n\r\ntimestamp,cpu_cores,memory_bytes\r\n60,1,1\r\n\r\n\r\n";
        for (row, expected) in [
            ("120,-1,1", r#"7: cpu_cores "-1" is negative"#),
            ("120,0,5,1", "7: the header has 3 cells and this row has 4"),
            ("120,0.5", "7: the header has 3 cells and this row has 2"),
            ("60,2,1", "7: line 4 has the same time and other values; give each container its own file"),
        ] {
            assert_eq!(fault(&format!("{lead}{row}\r\n")), expected);
        }
    }

    #[test]
    fn a_header_must_name_each_column_once() {
        assert!(fault("\ntimestamp;cpu;memory_bytes\n").starts_with("2: no column is named cpu_cores;"));
        assert!(fault("").starts_with("1: no column is named timestamp;"));
        assert_eq!(
            fault("timestamp,cpu_cores,memory_bytes,CPU cores\n"),
            "1: more than one column is named cpu_cores"
        );
        assert_eq!(
            fault("timestamp,cpu_cores,memory_bytes\n60,,\n"),
            "1: there is no sample below the header"
        );
    }

    #[test]
    fn rows_are_put_in_order_and_a_repeated_one_counts_once() {
        let trace =
            Trace::parse(b"timestamp,cpu_cores,memory_bytes\n120,2,\n60,1,5\n120,2,\n", false).unwrap();
        let values: Vec<_> = trace.points.iter().map(|p| (p.at.as_second(), p.cores, p.bytes)).collect();
        assert_eq!(values, [(60, Some(1.0), Some(5.0)), (120, Some(2.0), None)]);
        assert_eq!(trace.rows, [1, 0, 1]);
    }

    proptest! {
        #[test]
        fn every_way_of_exporting_gives_the_same_samples(
            samples in prop::collection::vec((0..64_000u32, prop::option::of(0..1u64 << 40)), 1..20),
            order in Just([0, 1, 2]).prop_shuffle(),
            delimiter in prop::sample::select(&[",", ";", "\t", ", "][..]),
            newline in prop::sample::select(&["\n", "\r\n", "\r", "\n\n"][..]),
            (time_form, encoding) in (0..3, 0..3),
            (upper, quoted) in any::<(bool, bool)>(),
        ) {
            let points: Vec<_> = (samples.iter().zip(0..))
                .map(|((millicores, bytes), minute)| Point {
                    at: Timestamp::from_second(1_772_719_200 + 60 * minute).unwrap(),
                    cores: Some(f64::from(*millicores) / 1000.0),
                    bytes: bytes.map(|bytes| bytes as f64),
                })
                .collect();
            let header = COLUMNS.map(|name| if upper { name.to_uppercase() } else { name.to_owned() });
            let rows = points.iter().map(|Point { at, cores, bytes }| {
                let time = [at.as_second().to_string(), at.as_millisecond().to_string(), at.to_string()];
                let cores = cores.unwrap().to_string().replace('.', if delimiter == ";" { "," } else { "." });
                [time[time_form as usize].clone(), cores, bytes.map_or(String::new(), |bytes| bytes.to_string())]
            });
            let quote = if quoted { "\"" } else { "" };
            let line = |cells: [String; 3]| order.map(|i| format!("{quote}{}{quote}", cells[i])).join(delimiter) + newline;
            let text: String = [header].into_iter().chain(rows).map(line).collect();
            let bytes = match encoding {
                0 => text.into_bytes(),
                1 => format!("\u{feff}{text}").into_bytes(),
                _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            };
            prop_assert_eq!(Trace::parse(&bytes, false).map(|trace| trace.points), Ok(points));
        }

        #[test]
        fn any_body_is_refused_at_a_real_line_or_read_in_order(
            body in r#"(([0-9]{0,11}|[0-9.,eE"\-é ]{0,6})[,;]?){0,4}(\r?\n[0-9]{1,3},[0-9.]{0,3},[0-9"é]{0,3}){0,5}"#,
        ) {
            let text = format!("timestamp,cpu_cores,memory_bytes\n{body}");
            match Trace::parse(text.as_bytes(), false) {
                Ok(trace) => prop_assert!(trace.points.is_sorted_by(|a, b| a.at < b.at)),
                Err(fault) => prop_assert!((1..=text.lines().count()).contains(&fault.line)),
            }
        }
    }
}
