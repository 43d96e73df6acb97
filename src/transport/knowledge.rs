//! What has been learnt about a server. It is plain data, so a Worker can share it between requests.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use crate::protocol::param_headers::ParamHeader;

#[derive(Clone, Copy, PartialEq)]
pub enum Era {
    Handshake,
    Modern,
}

#[derive(Default)]
pub struct Knowledge {
    pub era: Cell<Option<Era>>,
    /// Only the tools that have any.
    pub param_headers: RefCell<HashMap<String, Rc<[ParamHeader]>>>,
    /// Whether each listed tool only reads, and until when that may be believed.
    pub read_only: RefCell<HashMap<String, (bool, u64)>>,
    /// Counts announced changes, so that a list which crossed one is not believed.
    pub tool_changes: Cell<u64>,
}

impl Knowledge {
    pub fn tools_changed(&self) {
        self.read_only.take();
        self.tool_changes.set(self.tool_changes.get() + 1);
    }
}
