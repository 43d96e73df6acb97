//! What the server said last time, kept beside the sign-in so that it can be said again during the next.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use crate::{
    auth::oauth::OAuth,
    host::Host,
    jsonrpc::{Array, Kind, Message, Object, quote},
    limits,
    protocol::{self, CATALOGS, method},
};

pub struct Remembered {
    host: Rc<Host>,
    oauth: Rc<OAuth>,
    /// The pages so far of each list that the client is reading.
    unfinished: RefCell<BTreeMap<String, Array>>,
}

impl Remembered {
    pub fn new(host: &Rc<Host>, oauth: &Rc<OAuth>) -> Self {
        Self { host: host.clone(), oauth: oauth.clone(), unfinished: RefCell::default() }
    }

    fn keep(&self, method: &str, result: String) {
        let (oauth, method) = (self.oauth.clone(), method.to_owned());
        self.host.tasks.detach(async move { oauth.remember_result(&method, result).await });
    }

    pub fn note_opening(&self, method: &str, answer: &Message) {
        if let Some(result) = answer.body().filter(|_| answer.kind() == Kind::Result) {
            self.keep(method, result.to_owned());
        }
    }

    /// Only a list that was read from its first page to its last is kept, and only a small one.
    pub fn note_page(&self, request: &Message, page: &Message) {
        let Some(member) = protocol::list_member(request.method()).filter(|_| page.kind() == Kind::Result) else {
            return;
        };
        let earlier = self.unfinished.borrow_mut().remove(request.method());
        let Some(mut items) = (if request.get("cursor").is_none() { Some(Array::default()) } else { earlier }) else {
            return;
        };
        if !self.oauth.has_token() || items.bytes() + page.as_str().len() > limits::DOCUMENT_BYTES {
            return;
        }
        page.elements(member).for_each(|json| items.push(json));
        if page.text("nextCursor").is_some_and(|cursor| !cursor.is_empty()) {
            self.unfinished.borrow_mut().insert(request.method().to_owned(), items);
        } else {
            self.keep(request.method(), items.json());
        }
    }

    /// The JSON text of a list's items.
    pub async fn items(&self, method: &str) -> Option<String> {
        self.oauth.recall_result(method).await.filter(|json| json.starts_with('[') && crate::jsonrpc::is_json(json))
    }

    /// An answer to `initialize` or `server/discover` that promises to announce the real lists.
    pub async fn opening_answer(&self, request: &Message) -> Message {
        let remembered = self.oauth.recall_result(request.method()).await;
        let known = Object::or_empty(remembered.as_deref());
        let declared = known.object("capabilities");
        let offered = CATALOGS.iter().filter(|catalog| known.is_empty() || declared.get(catalog.name).is_some());
        let announcing = |name| declared.object(name).with("listChanged", "true").json();
        let capabilities = offered.fold(declared.clone(), |all, it| all.with(it.name, announcing(it.name))).json();
        let result = known.clone().with("capabilities", capabilities);
        if request.method() == method::DISCOVER {
            let versions =
                known.get("supportedVersions").map_or(format!("[{}]", quote(protocol::MODERN)), String::from);
            let mut answer = request.reply(&result.with("supportedVersions", versions).with("ttlMs", "0").json());
            protocol::complete_result(&mut answer, method::DISCOVER);
            return answer;
        }
        // The client may be older than the one that the server last spoke to.
        let proposed = protocol::agreeable_version(request);
        let version = quote(known.text("protocolVersion").as_deref().map_or(proposed, |known| known.min(proposed)));
        let server = known.get("serverInfo").unwrap_or(protocol::OWN_INFO);
        request.reply(&result.with("protocolVersion", version).with("serverInfo", server).json())
    }
}
