//! Parses numbers and times with the decimal and grouping marks of any locale.

use crate::{Error, Result};

/// The decimal mark of a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Notation {
    /// The decimal mark, `.` or `,`. The other mark groups thousands.
    Decimal(char),
    /// Both marks occur, and every number could have either as its decimal mark.
    Ambiguous,
}

impl Notation {
    /// Infers the notation from all the `numbers` of a file.
    pub fn from_numbers<'a>(numbers: impl IntoIterator<Item = &'a str>) -> Self {
        let mut marks = Vec::new();
        for number in numbers {
            let Some(index) = number.rfind(['.', ',']) else { continue };
            let mark = char::from(number.as_bytes()[index]);
            if !is_grouped(number, mark) {
                return Self::Decimal(mark);
            }
            if !marks.contains(&mark) {
                marks.push(mark);
            }
        }
        match marks[..] {
            [] => Self::Decimal('.'),
            [mark] => Self::Decimal(mark),
            _ => Self::Ambiguous,
        }
    }

    /// Parses a time such as `12.5`, `12,5`, `1,012.5`, `12.5 s` or `0:00:12.5`, in seconds.
    pub fn parse_seconds(self, text: &str) -> Result<f64> {
        if let (Self::Decimal('.'), Some(seconds)) = (self, parse_finite(text)) {
            // The addition turns -0 into 0.
            return Ok(0.0 + seconds);
        }
        let without_unit = text.trim().trim_end_matches('s');
        let mut total = 0.0;
        for part in without_unit.splitn(3, ':') {
            let Some(value) = self.parse_number(part)? else {
                let message = if text.is_empty() {
                    "a time is missing".into()
                } else {
                    format!("`{text:.60}` is not a time")
                };
                return Err(Error::new(message).remedy("write seconds, such as 1.25"));
            };
            total = total * 60.0 + value;
        }
        Ok(total)
    }

    /// Parses a finite number, or returns `None`. Fails if a mark in `text` is ambiguous.
    pub fn parse_number(self, text: &str) -> Result<Option<f64>> {
        if let (Self::Decimal('.'), Some(value)) = (self, parse_finite(text)) {
            return Ok(Some(value));
        }
        let text = text.replace([' ', '\u{a0}', '\u{202f}', '\'', '’'], "").replace('−', "-");
        let Some(last) = text.chars().rfind(|mark| ['.', ','].contains(mark)) else {
            return Ok(parse_finite(&text));
        };
        let other = if last == '.' { ',' } else { '.' };
        if is_grouped(&text, last) && self != Self::Decimal(last) {
            return Err(Error::new(format!(
                "`{text}` is ambiguous: the `{last}` may group thousands, since other numbers \
                 here have `{other}`"
            ))
            .remedy("use one decimal mark throughout, and no thousands separator"));
        }
        let integer_part = text.split(last).next().unwrap_or_default();
        if text.contains(other) && !is_grouped(integer_part, other) {
            return Ok(None);
        }
        Ok(parse_finite(&text.replace(other, "").replace(',', ".")))
    }
}

fn parse_finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Returns whether `text` could be an integer with `mark` between its thousands.
pub fn is_grouped(text: &str, mark: char) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = text.trim().trim_start_matches('-').split(mark);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_times(numbers: &[&str]) -> Result<Vec<f64>> {
        let notation = Notation::from_numbers(numbers.iter().copied());
        numbers.iter().map(|number| notation.parse_seconds(number)).collect()
    }

    #[test]
    fn all_notations_parse_to_equal_times() {
        for numbers in [
            ["0.5", "1.234", "1234.5"],
            ["0,5", "1,234", "1234,5"],
            ["0,5", "1,234", "1.234,5"],
            ["5E-1", "1.234 s", "1,234.5"],
            ["0:00.5", "+1.234", "0:20:34.5"],
            [",5", "1,234", "1\u{a0}234,50"],
        ] {
            assert_eq!(parse_times(&numbers).unwrap(), [0.5, 1.234, 1234.5], "{numbers:?}");
        }
    }

    #[test]
    fn ambiguous_and_malformed_times_are_rejected() {
        assert!(parse_times(&["0.5", "1,234"]).unwrap_err().to_string().contains("ambiguous"));
        for text in ["nan", "inf", "", "1.2.3", "1,2.5", "12 ms"] {
            assert!(parse_times(&[text]).is_err(), "{text}");
        }
    }
}
