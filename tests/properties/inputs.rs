//! Generators. JSON is written as text, with the spacing, escapes and repeated keys that a tree cannot hold.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

/// Cuts bytes into chunks, some of them empty.
pub fn chunks<'a>(bytes: &'a [u8], cuts: &[Index]) -> Vec<&'a [u8]> {
    let mut offsets: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len() + 1)).chain([0, bytes.len()]).collect();
    offsets.sort();
    offsets.windows(2).map(|pair| &bytes[pair[0]..pair[1]]).collect()
}

pub fn cuts() -> impl Strategy<Value = Vec<Index>> {
    vec(any::<Index>(), 0..24)
}

pub fn one_of(texts: &'static [&'static str]) -> BoxedStrategy<String> {
    select(texts).prop_map(String::from).boxed()
}

/// Any sequence of the pieces that mean something to a parser.
pub fn pieces(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

fn spaced(json: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let space = || select(&["", "", "", " ", "\r\n", "\t"][..]);
    (space(), json, space()).prop_map(|(before, json, after)| format!("{before}{json}{after}"))
}

fn string() -> impl Strategy<Value = String> {
    let inside = &["a", "id", "é", "🙂", "{", "}", "[", "]", ",", ":", " ", r"\\", r#"\""#, r"\n", r"\u0061"];
    pieces(inside, 5).prop_map(|text| format!("\"{text}\""))
}

pub fn key() -> BoxedStrategy<String> {
    one_of(&[r#""a""#, r#""\u0061""#, r#""b""#, r#""id""#, r#""method""#, r#""_meta""#, r#""}""#, r#""é\"""#, r#""""#])
}

pub fn id() -> BoxedStrategy<String> {
    prop_oneof![string(), any::<i64>().prop_map(|id| id.to_string()), one_of(&["0", "1.5", "1e3", "-2.0"])].boxed()
}

fn member(key: BoxedStrategy<String>, value: BoxedStrategy<String>) -> BoxedStrategy<String> {
    (spaced(key), spaced(value)).prop_map(|(key, value)| format!("{key}:{value}")).boxed()
}

fn object(value: BoxedStrategy<String>) -> BoxedStrategy<String> {
    spaced(vec(member(key(), value), 0..4).prop_map(|all| all.join(","))).prop_map(|all| format!("{{{all}}}")).boxed()
}

pub fn value() -> BoxedStrategy<String> {
    let array = |inner| vec(spaced(inner), 0..3).prop_map(|all| format!("[{}]", all.join(",")));
    let leaf = prop_oneof![id(), one_of(&["null", "true", "false"])];
    leaf.prop_recursive(3, 12, 3, move |inner| prop_oneof![object(inner.clone()), array(inner)]).boxed()
}

fn named(keys: &'static [&'static str], value: BoxedStrategy<String>) -> BoxedStrategy<String> {
    member(one_of(keys), value)
}

fn shuffled(members: impl Strategy<Value = Vec<String>>) -> impl Strategy<Value = String> {
    spaced(members.prop_shuffle().prop_map(|members| format!("{{{}}}", members.join(","))))
}

fn valid_members() -> impl Strategy<Value = Vec<String>> {
    let id = || named(&[r#""id""#, r#""\u0069d""#], id());
    let method = || named(&[r#""method""#, r#""metho\u0064""#], string().boxed());
    let body = |keys| named(keys, prop_oneof![4 => object(value()), 1 => value()].boxed());
    let error = one_of(&[r#"{"code":-1,"message":"m"}"#, r#"{ "data":{"code":"}"}, "message":"", "code":7.0 }"#]);
    let shape = prop_oneof![
        vec![id(), method(), body(&[r#""params""#])],
        vec![id(), method()],
        vec![method(), body(&[r#""params""#])],
        vec![id(), body(&[r#""result""#])],
        vec![id(), named(&[r#""error""#], error)],
    ];
    (shape, vec(named(&[r#""other""#], value()), 0..2))
        .prop_map(|(shape, others)| [shape, others, vec![r#""jsonrpc":"2.0""#.into()]].concat())
}

pub fn message() -> impl Strategy<Value = String> {
    shuffled(valid_members())
}

/// A message with members repeated, missing or of the wrong type, and sometimes with its text damaged.
pub fn near_message() -> impl Strategy<Value = String> {
    let keys = &[r#""jsonrpc""#, r#""id""#, r#""method""#, r#""params""#, r#""result""#, r#""error""#, r#""ID""#];
    let members =
        (valid_members(), vec(named(keys, value()), 0..2), 0..12usize).prop_map(|(valid, extra, left_out)| {
            valid.into_iter().enumerate().filter(|(at, _)| *at != left_out).map(|(_, it)| it).chain(extra).collect()
        });
    let damage = (any::<Index>(), 0..2usize, pieces(&["\"", "\\", "{", "}", "]", ",", ":", "\n", "0"], 2));
    (shuffled(members), prop::option::weighted(0.3, damage)).prop_map(|(text, damage)| {
        let Some((at, removed, added)) = damage else { return text };
        let at = at.index(text.chars().count());
        text.chars().take(at).chain(added.chars()).chain(text.chars().skip(at + removed)).collect()
    })
}
