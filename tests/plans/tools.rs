//! Tools whose effects are files, so that a test can count them across processes.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use readfirst::{BoxError, Call, Outcome, Resource, ResourceType, Scope, Tool, Version, tool, tools};

use crate::office::eventually;

#[derive(Clone)]
pub struct Desk(pub PathBuf);

/// State that only a trace has.
pub struct Pen(pub &'static str);

impl Desk {
    fn note(&self, effect: &str) -> Result<()> {
        let mut log = fs::File::options().create(true).append(true).open(self.0.join("effects"))?;
        Ok(log.write_all(format!("{effect}\n").as_bytes())?)
    }

    pub fn effects(&self) -> Vec<String> {
        fs::read_to_string(self.0.join("effects")).unwrap_or_default().lines().map(Into::into).collect()
    }

    pub fn put(&self, name: &str, text: &str) {
        fs::write(self.0.join(name), text).unwrap();
    }

    pub async fn until(&self, name: &str) {
        let path = self.0.join(name);
        eventually(move || std::future::ready(path.exists())).await;
    }

    async fn stall(&self) {
        self.put("stalled", "");
        self.until("go on").await;
    }
}

/// A `page` has a version, where a `doc` has only the store's sequence.
impl ResourceType for Desk {
    async fn version(&self, id: &str, _: &Scope) -> Result<Option<Version>, BoxError> {
        match fs::read_to_string(self.0.join(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some(Version::Absent)),
            text => Ok(Some(Version::new(text?))),
        }
    }
}

pub fn all() -> Vec<Tool> {
    tools![
        read_doc,
        edit_doc,
        publish_doc,
        delete_doc,
        shred_doc,
        read_page,
        write_page,
        append_page,
        send,
        announce,
        pay,
        set_password,
        sign,
        stall_reading,
        stall_writing
    ]
}

/// Read a document.
#[tool(kind = "read", resource = "doc:{id}")]
async fn read_doc(id: &str) -> Result<String> {
    Ok(if id == "draft" { "unfinished" } else { "finished" }.into())
}

/// Change a document.
#[tool(
    kind = "write", resource = "doc:{id}", requires = "edit", reversible = true,
    preview = |id, text| format!("{id} would say {text}"),
)]
async fn edit_doc(#[state] desk: &Desk, id: &str, text: &str) -> Result<String> {
    if text == "nonsense" {
        bail!("the editor rejected it");
    }
    desk.note(&format!("edit {id} {text}"))?;
    Ok(format!("{id} says {text}"))
}

/// Publish a finished document.
#[tool(
    kind = "write", resource = "doc:{id}", requires = "edit", preconditions = ["read_doc"],
    check = |id, call| match call.seen::<String>(Resource::new("doc", id))?.as_str() {
        "finished" => Ok(()),
        _ => Err("it is not finished".into()),
    },
)]
async fn publish_doc(#[state] desk: &Desk, #[cited] id: &str) -> Result<()> {
    desk.note(&format!("publish {id}"))
}

/// Delete a document.
#[tool(kind = "destructive", resource = "doc:{id}", requires = "delete", confirm = true)]
async fn delete_doc(#[state] desk: &Desk, id: &str) -> Result<()> {
    desk.note(&format!("delete {id}"))
}

/// Delete a document without asking.
#[tool(kind = "destructive", resource = "doc:{id}", requires = "delete")]
fn shred_doc(#[state] desk: &Desk, id: &str) -> Result<()> {
    desk.note(&format!("shred {id}"))
}

/// Read a page.
#[tool(kind = "read", resource = "page:{name}")]
async fn read_page(#[state] desk: &Desk, name: &str) -> Result<String> {
    Ok(fs::read_to_string(desk.0.join(name))?)
}

/// Create or replace a page.
#[tool(kind = "write", resource = "page:{name}", requires = "edit", needs = "full_or_absent")]
async fn write_page(#[state] desk: &Desk, name: &str, text: &str) -> Result<()> {
    desk.put(name, text);
    desk.note(&format!("write {name}"))
}

/// Add to a page.
#[tool(kind = "write", resource = "page:{name}", requires = "edit")]
async fn append_page(#[state] desk: &Desk, name: &str, text: &str) -> Result<()> {
    desk.put(name, &(fs::read_to_string(desk.0.join(name))? + text));
    desk.note(&format!("append {name}"))
}

/// Send a message.
#[tool(
    kind = "write", needs = "nothing", requires = "send", external = true, side_effects = ["copies the archive"],
    on_error = |error| error.to_string().contains("bounced").then_some(Outcome::Failed),
)]
async fn send(#[state] desk: &Desk, to: &str) -> Result<()> {
    if to == "nowhere" {
        bail!("the line went dead");
    }
    desk.note(&format!("send {to}"))
}

/// Send a message to everyone.
#[tool(kind = "write", needs = "nothing", requires = "send", external = true, confirm = true, on_error = || None)]
async fn announce(#[state] desk: &Desk, text: &str) -> Result<()> {
    desk.note(&format!("announce {text}"))?;
    if text == "lost" { bail!("the line went dead") } else { Ok(()) }
}

/// Pay someone.
#[tool(kind = "write", needs = "nothing", requires = "pay", confirm = |cents| *cents > 100, approver = "treasurer")]
async fn pay(#[state] desk: &Desk, #[limit("cents")] cents: u64) -> Result<u64> {
    desk.note(&format!("pay {cents}"))?;
    Ok(cents)
}

/// Set a password.
#[tool(
    kind = "write", resource = "user:{user}", needs = "nothing", requires = "edit", confirm = true,
    preview = |user, password| format!("{user} would log in with {password}"),
)]
async fn set_password(#[state] desk: &Desk, user: &str, #[redact] password: &str) -> Result<String> {
    if user == "nobody" {
        bail!("cannot give {password} to nobody");
    }
    desk.note(&format!("password {password}"))?;
    Ok(format!("it is now {password}"))
}

/// Sign the book.
#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn sign(#[state] desk: &Desk, #[state] pen: &Pen) -> Result<String> {
    desk.note(&format!("sign {}", pen.0))?;
    Ok(Call::current().unwrap().key())
}

/// Wait to be told to go on.
#[tool(kind = "read")]
async fn stall_reading(#[state] desk: &Desk) -> Result<()> {
    desk.stall().await;
    Ok(())
}

/// Wait to be told to go on, in the middle of a write.
#[tool(kind = "write", needs = "nothing", requires = "edit")]
async fn stall_writing(#[state] desk: &Desk) -> Result<()> {
    desk.stall().await;
    desk.note("stalled write")
}
