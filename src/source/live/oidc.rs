//! The kubeconfig's `oidc` auth provider.
//!
//! Many issuers take a refresh token only once. So new tokens are saved in the kubeconfig, as
//! kubectl saves them. kube keeps them in memory, which would leave kubectl logged out.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, Write};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use kube::config::{Cluster, Kubeconfig};

use super::api::explained;
use super::client::{Result, config_of};
use super::kubeconfig::{User, unreadable};
use crate::source::manifest;
use crate::source::prelude::*;

const TIMEOUT: Duration = Duration::from_secs(20);
/// A token that expires sooner than this counts as expired.
const MARGIN_SECONDS: f64 = 10.0;

/// The provider's `config` in the kubeconfig.
type Settings = HashMap<String, String>;

pub struct Oidc {
    user: String,
    file: PathBuf,
    id_token: tokio::sync::Mutex<String>,
}

impl Oidc {
    pub fn new(user: &User, settings: &Settings) -> Self {
        let id_token = setting(settings, "id-token").to_owned().into();
        Self { user: user.name.clone(), file: user.file.clone(), id_token }
    }

    pub async fn id_token(self: Arc<Self>) -> Result<String> {
        let mut token = self.id_token.lock().await;
        if !is_valid(&token) {
            *token = self.refresh().await.map_err(|error| {
                let (user, cause) = (&self.user, explained(&*error));
                format!("the OIDC token of {user} has expired, and was not refreshed: {cause}")
            })?;
        }
        Ok(token.clone())
    }

    async fn refresh(&self) -> Result<String> {
        // Before the refresh token is spent, make sure that its successor can be saved.
        let file = File::options().read(true).write(true).open(&self.file);
        let mut file = file.map_err(|error| format!("cannot write {:?}: {error}", self.file))?;
        file.lock()?;
        let text = io::read_to_string(manifest::decoded(&file))?;
        let mut kubeconfig =
            Kubeconfig::from_yaml(&text).map_err(|it| unreadable(&self.file, it))?;
        let user = kubeconfig.auth_infos.iter_mut().find(|user| user.name == self.user);
        let provider = user.and_then(|user| user.auth_info.as_mut()?.auth_provider.as_mut());
        let settings = &mut provider.ok_or("the kubeconfig no longer has it")?.config;
        // Another program may have refreshed it since.
        if is_valid(setting(settings, "id-token")) {
            return Ok(setting(settings, "id-token").to_owned());
        }

        let issued = tokio::time::timeout(TIMEOUT, ask_issuer(settings)).await;
        let issued = issued.or(Err("the issuer did not answer in time"))??;
        for (field, key) in [("id_token", "id-token"), ("refresh_token", "refresh-token")] {
            if let Some(token) = issued[field].as_str().filter(|token| !token.is_empty()) {
                settings.insert(key.to_owned(), token.to_owned());
            }
        }
        let text = serde_saphyr::to_string(&kubeconfig)?;
        file.rewind()?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        Ok(issued["id_token"].as_str().ok_or("the issuer sent no id_token")?.to_owned())
    }
}

fn setting<'a>(settings: &'a Settings, key: &str) -> &'a str {
    settings.get(key).map_or("", String::as_str)
}

fn is_valid(id_token: &str) -> bool {
    let expiry = || {
        let claims = id_token.split('.').nth(1)?.trim_end_matches('=');
        let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
    };
    expiry().is_some_and(|at| at > jiff::Timestamp::now().as_second() as f64 + MARGIN_SECONDS)
}

/// Trades the refresh token for new tokens.
async fn ask_issuer(settings: &Settings) -> Result<Value> {
    let [issuer, id, secret, token] =
        ["idp-issuer-url", "client-id", "client-secret", "refresh-token"]
            .map(|key| setting(settings, key));
    if token.is_empty() {
        return Err("the kubeconfig has no refresh-token; log in again".into());
    }
    let discovery = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let discovered = send(settings, Request::get(discovery).body(String::new())?).await?;
    let endpoint =
        discovered["token_endpoint"].as_str().ok_or("the issuer has no token_endpoint")?;

    let post = || Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    let (id, secret) = (encoded(id), encoded(secret));
    let grant = format!("grant_type=refresh_token&refresh_token={}", encoded(token));
    // Issuers take the client's credentials in a header or in the form, and do not say which.
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{id}:{secret}")));
    let in_header = post().header(AUTHORIZATION, basic).body(grant.clone())?;
    if let Ok(issued) = send(settings, in_header).await {
        return Ok(issued);
    }
    let secret = if secret.is_empty() { secret } else { format!("&client_secret={secret}") };
    send(settings, post().body(format!("{grant}&client_id={id}{secret}"))?).await
}

async fn send(settings: &Settings, mut request: Request<String>) -> Result<Value> {
    let url = request.uri().clone();
    let host = url.authority().filter(|_| url.scheme_str() == Some("https"));
    let optional = |key| settings.get(key).filter(|value| !value.is_empty()).cloned();
    let config = config_of(Cluster {
        server: Some(format!("https://{}", host.ok_or_else(|| format!("{url} is no https URL"))?)),
        certificate_authority: optional("idp-certificate-authority"),
        certificate_authority_data: optional("idp-certificate-authority-data"),
        ..Cluster::default()
    })?;
    *request.uri_mut() = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
    let client = kube::Client::try_from(config)?;
    let response = client.send(request.map(|form| form.into_bytes().into())).await?;
    if !response.status().is_success() {
        return Err(format!("{url} answered {}; log in again", response.status()).into());
    }
    Ok(serde_json::from_slice(&response.into_body().collect_bytes().await?)?)
}
