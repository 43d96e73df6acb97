//! What one request, or one object, finds out as it goes.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use super::{account::Account, link::RemoteStreams};
use crate::host::Flight;

#[derive(Default)]
pub struct Notes {
    pub account: Cell<Account>,
    /// The caller's, once it has been let in.
    pub subject: RefCell<Option<String>>,
    /// What the log calls the session. Its id would let a reader of the log into it.
    pub session_label: RefCell<Option<String>>,
    /// What the upstream's latest refusals asked for with `insufficient_scope`.
    pub lacking_scopes: RefCell<Option<BTreeSet<String>>>,
    /// A fetch of the issuer's keys, which may outlast the response.
    pub key_fetch: Flight<()>,
    /// Only an object has them.
    pub remote_streams: OnceCell<Rc<RemoteStreams>>,
}
