//! The signer port, on WebCrypto.

use std::{cell::RefCell, rc::Rc};

use js_sys::{Array, Object, Promise, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{Algorithm, Crypto, CryptoKey, EcKeyImportParams, EcdsaParams, RsaHashedImportParams};

use super::Operations;
use crate::{
    error::{Code, Result},
    host::{Pending, Signer},
};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(thread_local_v2, js_name = crypto)]
    static CRYPTO: Crypto;
}

/// The last key used, with its PKCS #8. Requests may share a key, but not the promise of one.
pub type ImportedKey = RefCell<Option<(Vec<u8>, CryptoKey)>>;

#[derive(Clone)]
pub struct WebCrypto {
    pub operations: Rc<Operations>,
    pub imported: Rc<ImportedKey>,
}

impl WebCrypto {
    async fn finish(&self, begun: Result<Promise, JsValue>) -> Result<JsValue> {
        let promise = begun.unwrap_or_else(|thrown| Promise::reject(&thrown));
        self.operations.outcome_of(promise, Code::CredentialFailed).await
    }

    async fn import(&self, pkcs8: Vec<u8>, algorithm: &Object) -> Result<CryptoKey> {
        if let Some((known, key)) = &*self.imported.borrow()
            && *known == pkcs8
        {
            return Ok(key.clone());
        }
        let (bytes, usages) = (Uint8Array::from(pkcs8.as_slice()), Array::of1(&"sign".into()));
        let begun = CRYPTO.with(Crypto::subtle).import_key_with_object("pkcs8", &bytes, algorithm, false, &usages);
        let key: CryptoKey = self.finish(begun).await?.unchecked_into();
        self.imported.replace(Some((pkcs8, key.clone())));
        Ok(key)
    }

    /// WebCrypto reads the members that it needs, so one `algorithm` serves for the import and the signature.
    fn sign(&self, algorithm: Object, key: &[u8], message: &[u8]) -> Pending<Vec<u8>> {
        let (this, pkcs8, message) = (self.clone(), key.to_vec(), Uint8Array::from(message));
        Box::pin(async move {
            let key = this.import(pkcs8, &algorithm).await?;
            let begun = CRYPTO.with(Crypto::subtle).sign_with_object_and_buffer_source(&algorithm, &key, &message);
            Ok(Uint8Array::new(&this.finish(begun).await?).to_vec())
        })
    }
}

impl Signer for WebCrypto {
    fn sign_rs256(&self, key: &[u8], message: &[u8]) -> Pending<Vec<u8>> {
        let algorithm = RsaHashedImportParams::new_with_str("SHA-256");
        algorithm.unchecked_ref::<Algorithm>().set_name("RSASSA-PKCS1-v1_5");
        self.sign(algorithm.into(), key, message)
    }

    fn sign_es256(&self, key: &[u8], message: &[u8]) -> Pending<Vec<u8>> {
        let algorithm = EcdsaParams::new_with_str("ECDSA", "SHA-256");
        algorithm.unchecked_ref::<EcKeyImportParams>().set_named_curve("P-256");
        self.sign(algorithm.into(), key, message)
    }
}
