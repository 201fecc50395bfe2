//! Cedar deciding the same rule: the user holds the capability, and the row is among ten that have
//! been read. It runs no tool and keeps no record.

use std::hint::black_box;

use cedar_policy::{
    Authorizer, Context, Decision, Entities, EntityId, EntityTypeName, EntityUid, PolicySet, Request,
    RestrictedExpression,
};

use crate::{Contestant, contestant};

const POLICY: &str = r#"
    permit (principal, action == Action::"annotate", resource)
    when { principal.capabilities.contains("annotate") && context.read.contains(resource) };
"#;

const USERS: &str =
    r#"[{"uid": {"type": "User", "id": "alice"}, "attrs": {"capabilities": ["annotate"]}, "parents": []}]"#;

pub fn deciding(prebuilt: bool) -> Contestant {
    let (policies, users) =
        (POLICY.parse::<PolicySet>().unwrap(), Entities::from_json_str(USERS, None).unwrap());
    let [user, action] =
        [r#"User::"alice""#, r#"Action::"annotate""#].map(|uid| uid.parse::<EntityUid>().unwrap());
    let row_type: EntityTypeName = "Row".parse().unwrap();
    let row = move |id: u64| {
        EntityUid::from_type_name_and_id(row_type.clone(), EntityId::new(format!("users/{id}")))
    };
    let read: Vec<_> = (42..52).map(&row).collect();
    let request = move || {
        let read =
            RestrictedExpression::new_set(read.iter().cloned().map(RestrictedExpression::new_entity_uid));
        let context = Context::from_pairs([("read".to_owned(), read)]).unwrap();
        Request::new(user.clone(), action.clone(), row(black_box(42)), context, None).unwrap()
    };
    let (ready, authorizer) = (request(), Authorizer::new());
    contestant(async move || {
        let built = (!prebuilt).then(&request);
        let response = authorizer.is_authorized(built.as_ref().unwrap_or(&ready), &policies, &users);
        assert_eq!(response.decision(), Decision::Allow);
    })
}
