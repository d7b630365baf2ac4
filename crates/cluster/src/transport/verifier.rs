//! Verifies a server's certificate as client-go does.
//!
//! webpki builds the chain, and differs from Go in both directions. It refuses a server's
//! certificate that is an authority too, as all from `openssl req -x509` are, or that is itself
//! the trusted one. And it takes a trusted certificate for a bare key, which never expires and
//! may sign anything.

use std::{fmt, sync::Arc};

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use x509_cert::{
    Version,
    certificate::{CertificateInner, Raw, TbsCertificateInner},
    der::{Decode, Encode, oid::db::rfc5280 as oid},
    ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage},
    spki::{AlgorithmIdentifierOwned, ObjectIdentifier},
};

/// The extensions that may be critical.
const UNDERSTOOD: [ObjectIdentifier; 7] = [
    oid::ID_CE_BASIC_CONSTRAINTS,
    oid::ID_CE_CERTIFICATE_POLICIES,
    oid::ID_CE_CRL_DISTRIBUTION_POINTS,
    oid::ID_CE_EXT_KEY_USAGE,
    oid::ID_CE_KEY_USAGE,
    oid::ID_CE_NAME_CONSTRAINTS,
    oid::ID_CE_SUBJECT_ALT_NAME,
];

/// Accepts a certificate that no authority vouches for, or says why not.
pub(super) type Otherwise = dyn Fn(&[u8]) -> Result<(), String> + Send + Sync;

pub(super) struct Verifier {
    /// `None` accepts any certificate.
    pub(super) roots: Option<Vec<CertificateDer<'static>>>,
    pub(super) otherwise: Option<Arc<Otherwise>>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").finish_non_exhaustive()
    }
}

struct Certificate<'a> {
    der: &'a CertificateDer<'a>,
    parsed: CertificateInner<Raw>,
}

impl Verifier {
    fn verify(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Error> {
        let Some(roots) = &self.roots else { return Ok(()) };
        verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
        let leaf = Certificate::parse(leaf)?;
        leaf.check(now)?;
        let intermediates: Vec<_> =
            intermediates.iter().map(Certificate::parse).collect::<Result<_, _>>()?;
        if roots.contains(leaf.der) {
            return Ok(());
        }

        let mut outcome = Err(CertificateError::UnknownIssuer.into());
        for root in roots.iter().filter_map(|root| Certificate::parse(root).ok()) {
            let mut shown = intermediates.iter().chain([&leaf]);
            if outcome.is_err() && shown.any(|it| it.fields().issuer() == root.fields().subject()) {
                outcome = self.verify_chain(&leaf, &intermediates, &root, now);
            }
        }
        outcome
    }

    fn verify_chain(
        &self,
        leaf: &Certificate,
        intermediates: &[Certificate],
        root: &Certificate,
        now: UnixTime,
    ) -> Result<(), Error> {
        let longest = root.check_issuer(now)?;
        let mut anchor = RootCertStore::empty();
        anchor.add(root.der.clone())?;
        let unconstrained = anchor.roots.iter().all(|it| it.name_constraints.is_none());
        if unconstrained && leaf.is_signed_by(root, &self.algorithms) {
            return Ok(());
        }
        let usable = intermediates.iter().filter(|it| it.check_issuer(now).is_ok());
        let usable: Vec<_> = usable.take(longest).map(|it| it.der.clone()).collect();
        let leaf = ParsedCertificate::try_from(leaf.der)?;
        verify_server_cert_signed_by_trust_anchor(&leaf, &anchor, &usable, now, self.algorithms.all)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match (self.verify(leaf, intermediates, name, now), &self.otherwise) {
            (Err(_), Some(otherwise)) => otherwise(leaf).map_err(Error::General),
            (outcome, _) => outcome,
        }
        .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.roots {
            Some(_) => verify_tls12_signature(message, certificate, signed, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.roots {
            Some(_) => verify_tls13_signature(message, certificate, signed, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl<'a> Certificate<'a> {
    fn parse(der: &'a CertificateDer<'a>) -> Result<Self, CertificateError> {
        let certificate = Self { der, parsed: CertificateInner::from_der(der).map_err(malformed)? };
        match certificate.fields().serial_number().as_bytes() {
            [0x80..=0xff, ..] => Err(malformed("a negative serial number")),
            _ => Ok(certificate),
        }
    }

    fn fields(&self) -> &TbsCertificateInner<Raw> {
        self.parsed.tbs_certificate()
    }

    /// What holds for every certificate of a server's chain.
    fn check(&self, now: UnixTime) -> Result<(), CertificateError> {
        let fields = self.fields();
        let [not_before, not_after] = [fields.validity().not_before, fields.validity().not_after]
            .map(|time| UnixTime::since_unix_epoch(time.to_unix_duration()));
        if now < not_before {
            return Err(CertificateError::NotValidYetContext { time: now, not_before });
        }
        if now > not_after {
            return Err(CertificateError::ExpiredContext { time: now, not_after });
        }
        let mut extensions = fields.extensions().into_iter().flatten();
        if extensions.any(|it| it.critical && !UNDERSTOOD.contains(&it.extn_id)) {
            return Err(CertificateError::UnhandledCriticalExtension);
        }
        let serving = [oid::ID_KP_SERVER_AUTH, oid::ANY_EXTENDED_KEY_USAGE];
        match fields.get_extension::<ExtendedKeyUsage>().map_err(malformed)? {
            Some((_, usages)) if !usages.0.iter().any(|usage| serving.contains(usage)) => {
                Err(CertificateError::InvalidPurpose)
            }
            _ => Ok(()),
        }
    }

    /// Whether it may sign certificates, and how many intermediates may stand below it.
    fn check_issuer(&self, now: UnixTime) -> Result<usize, CertificateError> {
        self.check(now)?;
        let fields = self.fields();
        let usage = fields.get_extension::<KeyUsage>().map_err(malformed)?;
        let signs = usage.is_none_or(|(_, usage)| usage.key_cert_sign());
        match fields.get_extension::<BasicConstraints>().map_err(malformed)? {
            Some((_, basic)) if basic.ca && signs => {
                Ok(basic.path_len_constraint.map_or(usize::MAX, usize::from))
            }
            None if fields.version() != Version::V3 => Ok(usize::MAX),
            _ => Err(CertificateError::InvalidPurpose),
        }
    }

    fn is_signed_by(&self, issuer: &Self, algorithms: &WebPkiSupportedAlgorithms) -> bool {
        let Ok(signed) = self.fields().to_der() else { return false };
        let key = issuer.fields().subject_public_key_info();
        // rustls has an identifier without the tag and length of its sequence.
        let is = |ours: &AlgorithmIdentifierOwned, theirs: &[u8]| {
            ours.to_der().is_ok_and(|der| der.get(2..) == Some(theirs))
        };
        let (public, signature) = (&key.subject_public_key, self.parsed.signature());
        self.fields().issuer() == issuer.fields().subject()
            && self.fields().signature() == self.parsed.signature_algorithm()
            && algorithms.all.iter().any(|it| {
                is(self.parsed.signature_algorithm(), &it.signature_alg_id())
                    && is(&key.algorithm, &it.public_key_alg_id())
                    && it
                        .verify_signature(public.raw_bytes(), &signed, signature.raw_bytes())
                        .is_ok()
            })
    }
}

fn malformed<E>(_: E) -> CertificateError {
    CertificateError::BadEncoding
}

/// The `SubjectPublicKeyInfo` of a certificate of any version.
pub(super) fn public_key(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let certificate = CertificateInner::<Raw>::from_der(certificate).ok()?;
    certificate.tbs_certificate().subject_public_key_info().to_der().ok()
}
