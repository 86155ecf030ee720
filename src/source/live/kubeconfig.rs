//! Finds and merges kubeconfig files as kubectl does.
//!
//! kube reads and merges the files. Its choice of files and context is not used: it fails on a
//! missing file, lets an empty value hide a later one, and takes any failure as a reason to use the
//! pod's service account. It also fails on a `NO_PROXY` that ends in a comma.

use std::env;

use kube::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};

use super::client::Result;
use crate::source::prelude::*;

/// A context, with the cluster and the user that it names.
pub struct Context {
    pub cluster: Cluster,
    pub namespace: Option<String>,
    pub user: Option<User>,
}

pub struct User {
    pub name: String,
    /// The file that defines it.
    pub file: PathBuf,
    pub auth: AuthInfo,
}

/// `None` only if no kubeconfig was asked for and `~/.kube/config` does not exist.
pub fn load(path: Option<&Path>, context: Option<&str>) -> Result<Option<Context>> {
    let files = match path {
        Some(path) => vec![path.to_owned()],
        None => default_files()?,
    };
    if files.is_empty() && context.is_none() {
        return Ok(None);
    }
    let (mut merged, mut users) = (Kubeconfig::default(), Vec::new());
    for path in files {
        let mut file = Kubeconfig::read_from(&path).map_err(|error| unreadable(&path, error))?;
        file.current_context.take_if(|name| name.is_empty());
        users.extend(file.auth_infos.drain(..).map(|user| (user, path.clone())));
        merged = merged.merge(file)?;
    }

    let name = context.or(merged.current_context.as_deref()).ok_or("no current context is set")?;
    let context = merged.contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| format!("there is no context {name}"))?;
    let cluster = merged.clusters.into_iter().find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster);
    let cluster = cluster.ok_or_else(|| format!("there is no cluster {:?}", context.cluster))?;
    let user = match users.into_iter().find(|(user, _)| Some(&user.name) == context.user.as_ref()) {
        Some((user, file)) => {
            let auth = without_empty_fields(user.auth_info.unwrap_or_default())?;
            Some(User { name: user.name, file, auth })
        }
        None => None,
    };
    let namespace = context.namespace.filter(|name| !name.is_empty());
    Ok(Some(Context { cluster: without_empty_fields(cluster)?, namespace, user }))
}

/// Those of `KUBECONFIG` that exist, or else `~/.kube/config` if it does.
fn default_files() -> Result<Vec<PathBuf>> {
    // A file that may exist is kept, so that reading it gives the cause.
    let may_exist = |path: &PathBuf| path.try_exists().unwrap_or(true);
    let Some(list) = env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        let at_home = env::home_dir().map(|home| home.join(".kube").join("config"));
        return Ok(at_home.into_iter().filter(|path| path.exists()).collect());
    };
    let files: Vec<PathBuf> = env::split_paths(&list).filter(may_exist).collect();
    match files.is_empty() {
        true => Err(format!("no file of KUBECONFIG={} exists", list.display()).into()),
        false => Ok(files),
    }
}

pub fn unreadable(path: &Path, error: KubeconfigError) -> String {
    let cause = match error {
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        // The lines around the mistake may hold a token.
        KubeconfigError::Parse(error) => error.without_snippet().to_string(),
        other => other.to_string(),
    };
    format!("{}: {cause}", path.display())
}

/// To kubectl, `token: ""` is no token. kube would use it.
fn without_empty_fields<T: Serialize + DeserializeOwned>(entry: T) -> serde_json::Result<T> {
    let mut fields: serde_json::Map<String, Value> =
        serde_json::from_value(serde_json::to_value(entry)?)?;
    fields.retain(|_, value| value != "");
    serde_json::from_value(fields.into())
}
