use mcp_gangway::jsonrpc::{Message, unquote};
use proptest::{collection::vec, prelude::*};
use serde_json::json;

use crate::{
    envelope::{assert_agrees, body_key, tree},
    inputs::{id, key, message, value},
    runner::check,
};

#[derive(Clone, Debug)]
enum Edit {
    Set(String, String),
    Remove(String),
    SetId(String),
}

fn edit() -> impl Strategy<Value = Edit> {
    let name = || key().prop_map(|json| unquote(&json).unwrap().into_owned());
    prop_oneof![
        (name(), value()).prop_map(|(key, json)| Edit::Set(key, json)),
        name().prop_map(Edit::Remove),
        id().prop_map(Edit::SetId),
    ]
}

#[test]
fn splicing_does_what_editing_a_tree_does() {
    check((message(), vec(edit(), 1..8)), |(text, edits)| {
        let (mut expected, mut message) = (tree(&text), Message::parse(text).unwrap());
        let body = body_key(message.kind());
        for edit in edits {
            match edit {
                Edit::Set(key, json) => {
                    message.set(&key, &json);
                    if !expected[body].is_object() {
                        expected[body] = json!({});
                    }
                    expected[body][key] = tree(&json);
                }
                Edit::Remove(key) => {
                    message.remove(&key);
                    expected.get_mut(body).and_then(|body| body.as_object_mut()?.remove(&key));
                }
                Edit::SetId(json) => {
                    message.set_id(&json);
                    expected["id"] = tree(&json);
                }
            }
            prop_assert_eq!(&tree(message.as_str()), &expected);
            assert_agrees(&message);
        }
        Ok(())
    });
}

#[test]
fn an_edit_keeps_the_bytes_of_other_members() {
    check((message(), value(), id()), |(text, json, id)| {
        let mut message = Message::parse(text).unwrap();
        let others = |message: &Message| ["b", "id", "_meta"].map(|key| message.get(key).map(String::from));
        let before = others(&message);
        message.set("a", &json);
        message.set_id(&id);
        message.remove("method");
        prop_assert_eq!(others(&message), before);
        Ok(())
    });
}
