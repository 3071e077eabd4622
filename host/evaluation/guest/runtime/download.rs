//! Downloads pinned packages. A download is accepted only if it has the pinned digest, whichever server sent it.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ureq::tls::{RootCerts, TlsConfig};

use super::builder::RuntimeBuilder;
use crate::files::stored;
use crate::values::digest::Digest;

const MAX_BYTES: u64 = 512 << 20;
const ATTEMPTS: u32 = 3;

/// A download whose contents are fixed by their SHA-256 digest.
pub struct PinnedPackage {
    pub url: &'static str,
    pub sha256: &'static str,
}

impl RuntimeBuilder<'_> {
    /// Returns the package's bytes, from the cache if they were downloaded before.
    pub fn download(&self, package: &PinnedPackage) -> Result<Vec<u8>> {
        let name = package.url.rsplit('/').next().unwrap_or_default();
        let folder = self.cache.join("downloads");
        let is_pinned = |bytes: &Vec<u8>| Digest::of(bytes).to_string() == package.sha256;
        if let Some(bytes) = std::fs::read(folder.join(name)).ok().filter(is_pinned) {
            return Ok(bytes);
        }
        self.report_step(&format!("downloading {name}"));
        let mut fetched = self.fetch(package.url);
        for attempt in 1..ATTEMPTS {
            if fetched.is_ok() || self.cancel.is_cancelled() {
                break;
            }
            std::thread::sleep(Duration::from_secs(attempt.into()));
            fetched = self.fetch(package.url);
        }
        let offline = "without a network, use `wasmeval runtime install FILE`";
        let bytes =
            fetched.map_err(|error| anyhow::anyhow!("cannot download {}: {error:#}; {offline}", package.url))?;
        ensure!(is_pinned(&bytes), "{} does not have the SHA-256 {}; check your proxy", package.url, package.sha256);
        stored::create_private_folder(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        stored::write_record(&folder.join(name), &bytes)?;
        Ok(bytes)
    }

    fn fetch(&self, url: &str) -> Result<Vec<u8>> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds minutes sooner; downloads are public and pinned"
        )]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(crypto);
        let agent = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("wasmeval/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(Duration::from_secs(20)))
            .timeout_recv_response(Some(Duration::from_secs(120)))
            .timeout_global(Some(Duration::from_secs(1800)));
        let mut body = agent.build().new_agent().get(url).call()?.into_body().into_reader().take(MAX_BYTES);
        let mut bytes = Vec::new();
        while body.by_ref().take(1 << 18).read_to_end(&mut bytes)? > 0 {
            ensure!(!self.cancel.is_cancelled(), "cancelled");
        }
        Ok(bytes)
    }
}
