//! The algorithms that jsonwebtoken signs and verifies with.
//!
//! Its own backend brings HMAC and tables for every curve, which add a tenth to the module's download.

use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind, EncodingKey, Header, Validation,
    crypto::{CryptoProvider, JwtSigner, JwtVerifier, KeyUtils},
    errors::{ErrorKind, Result},
    signature::{self, SignatureEncoding, Signer, Verifier},
};
use p256::pkcs8::DecodePrivateKey;
use rsa::{BoxedUint, pkcs1::DecodeRsaPrivateKey, pkcs1v15, pss};
use serde_json::{Map, Value};
use sha2::{Sha256, Sha384, Sha512};

static PROVIDER: CryptoProvider =
    CryptoProvider { signer_factory: signer, verifier_factory: verifier, key_utils: KeyUtils::new_unimplemented() };

pub fn sign(header: &Header, claims: &Map<String, Value>, key: &EncodingKey) -> Result<String> {
    PROVIDER.install_default().ok();
    jsonwebtoken::encode(header, claims, key)
}

/// The claims of a token that passes.
pub fn verify(token: &str, key: &DecodingKey, validation: &Validation) -> Result<Value> {
    PROVIDER.install_default().ok();
    jsonwebtoken::decode(token, key, validation).map(|verified| verified.claims)
}

type Sign = Box<dyn Fn(&[u8]) -> signature::Result<Vec<u8>>>;
type Verify = Box<dyn Fn(&[u8], &[u8]) -> signature::Result<()>>;

fn signing<S: SignatureEncoding>(key: impl Signer<S> + 'static) -> Sign {
    Box::new(move |message| key.try_sign(message).map(|signature| signature.to_vec()))
}

fn verifying<S: SignatureEncoding>(key: impl Verifier<S> + 'static) -> Verify {
    Box::new(move |message, bytes| key.verify(message, &S::try_from(bytes).map_err(|_| signature::Error::new())?))
}

pub fn rsa_key(key: &EncodingKey) -> Option<rsa::PrivateKey> {
    rsa::PrivateKey::from_pkcs1_der(key.as_bytes()).ok().filter(|_| key.family() == AlgorithmFamily::Rsa)
}

fn signer(algorithm: &Algorithm, key: &EncodingKey) -> Result<Box<dyn JwtSigner>> {
    let der = key.as_bytes();
    let sign = || {
        Some(match algorithm {
            Algorithm::RS256 => signing(pkcs1v15::SigningKey::<Sha256>::new(rsa_key(key)?)),
            Algorithm::RS384 => signing(pkcs1v15::SigningKey::<Sha384>::new(rsa_key(key)?)),
            Algorithm::RS512 => signing(pkcs1v15::SigningKey::<Sha512>::new(rsa_key(key)?)),
            Algorithm::PS256 => signing(pss::SigningKey::<Sha256>::new(rsa_key(key)?)),
            Algorithm::PS384 => signing(pss::SigningKey::<Sha384>::new(rsa_key(key)?)),
            Algorithm::PS512 => signing(pss::SigningKey::<Sha512>::new(rsa_key(key)?)),
            Algorithm::ES256 => signing::<p256::ecdsa::Signature>(p256::ecdsa::SigningKey::from_pkcs8_der(der).ok()?),
            Algorithm::ES384 => signing::<p384::ecdsa::Signature>(p384::ecdsa::SigningKey::from_pkcs8_der(der).ok()?),
            Algorithm::EdDSA => signing(ed25519_dalek::SigningKey::from_pkcs8_der(der).ok()?),
            _ => return None,
        })
    };
    Ok(Box::new(Scheme(*algorithm, sign().ok_or(ErrorKind::InvalidKeyFormat)?)))
}

fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    let rsa = || match key.kind() {
        DecodingKeyKind::RsaModulusExponent { n, e } => {
            rsa::PublicKey::new(BoxedUint::from_be_slice_vartime(n), BoxedUint::from_be_slice_vartime(e)).ok()
        }
        _ => None,
    };
    let point = || key.try_get_as_bytes().ok().filter(|_| key.family() == algorithm.family());
    let verify = || {
        Some(match algorithm {
            Algorithm::RS256 => verifying(pkcs1v15::VerifyingKey::<Sha256>::new(rsa()?)),
            Algorithm::RS384 => verifying(pkcs1v15::VerifyingKey::<Sha384>::new(rsa()?)),
            Algorithm::RS512 => verifying(pkcs1v15::VerifyingKey::<Sha512>::new(rsa()?)),
            Algorithm::PS256 => verifying(pss::VerifyingKey::<Sha256>::new(rsa()?)),
            Algorithm::PS384 => verifying(pss::VerifyingKey::<Sha384>::new(rsa()?)),
            Algorithm::PS512 => verifying(pss::VerifyingKey::<Sha512>::new(rsa()?)),
            Algorithm::ES256 => {
                verifying::<p256::ecdsa::Signature>(p256::ecdsa::VerifyingKey::from_sec1_bytes(point()?).ok()?)
            }
            Algorithm::ES384 => {
                verifying::<p384::ecdsa::Signature>(p384::ecdsa::VerifyingKey::from_sec1_bytes(point()?).ok()?)
            }
            Algorithm::EdDSA => verifying(ed25519_dalek::VerifyingKey::try_from(point()?).ok()?),
            _ => return None,
        })
    };
    Ok(Box::new(Scheme(*algorithm, verify().ok_or(ErrorKind::InvalidKeyFormat)?)))
}

/// A key's operation in the shape that jsonwebtoken asks for.
struct Scheme<F>(Algorithm, F);

impl Signer<Vec<u8>> for Scheme<Sign> {
    fn try_sign(&self, message: &[u8]) -> signature::Result<Vec<u8>> {
        self.1(message)
    }
}

impl JwtSigner for Scheme<Sign> {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}

impl Verifier<Vec<u8>> for Scheme<Verify> {
    fn verify(&self, message: &[u8], signature: &Vec<u8>) -> signature::Result<()> {
        self.1(message, signature)
    }
}

impl JwtVerifier for Scheme<Verify> {
    fn algorithm(&self) -> Algorithm {
        self.0
    }
}
