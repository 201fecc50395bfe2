//! Spots the plainest signs that a read's body changes something. It is a lint, not a proof: it
//! sees only the tokens of the body itself.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};

const HTTP: [&str; 4] = ["post", "put", "patch", "delete"];
const FS: [&str; 9] = [
    "write",
    "remove_file",
    "remove_dir",
    "remove_dir_all",
    "rename",
    "copy",
    "create_dir",
    "create_dir_all",
    "set_permissions",
];
const SQL_OBJECTS: [&str; 9] =
    ["table", "index", "view", "database", "schema", "trigger", "unique", "sequence", "function"];

/// Works on tokens, so that it also sees inside macros such as `format!` and `sqlx::query!`.
pub fn find(tokens: TokenStream) -> Option<(Span, &'static str)> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().find_map(|(index, token)| match token {
        TokenTree::Group(group) => find(group.stream()),
        TokenTree::Literal(literal) => match syn::Lit::new(literal.clone()) {
            syn::Lit::Str(text) if is_mutating_sql(&text.value()) => {
                Some((literal.span(), "SQL that changes data"))
            }
            _ => None,
        },
        TokenTree::Ident(name) => {
            Some((name.span(), by_name(&name.to_string(), &tokens[..index], tokens.get(index + 1))?))
        }
        TokenTree::Punct(_) => None,
    })
}

fn by_name(name: &str, before: &[TokenTree], after: Option<&TokenTree>) -> Option<&'static str> {
    let owner = match before {
        [.., TokenTree::Ident(owner), TokenTree::Punct(_), TokenTree::Punct(colon)]
            if colon.as_char() == ':' =>
        {
            owner.to_string()
        }
        [.., TokenTree::Punct(dot)] if dot.as_char() == '.' => ".".into(),
        _ => return None,
    };
    let arguments = match after {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => Some(group.stream()),
        _ => None,
    };
    // A request takes one argument, its URL, where a cache's `put` takes two.
    let parser = syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated;
    let one_argument = || {
        arguments
            .clone()
            .and_then(|tokens| syn::parse::Parser::parse2(parser, tokens).ok())
            .is_some_and(|all| all.len() == 1)
    };
    let turned_on = || arguments.as_ref().is_some_and(|tokens| tokens.to_string() == "true");
    match (owner.as_str(), name) {
        ("Method", "POST" | "PUT" | "PATCH" | "DELETE") => Some("an HTTP request that changes data"),
        _ if HTTP.contains(&name) && one_argument() => Some("an HTTP request that changes data"),
        ("fs", _) if FS.contains(&name) => Some("a file write"),
        ("File", "create" | "create_new") => Some("a file write"),
        (".", "write" | "append" | "truncate") if turned_on() => Some("a file write"),
        _ => None,
    }
}

fn is_mutating_sql(text: &str) -> bool {
    let text = text.to_lowercase();
    let uncommented =
        text.lines().map(|line| line.split("--").next().unwrap_or(line)).collect::<Vec<_>>().join(" ");
    let unquoted = uncommented.split('\'').step_by(2).collect::<Vec<_>>().join(" ");
    let has_subqueries = unquoted.trim_start().starts_with("with ");
    unquoted.split(|c| c == ';' || (has_subqueries && "()".contains(c))).any(|statement| {
        match statement.split_whitespace().collect::<Vec<_>>()[..] {
            ["insert" | "replace" | "merge", "into", _, ..]
            | ["insert", "or" | "ignore", ..]
            | ["delete", "from", _, ..] => true,
            ["update", ref rest @ ..] => rest.iter().take(5).skip(1).any(|word| *word == "set"),
            ["truncate", _] | ["truncate", "table", ..] => true,
            ["create", "or", "replace", object, _, ..]
            | ["create" | "drop" | "alter", "materialized" | "virtual", object, _, ..]
            | ["create" | "drop" | "alter", object, _, ..]
                if SQL_OBJECTS.contains(&object) =>
            {
                true
            }
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use quote::quote;

    #[test]
    fn mutations_are_found() {
        let bodies = [
            quote!(db.execute("UPDATE orders SET viewed = 1")),
            quote!(query!("-- tidy\nselect 1; delete from t")),
            quote!(run("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone")),
            quote!(run(&format!("DROP TABLE {name}"))),
            quote!(run("CREATE OR REPLACE VIEW v AS SELECT 1")),
            quote!(run("DROP MATERIALIZED VIEW v")),
            quote!(client.post(url).send()),
            quote!(client.request(Method::PUT, url)),
            quote!(tokio::fs::write(path, text)),
            quote!(OpenOptions::new().append(true).open(path)),
        ];
        for body in bodies {
            assert!(super::find(body.clone()).is_some(), "{body}");
        }
    }

    #[test]
    fn reads_are_left_alone() {
        let bodies = [
            quote!(db.query("SELECT * FROM t WHERE note = 'x; delete from t' FOR UPDATE")),
            quote!(bail!("update your profile first")),
            quote!(bail!("cannot delete from here")),
            quote!(cache.put(key, value)),
            quote!(lock.write().push(thread.post)),
            quote!(text.truncate(80)),
            quote!(fs::read_to_string(path)),
        ];
        for body in bodies {
            assert!(super::find(body.clone()).is_none(), "{body}");
        }
    }
}
