//! What a tool may return.

use std::fmt::Display;
use std::io;

use serde::Serialize;

use crate::data::error::GateError;

/// Any `Result`.
#[diagnostic::on_unimplemented(
    message = "the gate cannot refuse through `{Self}`",
    label = "a tool returns `Result<T, E>`"
)]
pub trait Returned: Sized {
    type Value;
    type Error;

    fn view(&self) -> Result<&Self::Value, &Self::Error>;
    fn wrap(result: Result<Self::Value, Self::Error>) -> Self;
}

impl<T, E> Returned for Result<T, E> {
    type Value = T;
    type Error = E;

    fn view(&self) -> Result<&T, &E> {
        self.as_ref()
    }

    fn wrap(result: Self) -> Self {
        result
    }
}

/// What the gate needs of a return type. As values, so that a type that falls short is reported
/// once, and not at each use.
pub struct Abilities<R: Returned> {
    pub refused: fn(GateError) -> R,
    pub(super) serialize: fn(&R::Value, &mut Output) -> serde_json::Result<()>,
    pub(super) display: fn(&R::Error) -> &dyn Display,
}

#[diagnostic::on_unimplemented(
    message = "the gate cannot refuse through `{Self}`",
    label = "a tool returns `Result<T, E>`, with `T: Serialize` and `E: From<GateError> + Display + Send`",
    note = "`anyhow::Error`, `io::Error` and `String` all work, as does an enum with a `#[from] GateError` variant"
)]
pub trait ToolResult: Returned {
    const ABILITIES: Abilities<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + Send, E: From<GateError> + Display + Send> ToolResult for Result<T, E> {
    const ABILITIES: Abilities<Self> = Abilities {
        refused: |error| Err(error.into()),
        serialize: |value, output| serde_json::to_writer(output, value),
        display: |error| error,
    };
}

/// Takes JSON until it has no more room.
pub(super) struct Output {
    pub(super) json: Vec<u8>,
    pub(super) room: usize,
}

impl io::Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.json.len() + bytes.len() > self.room {
            self.json.extend_from_slice(&bytes[..self.room - self.json.len()]);
            return Err(io::ErrorKind::WriteZero.into());
        }
        self.json.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn output_takes_exactly_what_it_has_room_for() {
    use std::io::Write;

    let mut output = Output { json: Vec::new(), room: 6 };
    assert_eq!([b"abc", b"def"].map(|bytes| output.write(bytes).unwrap()), [3, 3]);
    output.json.truncate(4);
    assert!(output.write(b"xyz").is_err());
    assert_eq!(output.json, b"abcdxy");
}
