//! Reads Praat TextGrids in the long and short text forms, and writes the long form.

use std::io::{self, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

use super::{LabelFile, LabelSource, Segment, Track, create_segment};
use crate::{Context, Error, Result};

pub(super) const FORMAT_NAME: &str = "TextGrid";
/// The name of the first tier that is written. Overlapping segments go to `labels 2` and so on.
const OUTPUT_TIER: &str = "labels";

pub(super) fn is_textgrid(text: &str) -> bool {
    let start: String = text.trim_start().chars().take(40).collect();
    start.contains("ooTextFile") || start.starts_with("ooBinaryFile")
}

/// Yields the data of a TextGrid: free-standing numbers and quoted strings. Other text is ignored.
struct Tokens<'a> {
    text: &'a str,
    rest: &'a str,
}

enum Token {
    Number(f64),
    Text(String),
}

struct Tier {
    name: String,
    /// Whether it is an interval tier instead of a point tier.
    has_intervals: bool,
    /// The intervals or points that have text.
    segments: Vec<Segment>,
}

impl Tokens<'_> {
    fn line_number(&self) -> usize {
        self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1
    }

    fn next(&mut self) -> Option<Token> {
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.starts_with('!') {
                self.rest = self.rest.split_once('\n')?.1;
            } else if self.rest.starts_with('"') {
                let mut unquoted_parts = Vec::new();
                while let Some(quoted) = self.rest.strip_prefix('"') {
                    let piece;
                    (piece, self.rest) = quoted.split_once('"')?;
                    unquoted_parts.push(piece);
                }
                return Some(Token::Text(unquoted_parts.join("\"")));
            } else {
                let end = self.rest.find(char::is_whitespace).unwrap_or(self.rest.len());
                let word;
                (word, self.rest) = self.rest.split_at(end);
                match word.replace(',', ".").parse::<f64>() {
                    Ok(number) if number.is_finite() => return Some(Token::Number(number)),
                    _ if word.is_empty() => return None,
                    _ => {}
                }
            }
        }
    }

    fn create_missing_token_error(&self, expected: &str) -> Error {
        Error::new(format!("the TextGrid is truncated or corrupt: expected {expected}"))
            .at_line(self.line_number())
            .remedy("save it again from Praat")
    }

    fn read_number(&mut self) -> Result<f64> {
        match self.next() {
            Some(Token::Number(number)) => Ok(number),
            _ => Err(self.create_missing_token_error("a number")),
        }
    }

    fn read_text(&mut self) -> Result<String> {
        match self.next() {
            Some(Token::Text(text)) => Ok(text),
            _ => Err(self.create_missing_token_error("a quoted string")),
        }
    }

    fn read_tier(&mut self) -> Result<Tier> {
        let (has_intervals, name) = (self.read_text()? == "IntervalTier", self.read_text()?);
        let (_start, _end, count) = (self.read_number()?, self.read_number()?, self.read_number()?);
        let mut segments = Vec::new();
        for _ in 0..count as u64 {
            let start = self.read_number()?;
            let end = if has_intervals { self.read_number()? } else { start };
            let label = self.read_text()?;
            if !label.trim().is_empty() {
                let segment = create_segment(start, end, label.trim());
                segments.push(segment.or_else(|error| Err(error).at_line(self.line_number()))?);
            }
        }
        Ok(Tier { name, has_intervals, segments })
    }
}

/// Returns the index of the tier that `requested` gives by name or by number from 1.
fn find_tier(tiers: &[Tier], requested: &str) -> Result<usize> {
    let by_name = tiers.iter().position(|tier| tier.name.eq_ignore_ascii_case(requested));
    let by_number = requested.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    by_name.or(by_number).filter(|&index| index < tiers.len()).ok_or_else(|| {
        let names: Vec<_> = tiers.iter().map(|tier| tier.name.as_str()).collect();
        Error::new(format!("no tier `{requested}`; the tiers are: {}", names.join(", ")))
    })
}

/// Parses the tier `requested`, or else the first tier with labelled intervals.
pub(super) fn parse(text: &str, requested: Option<&str>) -> Result<LabelFile> {
    let mut tokens = Tokens { text, rest: text };
    if text.starts_with("ooBinaryFile")
        || !(tokens.read_text().and(tokens.read_text())?).starts_with("TextGrid")
    {
        return Err(Error::new("the Praat file is not a TextGrid saved as text")
            .remedy("in Praat, select the TextGrid and choose Save > Save as text file"));
    }
    let (start_time, end_time) = (tokens.read_number()?, Some(tokens.read_number()?));
    let tier_count = if text.contains("<exists>") { tokens.read_number()? as u64 } else { 0 };
    let tiers = (0..tier_count).map(|_| tokens.read_tier()).collect::<Result<Vec<_>>>()?;
    let selected = match requested {
        Some(requested) => Some(find_tier(&tiers, requested)?),
        None => tiers.iter().position(|tier| tier.has_intervals && !tier.segments.is_empty()),
    };
    if selected.is_none() && tiers.iter().any(|tier| !tier.segments.is_empty()) {
        return Err(Error::new("only points are labelled, and they have no duration")
            .remedy("label intervals, or select the tier with --label-column"));
    }
    let label_source = selected.map(|index| tiers[index].name.clone());
    let is_overlap_tier = |index: usize| {
        label_source.as_deref() == Some(OUTPUT_TIER)
            && Some(index) != selected
            && tiers[index].name == format_tier_name(index)
    };
    let segments = (0..tiers.len())
        .filter(|&index| Some(index) == selected || is_overlap_tier(index))
        .flat_map(|index| tiers[index].segments.iter().cloned());
    let label_sources = (tiers.iter().enumerate())
        .filter(|&(index, tier)| {
            requested.is_none() && tier.has_intervals && !is_overlap_tier(index)
        })
        .map(|(_, tier)| LabelSource {
            name: tier.name.clone(),
            is_filled: !tier.segments.is_empty(),
        })
        .collect();
    let track = Track { start_time, end_time, ..segments.collect() };
    Ok(LabelFile { label_source, label_sources, ..LabelFile::new(FORMAT_NAME, vec![track]) })
}

fn format_tier_name(index: usize) -> String {
    if index == 0 { OUTPUT_TIER.to_owned() } else { format!("{OUTPUT_TIER} {}", index + 1) }
}

/// Buffers intervals until their count, which the header needs, is known.
#[derive(Default)]
pub(super) struct TextGridBuilder {
    tiers: Vec<TierBuilder>,
}

/// An output tier. Times are integer microseconds, so that no interval is empty after rounding.
struct TierBuilder {
    body: BufWriter<SpooledTempFile>,
    interval_count: usize,
    end: u64,
}

fn to_microseconds(seconds: f64) -> u64 {
    (seconds * 1e6).round() as u64
}

fn format_seconds(microseconds: u64) -> String {
    format!("{}.{:06}", microseconds / 1_000_000, microseconds % 1_000_000)
}

impl TierBuilder {
    fn new() -> Self {
        Self {
            body: BufWriter::new(tempfile::spooled_tempfile(1 << 20)),
            interval_count: 0,
            end: 0,
        }
    }

    fn extend_to(&mut self, end: u64, label: &str) -> io::Result<()> {
        if end <= self.end {
            return Ok(());
        }
        self.interval_count += 1;
        writeln!(self.body, "        intervals [{}]:", self.interval_count)?;
        writeln!(self.body, "            xmin = {} ", format_seconds(self.end))?;
        writeln!(self.body, "            xmax = {} ", format_seconds(end))?;
        self.end = end;
        writeln!(self.body, "            text = \"{}\" ", label.replace('"', "\"\""))
    }
}

impl TextGridBuilder {
    pub(super) fn push(&mut self, start: f64, end: f64, label: &str) -> io::Result<()> {
        let (start, end) = (to_microseconds(start), to_microseconds(end));
        let index = self.tiers.iter().position(|tier| tier.end <= start).unwrap_or_else(|| {
            self.tiers.push(TierBuilder::new());
            self.tiers.len() - 1
        });
        self.tiers[index].extend_to(start, "")?;
        self.tiers[index].extend_to(end.max(start + 1), label)
    }

    pub(super) fn finish(mut self, output: &mut dyn Write, duration: f64) -> io::Result<()> {
        self.tiers.resize_with(self.tiers.len().max(1), TierBuilder::new);
        let end =
            self.tiers.iter().fold(to_microseconds(duration).max(1), |end, tier| end.max(tier.end));
        let (end_time, tier_count) = (format_seconds(end), self.tiers.len());
        writeln!(output, "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n")?;
        writeln!(
            output,
            "xmin = 0.000000 \nxmax = {end_time} \ntiers? <exists> \nsize = {tier_count} \nitem []: "
        )?;
        for (index, mut tier) in self.tiers.into_iter().enumerate() {
            tier.extend_to(end, "")?;
            writeln!(output, "    item [{}]:\n        class = \"IntervalTier\" ", index + 1)?;
            writeln!(output, "        name = \"{}\" ", format_tier_name(index))?;
            writeln!(output, "        xmin = 0.000000 \n        xmax = {end_time} ")?;
            writeln!(output, "        intervals: size = {} ", tier.interval_count)?;
            tier.body.rewind()?;
            io::copy(tier.body.get_mut(), output)?;
        }
        Ok(())
    }
}
