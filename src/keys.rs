//! Private keys as people save them, and the keys that jsonwebtoken must not be given.
//!
//! jsonwebtoken's own PEM reader takes no SEC1 key, and brings a second ASN.1 parser with it.

use base64::{Engine, engine::general_purpose::STANDARD};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, EncodingKey, Header, errors::ErrorKind};
use p256::pkcs8::{EncodePrivateKey, ObjectIdentifier, PrivateKeyInfoRef};
use rsa::pkcs1::RsaPrivateKeyRef;
use serde_json::{Map, Value};

const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
const ED25519_KEY_BYTES: usize = 32;

/// Reads the first private key in PEM text, or says what is wrong with it.
pub fn from_pem(text: &str) -> Result<EncodingKey, &'static str> {
    let mut parts =
        text.split("-----").skip_while(|part| !(part.starts_with("BEGIN") && part.ends_with("PRIVATE KEY")));
    let (label, body) = parts.next().zip(parts.next()).ok_or("it holds no private key in PEM")?;
    if label.contains("ENCRYPTED") || body.contains("ENCRYPTED") {
        return Err("it is encrypted; \"openssl pkey\" writes a copy without the passphrase");
    }
    let damaged = "it is cut short or damaged";
    // Keys kept in environment variables often have their line breaks spelt out.
    let der = STANDARD.decode(body.replace("\\n", "").replace(char::is_whitespace, "")).map_err(|_| damaged)?;
    match label {
        "BEGIN RSA PRIVATE KEY" => Ok(EncodingKey::from_rsa_der(&der)),
        "BEGIN EC PRIVATE KEY" => {
            let pkcs8 = match p256::SecretKey::from_sec1_der(&der) {
                Ok(key) => key.to_pkcs8_der(),
                Err(_) => {
                    p384::SecretKey::from_sec1_der(&der).map_err(|_| "it is no P-256 or P-384 key")?.to_pkcs8_der()
                }
            };
            Ok(EncodingKey::from_ec_der(pkcs8.map_err(|_| damaged)?.as_bytes()))
        }
        "BEGIN PRIVATE KEY" => {
            let info = PrivateKeyInfoRef::try_from(der.as_slice()).map_err(|_| damaged)?;
            Ok(match info.algorithm.oid {
                rsa::pkcs1::ALGORITHM_OID => EncodingKey::from_rsa_der(info.private_key.as_bytes()),
                ED25519 => EncodingKey::from_ed_der(&der),
                _ => EncodingKey::from_ec_der(&der),
            })
        }
        _ => Err("it is not a PKCS #8, RSA or EC key"),
    }
}

/// Signs a JWT. jsonwebtoken would panic over an RSA key that is too short for the algorithm.
pub fn sign(header: &Header, claims: &Map<String, Value>, key: &EncodingKey) -> jsonwebtoken::errors::Result<String> {
    if RsaPrivateKeyRef::try_from(key.as_bytes())
        .is_ok_and(|key| key.modulus.as_bytes().len() < shortest_modulus_bytes(header.alg))
    {
        return Err(ErrorKind::InvalidRsaKey("it is too short for the algorithm".into()).into());
    }
    jsonwebtoken::encode(header, claims, key)
}

/// RFC 8017, sections 9.1.1 and 9.2, with a byte to spare for a modulus that does not fill its first.
fn shortest_modulus_bytes(algorithm: Algorithm) -> usize {
    match algorithm {
        Algorithm::RS256 => 32 + 30,
        Algorithm::RS384 => 48 + 30,
        Algorithm::RS512 => 64 + 30,
        Algorithm::PS256 => 2 * 32 + 3,
        Algorithm::PS384 => 2 * 48 + 3,
        Algorithm::PS512 => 2 * 64 + 3,
        _ => 0,
    }
}

/// jsonwebtoken would panic over an Ed25519 key that is cut short.
pub fn can_verify(key: &DecodingKey) -> bool {
    key.family() != AlgorithmFamily::Ed || key.try_get_as_bytes().is_ok_and(|bytes| bytes.len() == ED25519_KEY_BYTES)
}

#[cfg(test)]
mod tests {
    use rsa::{Generate, pkcs1::EncodeRsaPrivateKey, rand_core::UnwrapErr};

    use super::*;

    fn pem(label: &str, der: &[u8]) -> String {
        format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", STANDARD.encode(der))
    }

    fn signs(pem: &str, algorithm: Algorithm) -> bool {
        sign(&Header::new(algorithm), &Map::new(), &from_pem(pem).unwrap()).is_ok()
    }

    #[test]
    fn a_sec1_key_signs_on_its_own_curve() {
        let p256 = pem("EC PRIVATE KEY", &p256::SecretKey::generate().to_sec1_der().unwrap());
        let p384 = pem("EC PRIVATE KEY", &p384::SecretKey::generate().to_sec1_der().unwrap());
        assert!(signs(&p256, Algorithm::ES256) && !signs(&p256, Algorithm::ES384));
        assert!(signs(&p384, Algorithm::ES384) && !signs(&p384, Algorithm::ES256));
    }

    #[test]
    fn a_short_rsa_key_is_refused_where_it_cannot_sign() {
        let key = rsa::PrivateKey::new(&mut UnwrapErr(getrandom::SysRng), 1024).unwrap();
        let key = pem("RSA PRIVATE KEY", key.to_pkcs1_der().unwrap().as_bytes());
        assert!(signs(&key, Algorithm::RS512) && signs(&key, Algorithm::PS384));
        assert!(!signs(&key, Algorithm::PS512) && !signs(&key, Algorithm::HS256));
    }

    #[test]
    fn an_ed25519_key_that_is_cut_short_verifies_nothing() {
        assert!(can_verify(&DecodingKey::from_ed_der(&[1; 32])));
        assert!(!can_verify(&DecodingKey::from_ed_der(&[1; 31])));
    }
}
