//! Tells the operator of each exception that has expired.

use super::prelude::*;
use crate::source::settings::Settings;

pub async fn log_expiries(settings: Arc<Settings>) {
    let mut logged = Vec::new();
    loop {
        let (config, now) = (settings.current(), jiff::Timestamp::now().as_second());
        let expired: Vec<_> =
            config.exceptions.iter().filter(|it| it.has_expired(now)).cloned().collect();
        for exception in expired.iter().filter(|it| !logged.contains(*it)) {
            tracing::warn!(
                namespace = exception.namespace.as_str(),
                name = exception.name.as_str(),
                until = exception.until.written.as_str(),
                reason = exception.reason,
                "an exception has expired, and no longer waives anything"
            );
        }
        logged = expired;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
