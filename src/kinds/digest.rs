//! A digest of a pod template, to tell whether an update changes it.
//!
//! It is the sum of one hash for each path and value, so the order of keys does not matter and
//! no tree is built. Values that the API server would fill in are left out, so that a manifest
//! and the object made from it agree. Snapshots store it: the algorithm must not change.

use std::borrow::Cow;
use std::str::FromStr;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess};
use serde_json::value::RawValue;

use super::prelude::*;

/// Set by the API server or a controller, or hashed apart (`restartedAt`, which `apply` keeps).
const IGNORED: [&str; 3] =
    [label_keys::TEMPLATE_HASH, "creationTimestamp", "kubectl.kubernetes.io/restartedAt"];

/// The API server stores `false` or `0` in these as it stores nothing.
const ZERO_IS_ABSENT: [&str; 14] = [
    "divisor",
    "failureThreshold",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "periodSeconds",
    "readOnly",
    "stdin",
    "stdinOnce",
    "successThreshold",
    "timeoutSeconds",
    "tty",
];

const API_DEFAULTS: [(&str, &str); 17] = [
    ("apiVersion", "v1"),
    ("defaultMode", "420"),
    ("dnsPolicy", "ClusterFirst"),
    ("expirationSeconds", "3600"),
    ("failureThreshold", "3"),
    ("path", "/"),
    ("periodSeconds", "10"),
    ("protocol", "TCP"),
    ("restartPolicy", "Always"),
    ("schedulerName", "default-scheduler"),
    ("scheme", "HTTP"),
    ("successThreshold", "1"),
    ("terminationGracePeriodSeconds", "30"),
    ("terminationMessagePath", "/dev/termination-log"),
    ("terminationMessagePolicy", "File"),
    ("timeoutSeconds", "1"),
    ("volumeMode", "Filesystem"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[display("d{_0:016x}")]
pub struct Digest(u64);

impl Digest {
    /// The digest of the pod template in a workload's JSON.
    pub fn of_template(workload: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Outer<S> {
            spec: Option<S>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec<'a, J> {
            job_template: Option<J>,
            #[serde(borrow)]
            template: Option<&'a RawValue>,
        }

        let workload: Outer<Spec<Outer<Spec<IgnoredAny>>>> = serde_json::from_str(workload).ok()?;
        let spec = workload.spec?;
        let template = match spec.job_template {
            Some(job) => job.spec?.template?,
            None => spec.template?,
        };
        let mut template = serde_json::Deserializer::from_str(template.get());
        Field { path: 0, name: "", parent: "" }.deserialize(&mut template).ok().map(Self)
    }

    pub fn with(self, text: &str) -> Self {
        Self(hash(self.0, text.as_bytes()))
    }
}

/// FNV-1a, with a final mix so that sums of hashes do not cancel.
fn hash(seed: u64, bytes: &[u8]) -> u64 {
    let step = |state: u64, byte: &u8| (state ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let state = bytes.iter().fold(seed ^ 0xcbf2_9ce4_8422_2325, step);
    let state = (state ^ (state >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    state ^ (state >> 29)
}

#[derive(Clone, Copy)]
struct Field<'a> {
    path: u64,
    name: &'a str,
    parent: &'a str,
}

impl Field<'_> {
    fn leaf(self, value: &str) -> u64 {
        let is_quantity = matches!(self.parent, "requests" | "limits") || self.name == "sizeLimit";
        let value = match is_quantity.then(|| value.parse::<Quantity>()) {
            Some(Ok(quantity)) => Cow::Owned(quantity.rounded_to_millis().to_string()),
            _ => Cow::Borrowed(value),
        };
        let is_sidecar = (self.parent, self.name) == ("initContainers", "restartPolicy");
        let is_default = value.is_empty()
            || (API_DEFAULTS.contains(&(self.name, &value)) && !is_sidecar)
            || (matches!(&*value, "false" | "0") && ZERO_IS_ABSENT.contains(&self.name));
        let is_label =
            matches!(self.parent, "nodeSelector" | "labels" | "annotations" | "matchLabels")
                || self.name == "values";
        if is_default && !is_label { 0 } else { hash(self.path, value.as_bytes()) }
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let name = image.rsplit('/').next().unwrap_or(image);
    let is_latest = match name.split_once('@') {
        Some((tagged, _)) => tagged.ends_with(":latest"),
        None => name.ends_with(":latest") || !name.contains(':'),
    };
    if is_latest { "Always" } else { "IfNotPresent" }
}

impl<'de> DeserializeSeed<'de> for Field<'_> {
    type Value = u64;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<u64, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Field<'_> {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<u64, E> {
        Ok(0)
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<u64, E> {
        Ok(self.leaf(value))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<u64, E> {
        Ok(self.leaf(&value.to_string()))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<u64, E> {
        Ok(self.leaf(&value.to_string()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<u64, E> {
        Ok(self.leaf(&value.to_string()))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<u64, E> {
        Ok(self.leaf(&value.to_string()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<u64, A::Error> {
        let (mut sum, mut path) = (0u64, hash(self.path, b"["));
        while let Some(item) = items.next_element_seed(Field { path, ..self })? {
            sum = sum.wrapping_add(item);
            path = hash(path, b",");
        }
        Ok(sum)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<u64, A::Error> {
        let (mut sum, mut image, mut pull_policy) = (0u64, Text::default(), Text::default());
        let (mut account, mut old_account) = (Text::default(), Text::default());
        let is_container = matches!(self.name, "containers" | "initContainers");
        while let Some(name) = entries.next_key::<Text>()? {
            let path = hash(self.path, name.as_bytes());
            let mut text = || entries.next_value::<Option<Text>>().map(Option::unwrap_or_default);
            match name.as_str() {
                "image" if is_container => image = text()?,
                "imagePullPolicy" if is_container => pull_policy = text()?,
                "serviceAccountName" if self.name == "spec" => account = text()?,
                "serviceAccount" if self.name == "spec" => old_account = text()?,
                ignored if IGNORED.contains(&ignored) => drop(entries.next_value::<IgnoredAny>()?),
                name => {
                    let field = Field { path, name, parent: self.name };
                    sum = sum.wrapping_add(entries.next_value_seed(field)?);
                }
            }
        }
        if is_container {
            let policy =
                if pull_policy.is_empty() { default_pull_policy(&image) } else { &pull_policy };
            sum = sum.wrapping_add(hash(hash(self.path, image.as_bytes()), policy.as_bytes()));
        }
        if let Some(account) = [account, old_account].iter().find(|name| !name.is_empty()) {
            sum = sum.wrapping_add(hash(self.path, account.as_bytes()));
        }
        // An empty selector selects everything, and an absent one nothing.
        if matches!(self.name, "labelSelector" | "namespaceSelector") {
            sum = sum.wrapping_add(self.path);
        }
        Ok(sum)
    }
}

impl FromStr for Digest {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(text.strip_prefix('d').unwrap_or_default(), 16).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn of_pod(spec: Value) -> Digest {
        Digest::of_template(&json!({"spec": {"template": {"spec": spec}}}).to_string()).unwrap()
    }

    fn digest(container: Value) -> Digest {
        of_pod(json!({"containers": [container]}))
    }

    #[test]
    fn what_the_api_server_drops_or_renames_makes_no_difference() {
        let container = json!({"tty": false, "ports": [{"hostPort": 0}]});
        assert_eq!(
            of_pod(json!({"hostPID": false, "serviceAccount": "a", "containers": [container]})),
            of_pod(json!({"serviceAccount": "a", "serviceAccountName": "a", "containers": [{}]})),
        );
    }

    #[test]
    fn what_only_looks_like_a_default_shows() {
        let plain = json!({"initContainers": [{}]});
        for change in [
            json!({"initContainers": [{"restartPolicy": "Always"}]}),
            json!({"serviceAccount": "a"}),
            json!({"automountServiceAccountToken": false}),
            json!({"affinity": {"namespaceSelector": {}}}),
        ] {
            let changed = crate::testing::merged(plain.clone(), change);
            assert_ne!(of_pod(plain.clone()), of_pod(changed.clone()), "{changed}");
        }
    }

    #[test]
    fn a_manifest_and_its_stored_form_agree() {
        let written = json!({"image": "app", "resources": {"limits": {"cpu": 0.5}}});
        let stored = json!({
            "image": "app",
            "imagePullPolicy": "Always",
            "terminationMessagePolicy": "File",
            "securityContext": {},
            "resources": {"limits": {"cpu": "500m"}},
        });
        assert_eq!(digest(written), digest(stored));
    }

    #[test]
    fn any_real_change_shows() {
        let digests = [
            json!({"image": "app:1"}),
            json!({"image": "app:2"}),
            json!({"image": "app:1", "imagePullPolicy": "Always"}),
            json!({"image": "app:1", "args": ["a", "b"]}),
            json!({"image": "app:1", "args": ["b", "a"]}),
            json!({"image": "app:1", "env": [{"name": "A", "value": "1"}]}),
        ]
        .map(digest);
        for (at, digest) in digests.iter().enumerate() {
            assert!(!digests[..at].contains(digest), "change {at}");
        }
    }

    #[test]
    fn an_empty_label_value_is_a_value() {
        let [without, with] = ["{}", r#"{"infra": ""}"#].map(|labels| {
            Digest::of_template(&format!(
                r#"{{"spec": {{"template": {{"nodeSelector": {labels}}}}}}}"#
            ))
        });
        assert_ne!(without, with);
    }

    #[test]
    fn the_algorithm_is_the_one_that_snapshots_were_written_with() {
        let digest = digest(json!({"name": "app", "image": "app:1", "args": ["a"]}));
        assert_eq!(digest.to_string(), "dc63baf79548b0e25");
    }
}
