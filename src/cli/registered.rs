//! `podfit registered`, which the pod of `helm test` runs.
//!
//! Creating that pod shows that the API server reaches podfit, unless the webhook configurations
//! are missing. This command checks that they exist.

use kube::api::{Api, DynamicObject};

use super::prelude::*;
use crate::source::installed::webhook_kinds;

#[derive(clap::Args)]
pub struct RegisteredArgs {
    /// The name of both webhook configurations
    name: String,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(RegisteredArgs { name }: RegisteredArgs) -> Result<ExitCode, Box<dyn Error>> {
    let client = live::connect(None, None)?.client;
    for resource in webhook_kinds() {
        let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
        if api.get_opt(&name).await?.is_none() {
            let kind = resource.kind;
            return Err(format!("there is no {kind} {name}; helm upgrade restores it").into());
        }
    }
    Ok(ExitCode::SUCCESS)
}
