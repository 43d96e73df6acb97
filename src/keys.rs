//! Private keys as people save them.
//!
//! jsonwebtoken's own PEM reader brings a second ASN.1 parser and a date library with it.

use base64::{Engine, engine::general_purpose::STANDARD};
use jsonwebtoken::EncodingKey;
use p256::pkcs8::{EncodePrivateKey, ObjectIdentifier, PrivateKeyInfoRef};

const RSA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.1.1");
const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");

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
            let converted = p256::SecretKey::from_sec1_der(&der).ok().and_then(|key| key.to_pkcs8_der().ok());
            converted
                .map(|it| EncodingKey::from_ec_der(it.as_bytes()))
                .ok_or("\"openssl pkey\" must convert it to PKCS #8")
        }
        "BEGIN PRIVATE KEY" => {
            let info = PrivateKeyInfoRef::try_from(der.as_slice()).map_err(|_| damaged)?;
            Ok(match info.algorithm.oid {
                RSA => EncodingKey::from_rsa_der(info.private_key.as_bytes()),
                ED25519 => EncodingKey::from_ed_der(&der),
                _ => EncodingKey::from_ec_der(&der),
            })
        }
        _ => Err("it is not a PKCS #8, RSA or EC key"),
    }
}
