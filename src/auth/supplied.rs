//! Headers from a command or a callback, asked for again when they expire or are refused.

use std::{cell::RefCell, rc::Rc};

use super::lifetime::Lifetime;
use crate::{
    error::{Code, Result},
    host::{Flight, Host, Level, Source},
    net::Headers,
};

pub struct Issued {
    pub headers: Headers,
    lifetime: Lifetime,
}

pub struct Supplied {
    host: Rc<Host>,
    source: Rc<dyn Source>,
    latest: RefCell<Option<Rc<Issued>>>,
    reading: Flight<Rc<Issued>>,
}

impl Supplied {
    pub fn new(host: &Rc<Host>, source: Rc<dyn Source>) -> Rc<Self> {
        Rc::new(Self { host: host.clone(), source, latest: RefCell::default(), reading: Flight::default() })
    }

    pub async fn current(self: &Rc<Self>) -> Result<Rc<Issued>> {
        let latest = self.latest.borrow().clone().filter(|_| !self.source.is_outdated());
        match latest {
            Some(issued) if !issued.lifetime.is_due(self.host.unix_ms()) => Ok(issued),
            latest => match (self.read().await, latest) {
                (Err(error), Some(usable)) if !usable.lifetime.is_over(self.host.unix_ms()) => {
                    self.host.log(Level::Warn, self.host.explain(&error).to_string());
                    Ok(usable)
                }
                (outcome, _) => outcome,
            },
        }
    }

    /// Headers newer than the ones that were refused.
    pub async fn replace(self: &Rc<Self>, refused: &Rc<Issued>) -> Result<Rc<Issued>> {
        let newer = self.latest.borrow().clone().filter(|latest| !Rc::ptr_eq(latest, refused));
        match newer {
            Some(newer) => Ok(newer),
            None => self.read().await,
        }
    }

    async fn read(self: &Rc<Self>) -> Result<Rc<Issued>> {
        let (this, is_routine) = (self.clone(), self.source.is_outdated());
        let work = async move {
            let text = this.source.read().await?;
            let unusable = |cause| Code::CredentialFailed.error(format!("The supplied headers are unusable. {cause}."));
            let headers =
                Headers::parse_fields(&text).and_then(|fields| Headers::checked(&fields)).map_err(unusable)?;
            headers.iter().for_each(|(_, value)| this.host.secrets.add(value));
            // A request that is under way must be able to tell that what it carried is still the latest.
            let unchanged = this.latest.borrow().clone().filter(|it| it.headers.as_wire() == headers.as_wire());
            if let Some(unchanged) = unchanged.filter(|_| is_routine) {
                return Ok(unchanged);
            }
            let token = headers.get("authorization").and_then(|value| value.rsplit(' ').next()).unwrap_or_default();
            let lifetime = Lifetime::of_jwt(this.host.unix_ms(), token);
            Ok(this.latest.borrow_mut().insert(Rc::new(Issued { headers, lifetime })).clone())
        };
        self.reading.join(&self.host.tasks, || work).await
    }
}
