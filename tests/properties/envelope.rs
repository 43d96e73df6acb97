use mcp_gangway::{
    error::Code,
    jsonrpc::{Kind, Message, Parsed, is_json},
};
use proptest::prelude::*;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    inputs::{message, near_message, pieces},
    runner::check,
};

pub fn tree(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|cause| panic!("{cause} in {json}"))
}

pub fn body_key(kind: Kind) -> &'static str {
    match kind {
        Kind::Result => "result",
        Kind::Error => "error",
        Kind::Request | Kind::Notification => "params",
    }
}

fn kind_of(tree: &Value) -> Option<Kind> {
    let is_integer = |value: &Value| value.as_f64().is_some_and(|number| number.fract() == 0.0);
    let has_id = tree["id"].is_string() || tree["id"].is_number();
    match (tree.get("method"), tree.get("result"), tree.get("error")) {
        _ if tree["jsonrpc"] != "2.0" => None,
        (Some(Value::String(_)), ..) if tree.get("id").is_none() => Some(Kind::Notification),
        (Some(Value::String(_)), ..) if has_id => Some(Kind::Request),
        (None, Some(_), None) if has_id => Some(Kind::Result),
        (None, None, Some(error)) if is_integer(&error["code"]) && error["message"].is_string() => Some(Kind::Error),
        _ => None,
    }
}

/// Checks every part that the message has noted against a full parse of its text.
pub fn assert_agrees(message: &Message) {
    let whole = tree(message.as_str());
    assert_eq!(tree(message.id_json()), whole["id"]);
    assert_eq!(message.method(), whole["method"].as_str().unwrap_or_default());
    let body = whole.get(body_key(message.kind()));
    assert_eq!(message.body().map(tree).as_ref(), body);
    for key in ["a", "b", "id", "method", "_meta", "}", "é\"", "", "code"] {
        assert_eq!(message.get(key).map(tree).as_ref(), body.and_then(|body| body.get(key)), "{key}");
    }
}

#[test]
fn the_envelope_agrees_with_serde_json() {
    check(near_message(), |text| {
        match (Message::parse(text.clone()), serde_json::from_str::<Value>(&text)) {
            (Ok(message), Ok(whole)) => {
                prop_assert_eq!(Some(message.kind()), kind_of(&whole));
                assert_agrees(&message);
            }
            (Err(invalid), Ok(whole)) => {
                prop_assert_eq!((invalid.error.code, kind_of(&whole)), (Code::InvalidRequest, None));
            }
            // A tree also refuses valid JSON that it cannot hold, such as `1e999`.
            (parsed, Err(_)) => {
                let is_refused = parsed.is_err_and(|invalid| invalid.error.code == Code::ParseError);
                prop_assert_eq!(is_refused, serde_json::from_str::<IgnoredAny>(&text).is_err());
            }
        }
        Ok(())
    });
}

#[test]
fn a_message_leaves_as_it_came_but_for_line_breaks() {
    check(message(), |text| {
        let line = Message::parse(text.clone()).unwrap().into_line();
        prop_assert_eq!(String::from_utf8(line).unwrap(), text.trim_ascii_end().replace(['\r', '\n'], ""));
        Ok(())
    });
}

#[test]
fn bytes_that_are_not_utf8_are_a_parse_error() {
    check((message(), any::<prop::sample::Index>(), 0xf8..=0xffu8), |(text, at, byte)| {
        let mut bytes = text.into_bytes();
        bytes.insert(at.index(bytes.len()), byte);
        let codes: Vec<_> = Parsed::new(bytes).into_messages().map(|it| it.unwrap_err().error.code).collect();
        prop_assert_eq!(codes, [Code::ParseError]);
        Ok(())
    });
}

#[test]
fn an_error_code_is_an_integer_by_its_value_and_not_by_its_spelling() {
    for (code, expected) in [("-0", Some(0)), ("-32601.0", Some(-32601)), ("7e1", Some(70)), ("0.5", None)] {
        let parsed = Message::parse(format!(r#"{{"jsonrpc":"2.0","id":1,"error":{{"code":{code},"message":""}}}}"#));
        assert_eq!(parsed.ok().map(|message| message.error_code()), expected.map(Some), "{code}");
    }
}

fn assert_same_verdict(json: &str) {
    let wrapped = format!("[{json}]");
    assert_eq!(is_json(&wrapped), serde_json::from_str::<IgnoredAny>(&wrapped).is_ok(), "{json}");
}

#[test]
fn any_run_of_tokens_is_json_only_if_serde_json_says_so() {
    let tokens = &[
        "{", "}", "[", "]", ",", ":", "\"a\"", "\"a\":", " ", "\u{c}", "0", "1", "-", "+", ".", "e", "E", "true",
        "false", "null", "nul",
    ];
    check(pieces(tokens, 9), |json| {
        assert_same_verdict(&json);
        Ok(())
    });
}

#[test]
fn a_string_is_judged_alike_wherever_its_escapes_fall_in_a_block() {
    let sound = &["a", "é", "0123456", "\u{7f}", r"\\", r#"\""#, r"\/", r"\b\f\n\r\t", r"\u00aF", r"\ud800"];
    let doubtful = &["\\", "\"", "\u{0}", "\u{1f}", "\n", r"\u", r"\u12", "g", "f", r#"",""#];
    check((pieces(sound, 16), pieces(doubtful, 3), pieces(sound, 8)), |(before, odd, after)| {
        assert_same_verdict(&format!("\"{before}{odd}{after}\""));
        Ok(())
    });
}

#[test]
fn depth_does_not_overflow_the_stack() {
    assert_same_verdict(&("[{\"a\":".repeat(500_000) + "0" + &"}]".repeat(500_000)));
}
