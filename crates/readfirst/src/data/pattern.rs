//! Resource patterns, as [`Scope`](super::scope::Scope) documents them.

use super::resource::Resource;

pub(crate) fn matches(pattern: &str, resource: &Resource) -> bool {
    if pattern == "*" || pattern == resource.as_str() {
        return true;
    }
    let Some((kind, id)) = pattern.split_once(':') else { return false };
    if kind != resource.kind() {
        return false;
    }
    if id == "*" || id == "**" {
        return true;
    }
    let mut segments = resource.id().split('/');
    let mut wanted = id.split('/').peekable();
    while let Some(want) = wanted.next() {
        // A backend may resolve `..`, so a wildcard that took it would lead out of its prefix.
        match want {
            "**" if wanted.peek().is_none() => return segments.all(|segment| segment != ".."),
            "*" if segments.next().is_some_and(|segment| segment != "..") => {}
            literal if literal != "*" && segments.next() == Some(literal) => {}
            _ => return false,
        }
    }
    segments.next().is_none()
}

/// Whether `pattern` could match any resource of type `kind`.
pub(crate) fn admits_kind(pattern: &str, kind: &str) -> bool {
    pattern == "*" || pattern.split(':').next() == Some(kind)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn patterns_match_whole_segments() {
        let cases = [
            ("*", "a:b", true),
            ("db:users", "db:users", true),
            ("db:users", "db:users_archive", false),
            ("db:users", "db:users/1", false),
            ("db:users*", "db:users_archive", false),
            ("db", "db:users", false),
            ("db:*", "db:a/b", true),
            ("db:**", "db:../b", true),
            ("db:*", "dbx:a", false),
            ("f:src/*", "f:src/a", true),
            ("f:src/*", "f:src/a/b", false),
            ("f:src/*", "f:src", false),
            ("f:src/*", "f:src/..", false),
            ("f:*/mod", "f:a/mod", true),
            ("f:src/**", "f:src", true),
            ("f:src/**", "f:src/a/b", true),
            ("f:src/**", "f:src-old/a", false),
            ("f:src/**", "f:src/../secret", false),
            ("f:src/**/x", "f:src/a/y", false),
        ];
        for (pattern, resource, expected) in cases {
            assert_eq!(matches(pattern, &resource.into()), expected, "{pattern} on {resource}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn a_subtree_pattern_admits_only_its_subtree(root in "[ab]{1,2}", id in "[ab/.*:]{0,8}") {
            let inside = (id == root || id.starts_with(&format!("{root}/"))) && !id.split('/').any(|s| s == "..");
            prop_assert_eq!(matches(&format!("f:{root}/**"), &Resource::new("f", &id)), inside);
        }
    }
}
