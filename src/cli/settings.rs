//! Which settings a command works with, and whether it expects podfit to add anything to pods.

use crate::config::{Config, QosTolerations};
use crate::model::selector::LabelSelector;
use crate::report::{SettingsSource, SettingsUsed};
use crate::source::installed::{Found, Installed};

/// For `--installed`, which turns each doubt about the installation into an error.
pub fn require(found: Found) -> Result<Installed, String> {
    let installed = found.and_then(|it| it.failure.clone().map_or(Ok(it), Err));
    installed.map_err(|why| format!("--installed: {why}"))
}

/// The settings without `--config`: those of the installed podfit, or else the defaults.
pub fn of_cluster(found: &Found) -> (Config, SettingsUsed) {
    let (mut config, source, mut message) = match found.as_ref().map(Installed::config) {
        Ok(Ok(config)) => {
            (config, SettingsSource::Installed, "those of the installed podfit.".into())
        }
        Ok(Err(why)) => {
            let message =
                format!("the defaults, since the installed podfit's are not known: {why}.");
            (Config::default(), SettingsSource::Defaults, message)
        }
        Err(why) => {
            (Config::default(), SettingsSource::Defaults, format!("the defaults, since {why}."))
        }
    };
    let mutating = found.as_ref().ok().filter(|installed| !installed.only_validates);
    match mutating {
        Some(installed) => mutate_only_in(&mut config, &installed.namespace_selector),
        None => {
            (config.defaults, config.tolerations) = (Vec::new(), QosTolerations::default());
            message += " Pods are judged as Kubernetes alone would make them.";
        }
    }
    let message = format!("Settings: {message}");
    (config, SettingsUsed { source, predicts_mutation: mutating.is_some(), message })
}

/// Narrows the defaults and tolerations to the namespaces whose pods reach the webhook.
fn mutate_only_in(config: &mut Config, namespaces: &LabelSelector) {
    let of_defaults = config.defaults.iter_mut().map(|rule| &mut rule.namespace_selector);
    for selector in of_defaults.chain([&mut config.tolerations.namespace_selector]) {
        selector.match_expressions.extend(namespaces.requirements());
    }
}
