//! Holds a tool's body to the files that the gate judged.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use smol_str::SmolStr;

use super::Files;
use crate::data::resource::{Resource, Version};
use crate::gate::call::Call;

/// The call in progress, if any, with the name that its gate has for these files.
pub(super) struct Claims(Option<(Call, SmolStr)>);

/// A call's right to change one file.
pub(super) struct Claim<'a>(&'a Call, Resource);

impl Claims {
    pub(super) fn of_current_call(files: &Files) -> io::Result<Self> {
        let Some(call) = Call::current() else { return Ok(Self(None)) };
        let kind = call.0.trace.gate().0.types.kind_of(|known: &Files| Arc::ptr_eq(&known.root, &files.root));
        let kind =
            kind.ok_or_else(|| denied("the gate does not know these files: use `GateBuilder::files`"))?;
        Ok(Self(Some((call, kind))))
    }

    pub(super) fn readable<'a>(&self, id: &'a str) -> io::Result<&'a str> {
        let Some((call, kind)) = &self.0 else { return Ok(id) };
        let named = || call.resources().filter(|resource| resource.kind() == kind).map(Resource::id);
        let holds =
            |folder: &str| folder == "." || id.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'));
        if named().any(|named| named == id) {
            Ok(id)
        } else if named().next().is_some() && !named().any(holds) {
            Err(denied("it is not a file that this call names"))
        } else if call.scope().may_read(&Resource::new(kind, id)) {
            Ok(id)
        } else {
            Err(denied("this user may not read it"))
        }
    }

    pub(super) fn changeable(&self, id: &str) -> io::Result<Claim<'_>> {
        let (call, kind) = self.0.as_ref().ok_or_else(|| {
            denied("only a tool may change it; in a spawned task, use `Call::trace` and `Trace::run`")
        })?;
        let resource = Resource::new(kind, id);
        match call.is_changing(&resource) {
            true => Ok(Claim(call, resource)),
            false => Err(denied("it is not a file that this call declares it changes")),
        }
    }
}

impl Claim<'_> {
    /// What the body last made of the file, or else what the model saw, if the write rests on a read.
    pub(super) fn expected(&self) -> Option<Version> {
        self.0.version_left(&self.1).or_else(|| self.0.version_of(&self.1).cloned())
    }

    pub(super) fn left(self, version: Version) {
        self.0.leave_version(self.1, version);
    }
}

fn denied(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, reason)
}
