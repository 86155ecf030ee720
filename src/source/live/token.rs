//! The two kinds of bearer token that kube does not handle as kubectl does.

use http::HeaderValue;
use http::header::AUTHORIZATION;
use kube::client::Body;

use super::client::Result;
use super::kubeconfig::User;
use super::oidc::Oidc;
use crate::source::prelude::*;

pub enum Token {
    /// It is read for each request, since it may be rotated. kube would send its newline too.
    File {
        path: String,
        last: parking_lot::Mutex<String>,
    },
    Oidc(Arc<Oidc>),
}

impl Token {
    /// Takes such a token out of what is left to kube.
    pub fn take_from(user: &mut User) -> Result<Option<Self>> {
        let auth = &mut user.auth;
        if let Some(provider) = auth.auth_provider.take_if(|provider| provider.name == "oidc") {
            return Ok(Some(Self::Oidc(Oidc::new(user, &provider.config).into())));
        }
        let Some(path) = auth.token_file.take() else { return Ok(None) };
        let last = match std::fs::read_to_string(&path) {
            Ok(token) => token,
            Err(_) if auth.token.is_some() => return Ok(None),
            Err(error) => return Err(format!("tokenFile {path}: {error}").into()),
        };
        (auth.token, auth.exec) = (None, None);
        Ok(Some(Self::File { path, last: last.into() }))
    }

    pub async fn add_to(&self, request: &mut http::Request<Body>) -> Result<()> {
        let token = match self {
            Self::File { path, last } => {
                let mut last = last.lock();
                if let Ok(token) = std::fs::read_to_string(path)
                    && !token.is_empty()
                {
                    *last = token;
                }
                last.trim().to_owned()
            }
            // A request that is given up must not drop a refresh before its tokens are saved.
            Self::Oidc(oidc) => tokio::spawn(Arc::clone(oidc).id_token()).await??,
        };
        let header = HeaderValue::try_from(format!("Bearer {token}"));
        let mut header = header.or(Err("the token has a line break or a control character"))?;
        header.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, header);
        Ok(())
    }
}
