//! The paths at which one webhook answers.

use subtle::{Choice, ConstantTimeEq};

use crate::server::prelude::*;
use crate::server::tls;

/// The API server is sent to `current`. The other two let it, or a replica, be one step behind.
///
/// This has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paths {
    /// What `current` replaced. That may also be the plain path, or `/`.
    pub previous: String,
    pub current: String,
    pub next: String,
}

#[derive(Debug, thiserror::Error)]
#[error("the system gives no random numbers")]
pub struct NoRandomness;

impl Paths {
    pub fn generate(webhook: Webhook) -> Result<Self, NoRandomness> {
        let current = random_path(webhook)?;
        Ok(Self { previous: current.clone(), current, next: random_path(webhook)? })
    }

    /// `None` unless podfit could have written `json`.
    pub fn parse(json: &str) -> Option<Self> {
        let paths: Self = serde_json::from_str(json).ok()?;
        (is_secret(&paths.current) && is_secret(&paths.next)).then_some(paths)
    }

    pub fn rotated(self, webhook: Webhook) -> Result<Self, NoRandomness> {
        Ok(Self { previous: self.current, current: self.next, next: random_path(webhook)? })
    }

    pub fn are_all_secret(&self) -> bool {
        self.all().into_iter().all(is_secret)
    }

    /// The time that this takes does not show how much of `path` is right.
    pub fn contains(&self, path: &str) -> bool {
        let matches = self.all().map(|own| own.as_bytes().ct_eq(path.as_bytes()));
        matches.into_iter().fold(Choice::from(0), |any, one| any | one).into()
    }

    /// For the API server's errors, which may quote what was written.
    pub fn redact(&self, text: String) -> String {
        let secrets = self.all().into_iter().filter(|path| is_secret(path));
        secrets.fold(text, |text, path| text.replace(path, "(a secret path)"))
    }

    fn all(&self) -> [&str; 3] {
        [&self.previous, &self.current, &self.next]
    }
}

/// Such as `/mutate/` and 32 hexadecimal digits. Kubernetes allows no upper case in a path.
fn random_path(webhook: Webhook) -> Result<String, NoRandomness> {
    let mut bytes = [0; 16];
    tls::provider().secure_random.fill(&mut bytes).or(Err(NoRandomness))?;
    Ok(format!("{}/{:032x}", webhook.plain_path(), u128::from_be_bytes(bytes)))
}

fn is_secret(path: &str) -> bool {
    let token = path.rsplit('/').next().unwrap_or_default();
    token.len() == 32 && token.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate() -> Paths {
        Paths::generate(Webhook::Mutate).unwrap()
    }

    #[test]
    fn either_side_may_be_one_rotation_behind_and_not_two() {
        let first = generate();
        let second = first.clone().rotated(Webhook::Mutate).unwrap();
        let third = second.clone().rotated(Webhook::Mutate).unwrap();
        assert!(first.contains(&second.current) && second.contains(&first.current));
        assert!(!first.contains(&third.current) && !third.contains(&first.current));
    }

    #[test]
    fn a_damaged_or_guessable_annotation_is_not_used() {
        let read_back = |paths: &Paths| Paths::parse(&serde_json::to_string(paths).unwrap());
        let paths = Paths { previous: "/mutate".into(), ..generate() };
        assert!(read_back(&paths) == Some(paths.clone()) && !paths.are_all_secret());
        assert!(read_back(&Paths { current: "/mutate".into(), ..generate() }).is_none());
        assert!(read_back(&Paths { next: String::new(), ..generate() }).is_none());
        assert!(Paths::parse("{").is_none());
    }

    #[test]
    fn an_error_loses_the_secret_paths_and_nothing_else() {
        let paths = Paths { previous: "/".into(), ..generate() };
        let error = format!("a/b: {} or {}", paths.current, paths.next);
        assert_eq!(paths.redact(error), "a/b: (a secret path) or (a secret path)");
    }
}
