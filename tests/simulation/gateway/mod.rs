//! The gateway between several callers and one server, with failing storage and evicted objects.

mod caller;
mod limits;
mod ports;
mod promises;
mod runtime;

use std::rc::Rc;

use caller::{Caller, Way};
use mcp_gangway::{host::Response, secret::base64url};
use p256::ecdsa::{Signature, SigningKey, signature::Signer};
use runtime::Runtime;
use serde_json::json;

use crate::{
    network::{Arrival, Network},
    outlet::json_body,
    server::{Kind, Server},
    stage::{URL, bearer},
    world::World,
};

const ISSUER: &str = "https://issuer.test";
const HOUR_MS: u64 = 3_600_000;

pub struct Scene {
    world: Rc<World>,
    runtime: Rc<Runtime>,
    server: Rc<Server>,
    network: Rc<Network>,
    key: SigningKey,
}

impl Scene {
    /// `intercept` may answer in the server's place.
    fn new(seed: u64, kind: Kind, jobs: usize, intercept: impl Fn(&Arrival) -> Option<Response> + 'static) -> Self {
        let (world, key) = (World::new(seed), SigningKey::from_slice(&[7; 32]).unwrap());
        let point = key.verifying_key().to_sec1_point(false);
        let jwk = json!({ "kty": "EC", "x": base64url(point.x().unwrap()), "y": base64url(point.y().unwrap()) });
        let server = Server::new(&world, kind, false, jobs);
        let own = server.clone();
        let network = Network::new(
            &world,
            Rc::new(move |arrival| {
                assert!(!arrival.headers.as_wire().contains("eyJ"), "promise 5: a caller's token has left the gateway");
                if arrival.url.as_str().starts_with(ISSUER) {
                    assert_eq!(arrival.headers.get("authorization"), None, "promise 5");
                    return json_body(200, json!({ "keys": [jwk] }));
                }
                // The gateway's header is fixed, so a token that the server has withdrawn counts again next time.
                own.token.set(0);
                intercept(arrival).unwrap_or_else(|| own.handle(arrival))
            }),
        );
        let options = json!({
            "upstream": { "url": URL, "headers": { "authorization": bearer(0) }, "oauth": null },
            "jwt": { "issuer": ISSUER, "audience": "gateway", "jwksUrl": format!("{ISSUER}/keys") },
        });
        Self { runtime: Runtime::new(&world, network.clone(), &options), world, server, network, key }
    }

    fn caller(&self, subject: &str, way: Way) -> Rc<Caller> {
        let claims = json!({ "iss": ISSUER, "aud": "gateway", "sub": subject, "exp": 9_000_000_000_u64 });
        let signed = [json!({ "alg": "ES256" }), claims].map(|part| base64url(part.to_string())).join(".");
        let signature: Signature = self.key.sign(signed.as_bytes());
        Caller::new(&self.runtime, way, format!("{signed}.{}", base64url(signature.to_bytes())))
    }
}
