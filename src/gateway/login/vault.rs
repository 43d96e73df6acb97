//! A person's Durable Object, which alone holds their refresh tokens. `docs/team-gateway.md` describes the format.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    future::ready,
    rc::Rc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Claims, Login,
    orders::{self, ApprovedClient, Order, Standing},
    redirects::Party,
    shelf::{Entries, Shelf},
};
use crate::{
    config::Config,
    error::{Code, Result},
    gateway::{RequestContext, access::digest, renewal::header_other_than, reply::Reply, upstream::Credential},
    host::{Flight, Level, Pending},
};

const DAY_MS: u64 = 24 * 3_600_000;
/// How long a person stays in without the provider's word, because it is down or gives no refresh token.
const UNCONFIRMED_MS: u64 = DAY_MS;
/// How long a call waits for the provider's word on a person who is in anyway.
const RECHECK_PATIENCE: Duration = Duration::from_secs(5);
/// The authorization server's grants last 30 days.
const CONSENT_MS: u64 = 31 * DAY_MS;
const CLIENTS: usize = 100;
const SCOPES: usize = 100;
/// Its place among the sign-ins, where each server's is `server:` and its name.
const PROVIDER: &str = "provider";

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// `None` once the provider has ended the sign-in.
    membership: Option<Membership>,
    clients: Vec<ApprovedClient>,
    sign_ins: BTreeMap<String, Entries>,
    /// By server.
    wider_scopes: BTreeMap<String, BTreeSet<String>>,
}

/// What the provider last said of the person.
#[derive(Clone, Serialize, Deserialize)]
struct Membership {
    claims: Claims,
    header_digest: String,
    is_renewable: bool,
    confirmed_ms: u64,
    asked_ms: u64,
}

/// A Durable Object's part in this.
#[derive(Default)]
pub struct VaultObject {
    vault: Rc<RefCell<Option<Rc<Vault>>>>,
    loading: Flight<Rc<Vault>>,
}

impl VaultObject {
    pub async fn serve(&self, context: &RequestContext, sealed_order: &str, reply: &Reply) {
        let outcome = self.obey(context, sealed_order).await;
        reply.json(200, json!(outcome).to_string().as_bytes());
        // The object must not rest during a refresh, or a rotated token would be lost.
        let vault = self.vault.borrow().clone();
        if let Some(vault) = vault {
            vault.settle().await;
        }
    }

    async fn obey(&self, context: &RequestContext, sealed_order: &str) -> Result<Value> {
        let opened = context.gateway.required_login()?.keys.open(orders::SEALED_AS, sealed_order);
        let (person, order) = opened.ok_or_else(|| Code::Internal.error("A person's object has other keys."))?;
        let loaded = self.vault.borrow().clone();
        let (context, slot) = (context.clone(), self.vault.clone());
        let tasks = context.host.tasks.clone();
        let load = async move {
            let vault = Vault::load(context, person).await?;
            slot.replace(Some(vault.clone()));
            Ok(vault)
        };
        let vault = match loaded {
            Some(vault) => vault,
            None => self.loading.join(&tasks, || load).await?,
        };
        vault.obey(order).await
    }
}

struct Vault {
    context: RequestContext,
    person: String,
    stored: RefCell<Stored>,
    /// One OAuth client for each sign-in, so each is refreshed one request at a time.
    parties: RefCell<BTreeMap<String, Rc<Party>>>,
    rechecking: Flight<()>,
}

/// Each key has its own place, so what a forgotten key has sealed is never written over.
fn places(login: &Login) -> impl Iterator<Item = String> {
    login.keys.pseudonyms("vault").map(|name| format!("vault.{name}"))
}

fn sealed_as(person: &str) -> String {
    format!("vault {person}")
}

fn place_of(server: &str) -> String {
    format!("server:{server}")
}

impl Vault {
    /// What an older key has sealed is sealed anew.
    async fn load(context: RequestContext, person: String) -> Result<Rc<Self>> {
        let (stored, parties, rechecking) = Default::default();
        let vault = Rc::new(Self { context, person, stored, parties, rechecking });
        let (login, store) = (vault.context.gateway.required_login()?, &vault.context.host.ports.store);
        for (index, place) in places(login).enumerate() {
            let Some(sealed) = store.get(&place).await? else { continue };
            let unreadable =
                || Code::StoreFailed.error("A person's record is damaged or of a newer format. It is kept.");
            vault.stored.replace(login.keys.open(&sealed_as(&vault.person), &sealed).ok_or_else(unreadable)?);
            if index > 0 {
                vault.save().await?;
                store.delete(&place).await?;
            }
            break;
        }
        Ok(vault)
    }

    fn save(&self) -> Pending<()> {
        let begun = self.context.gateway.required_login().and_then(|login| {
            let sealed = login.keys.seal(&sealed_as(&self.person), &*self.stored.borrow())?;
            Ok(self.context.host.ports.store.set(&places(login).next().unwrap_or_default(), &sealed))
        });
        begun.unwrap_or_else(|error| Box::pin(ready(Err(error))))
    }

    fn change(&self, edit: impl FnOnce(&mut Stored)) -> Pending<()> {
        edit(&mut self.stored.borrow_mut());
        self.save()
    }

    fn party(self: &Rc<Self>, place: &str, config: &Rc<Config>) -> Result<Rc<Party>> {
        if let Some(party) = self.parties.borrow().get(place) {
            return Ok(party.clone());
        }
        let (this, own_place) = (Rc::downgrade(self), place.to_owned());
        let save = move |entries| match this.upgrade() {
            Some(this) => this.change(|stored| drop(stored.sign_ins.insert(own_place.clone(), entries))),
            None => Box::pin(ready(Err(Code::Closed.error("The person's object has ended.")))),
        };
        let entries = self.stored.borrow().sign_ins.get(place).cloned().unwrap_or_default();
        let party = Rc::new(Party::new(&self.context, config, Shelf::new(entries, Some(Box::new(save))), None)?);
        self.parties.borrow_mut().insert(place.to_owned(), party.clone());
        Ok(party)
    }

    fn server(self: &Rc<Self>, name: &str) -> Result<Rc<Party>> {
        match self.context.gateway.upstream(name).map(|upstream| &upstream.credential) {
            Some(Credential::Personal(config)) => self.party(&place_of(name), config),
            _ => Err(Code::Internal.error("People do not connect this server.")),
        }
    }

    /// Puts another sign-in in a place, or none. It is not saved yet.
    fn replace_sign_in(&self, place: &str, entries: Option<Entries>) {
        self.parties.borrow_mut().remove(place).inspect(|party| party.shelf.stop_saving());
        let sign_ins = &mut self.stored.borrow_mut().sign_ins;
        match entries {
            Some(entries) => sign_ins.insert(place.to_owned(), entries),
            None => sign_ins.remove(place),
        };
    }

    async fn settle(&self) {
        self.rechecking.landed().await;
        let parties: Vec<_> = self.parties.borrow().values().cloned().collect();
        for party in parties {
            party.oauth.settle().await;
        }
    }

    async fn obey(self: &Rc<Self>, order: Order) -> Result<Value> {
        match order {
            Order::SignIn { entries, header } => self.sign_in(entries, &header).await?,
            Order::Standing => return Ok(json!(self.standing().await?)),
            Order::Approve(client) => self.change(|stored| approve(&mut stored.clients, client)).await?,
            Order::Revoke { consent } => {
                self.change(|stored| stored.clients.retain(|it| it.consent != consent)).await?
            }
            Order::Connected => return Ok(json!(self.connected().await?)),
            Order::Connect { server, entries } => {
                self.replace_sign_in(&place_of(&server), Some(entries));
                self.save().await?;
            }
            Order::Disconnect { server } => return Ok(json!(self.disconnect(&server).await?)),
            Order::Header { server, spent } => return Ok(json!(self.header(&server, spent.as_deref()).await?)),
            Order::Widen { server, scope } => self.widen(server, &scope).await?,
            Order::WiderScope { server } => return Ok(json!(self.stored.borrow().wider_scopes.get(&server))),
        }
        Ok(Value::Null)
    }

    async fn sign_in(self: &Rc<Self>, entries: Entries, header: &str) -> Result<()> {
        let (login, now_ms) = (self.context.gateway.required_login()?, self.context.host.unix_ms());
        let claims = login.options.claims_in(header, now_ms);
        let claims = claims.ok_or_else(|| Code::SignInFailed.error("The ID token has expired."))?;
        self.replace_sign_in(PROVIDER, Some(entries));
        let is_renewable = self.party(PROVIDER, &login.provider)?.is_renewable().await?;
        let header_digest = digest(&[header]);
        let membership = Membership { claims, header_digest, is_renewable, confirmed_ms: now_ms, asked_ms: now_ms };
        self.change(|stored| stored.membership = Some(membership)).await
    }

    /// Asks the provider first, if that is due.
    async fn standing(self: &Rc<Self>) -> Result<Option<Standing>> {
        let (login, host) = (self.context.gateway.required_login()?, &self.context.host);
        let is_lapsed = |membership: &Membership| host.unix_ms() > membership.confirmed_ms + UNCONFIRMED_MS;
        let membership = self.stored.borrow().membership.clone();
        if let Some(known) = membership.filter(|known| known.is_renewable) {
            let recheck = || self.rechecking.join(&host.tasks, || self.clone().recheck(known.clone()));
            if is_lapsed(&known) {
                recheck().await?;
            } else if host.unix_ms() > known.asked_ms + login.options.recheck_ms() || self.rechecking.is_under_way() {
                host.within(RECHECK_PATIENCE, recheck()).await;
            }
        }
        let stored = self.stored.borrow();
        let is_current = |client: &&ApprovedClient| host.unix_ms() < client.approved_ms + CONSENT_MS;
        Ok(stored.membership.as_ref().filter(|membership| !is_lapsed(membership)).map(|membership| Standing {
            claims: membership.claims.clone(),
            clients: stored.clients.iter().filter(is_current).cloned().collect(),
        }))
    }

    /// A provider refuses the refresh token of a person whom it has removed, and gives the others' newest claims.
    async fn recheck(self: Rc<Self>, known: Membership) -> Result<()> {
        let (login, host) = (self.context.gateway.required_login()?, &self.context.host);
        let party = self.party(PROVIDER, &login.provider)?;
        let outcome = header_other_than(&party.credentials, &login.provider.url, Some(&known.header_digest)).await;
        let has_ended = !party.is_renewable().await?;
        if !self.parties.borrow().get(PROVIDER).is_some_and(|current| Rc::ptr_eq(current, &party)) {
            // The person has signed in anew meanwhile.
            return Ok(());
        }
        if has_ended {
            self.replace_sign_in(PROVIDER, None);
            return self.change(|stored| (stored.membership, stored.clients) = (None, Vec::new())).await;
        }
        let mut membership = Membership { asked_ms: host.unix_ms(), ..known };
        if let Ok(header) = &outcome {
            // A provider need not send an ID token again.
            let newer = login.options.claims_in(header, host.unix_ms());
            if let Some(claims) = newer.filter(|claims| claims.get("sub") == membership.claims.get("sub")) {
                membership.claims = claims;
            }
            (membership.header_digest, membership.confirmed_ms) = (digest(&[header]), host.unix_ms());
        }
        self.change(|stored| stored.membership = Some(membership)).await?;
        outcome.map(drop).map_err(|cause| {
            let error = party.host.explain(&cause).during("The provider could not confirm a person");
            host.log(Level::Warn, &error.message);
            error
        })
    }

    async fn connected(self: &Rc<Self>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for upstream in self.context.gateway.upstreams.iter().filter(|upstream| upstream.is_personal()) {
            if self.server(&upstream.name)?.oauth.status().await?.signed_in {
                names.push(upstream.name.clone());
            }
        }
        Ok(names)
    }

    async fn disconnect(self: &Rc<Self>, server: &str) -> Result<bool> {
        // The tokens are forgotten at once, however long their revocation takes.
        let party = self.server(server)?;
        self.replace_sign_in(&place_of(server), None);
        self.change(|stored| drop(stored.wider_scopes.remove(server))).await?;
        Ok(party.oauth.logout().await?.revoked)
    }

    async fn header(self: &Rc<Self>, server: &str, spent: Option<&str>) -> Result<String> {
        let party = self.server(server)?;
        header_other_than(&party.credentials, &party.config.url, spent).await.map_err(|error| match error.code {
            Code::Unauthorized => Code::SignInPending.error("The person has not connected the server."),
            _ => party.host.explain(&error),
        })
    }

    async fn widen(self: &Rc<Self>, server: String, missed: &str) -> Result<()> {
        let granted = self.server(&server)?.oauth.status().await?.stored.map(|stored| stored.scope).unwrap_or_default();
        let scopes =
            granted.split_whitespace().chain(missed.split_whitespace()).take(SCOPES).map(String::from).collect();
        self.change(|stored| drop(stored.wider_scopes.insert(server, scopes))).await
    }
}

/// A client's new approval takes the place of its old one, as its new grant does.
fn approve(clients: &mut Vec<ApprovedClient>, client: ApprovedClient) {
    clients.retain(|other| (&other.client_id, &other.redirect_uri) != (&client.client_id, &client.redirect_uri));
    clients.insert(0, client);
    clients.truncate(CLIENTS);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change to any of this costs everyone their connections.
    #[test]
    fn a_record_of_format_1_is_found_and_opens_whole() {
        let sealed = "1.BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcH8CrKM64U6kthCKvR0sARxPqS115WV61JJoLMqS_FyscRygGAPqRD44liOnlBLvrnr5\
            pQonk2JOMG5rQR-UTK8okzxCQ--WRuzOrYbqTFOqibw4M10x43sMblzOovmPFGlADXltNJbn0SN0Sa-0B-C_nkKUe9p6MIY1c5YO\
            dYA-q_ttbq-f2LS48vYaFEvaGlj0qgEyZpqous7MjYVYfWt7BXtWrK9lSZxkgMFTgjbF09DrN2q1TMXOKEEVQChONkbpiMSPVYkJ\
            _Ahb44nJsj4MvP25Snl-7OW-tyoFu1gl_BoI9bRC2CSGg-mrBFeMyAlvW_Fspqd-7tXJzKJ1nrRlQi_uCUtZgRVuWxqBpH-xnM5Y\
            AL";
        let (keys, allow) = (["a".repeat(32)], json!({ "everyone": true }));
        let options = json!({ "issuer": "https://id.example", "clientId": "x", "keys": keys, "allow": allow });
        let login = Login::new(serde_json::from_value(options).unwrap()).unwrap();
        assert_eq!(Vec::from_iter(places(&login)), ["vault.KhuO0LZ9GAw6GmDAmtrUXX"]);
        let stored: Stored = login.keys.open(&sealed_as(&login.person("ada")), sealed).unwrap();
        assert_eq!(stored.membership.unwrap().claims["sub"], "ada");
        assert_eq!(stored.clients.first().unwrap().consent, "c");
        assert_eq!(stored.sign_ins[&place_of("a")]["k"], "v");
        assert!(stored.wider_scopes["a"].contains("s"));
        assert!(login.keys.open::<Stored>(&sealed_as(&login.person("bo")), sealed).is_none());
    }
}
