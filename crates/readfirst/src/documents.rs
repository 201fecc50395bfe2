//! Reads a file of JSON documents, holding one at a time.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde_json::Value;

const MAX_BYTES: u64 = 256 << 20;

/// A transcript, an export or a manifest cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
#[non_exhaustive]
pub struct InputError {
    /// Where, counting from 1.
    pub line: usize,
    /// What is wrong there.
    pub problem: String,
}

impl InputError {
    pub(crate) fn new(line: usize, problem: impl ToString) -> Self {
        Self { line, problem: problem.to_string() }
    }
}

/// Each JSON document of `input`, with the line that it starts on. A document takes one line or
/// several, and at most 256 MiB. The first error is the last item.
pub fn documents(input: impl BufRead) -> impl Iterator<Item = Result<(usize, Value), InputError>> {
    let mut source = Some(Source { input, line: 1 });
    std::iter::from_fn(move || {
        let next = source.as_mut()?.document().transpose();
        source.take_if(|_| !matches!(next, Some(Ok(_))));
        next
    })
}

struct Source<R> {
    input: R,
    line: usize,
}

impl<R: BufRead> Source<R> {
    fn document(&mut self) -> Result<Option<(usize, Value)>, InputError> {
        loop {
            let (start, mut bytes) = (self.line, Vec::new());
            let mut rest = (&mut self.input).take(MAX_BYTES);
            if rest.read_until(b'\n', &mut bytes).map_err(|error| InputError::new(start, error))? == 0 {
                return Ok(None);
            }
            let room = rest.limit();
            self.line += 1;
            let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
            if room > 0 && text.trim_ascii().is_empty() {
                continue;
            }
            let mut rest = self.take(room);
            let parsed = match serde_json::from_slice(text) {
                Err(error) if error.is_eof() => {
                    Value::deserialize(&mut serde_json::Deserializer::from_reader(text.chain(&mut rest)))
                }
                parsed => parsed,
            };
            if rest.limit() == 0 {
                return Err(InputError::new(start, "a document may have at most 256 MiB"));
            }
            return parsed.map(|value| Some((start, value))).map_err(|error| malformed(start, &error));
        }
    }
}

impl<R: BufRead> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.line += buffer[..count].iter().filter(|byte| **byte == b'\n').count();
        Ok(count)
    }
}

/// serde_json counts lines from the start of the document, and people from the start of the file.
fn malformed(start: usize, error: &serde_json::Error) -> InputError {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    let problem = match (error.line(), error.column()) {
        _ if error.is_io() => text.clone(),
        (2, 0) if !error.is_eof() => "the JSON is cut off at the end of the line".into(),
        _ if error.is_eof() => "the JSON that starts here is cut off".into(),
        (1, column) => format!("this is not valid JSON: {cause} at column {column}"),
        (line, column) => format!(
            "the JSON that starts here is not valid: {cause} at line {}, column {column}",
            start + line - 1
        ),
    };
    InputError::new(start, problem)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn read(text: impl AsRef<[u8]>) -> Result<Vec<(usize, Value)>, InputError> {
        documents(text.as_ref()).collect()
    }

    #[test]
    fn a_line_that_is_cut_off_is_the_one_named() {
        for cut in [r#"{"a":"#, r#"{"a":"b"#, r#"{"a":1,"#, "[", "nonsense"] {
            assert_eq!(read(format!("{{}}\n\n{cut}\n{{}}\n{{}}\n")).unwrap_err().line, 3, "{cut}");
        }
    }

    #[test]
    fn an_error_inside_a_long_document_gives_its_line_in_the_file() {
        let error = read("{}\n{\n \"a\": 1,\n oops\n}\n").unwrap_err();
        assert_eq!(
            error.to_string(),
            "line 2: the JSON that starts here is not valid: key must be a string at line 4, column 2"
        );
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(read("[".repeat(100_000)).unwrap_err().problem.contains("recursion limit"));
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn layout_changes_neither_documents_nor_their_lines(
            layout in prop::collection::vec((any::<String>(), any::<[bool; 3]>()), 0..6),
            ending in prop::sample::select(vec!["\n", "\r\n"]),
        ) {
            let (mut text, mut expected) = (String::new(), Vec::new());
            for (word, [pretty, blank, marked]) in layout {
                let document = json!({"words": [word]});
                text += if blank { " \n" } else { "" };
                expected.push((text.matches('\n').count() + 1, document.clone()));
                text += if marked { "\u{feff}" } else { "" };
                text += &if pretty { format!("{document:#}\n") } else { format!("{document}\n") };
            }
            prop_assert_eq!(read(text.trim_end().replace('\n', ending)), Ok(expected));
        }

        #[test]
        fn noise_gives_documents_or_a_line_of_the_input(noise in r#"[\[\]{}",:1a\\ \n\x00é]{0,24}"#) {
            let lines = read(&noise).map_or_else(|error| vec![error.line], |all| all.iter().map(|one| one.0).collect());
            prop_assert!(lines.iter().all(|line| (1..=noise.lines().count()).contains(line)));
        }
    }
}
