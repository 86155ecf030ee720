//! The configuration as it is written: every key optional, and no unknown key or unusable value.
//!
//! A toleration that the API server rejects would fail every pod that podfit patches, so values
//! are checked here as strictly as Kubernetes would check them.

use super::{
    Action, Checks, Config, DefaultsRule, Exception, InjectLimits, Mode, QosTolerations, WhenFull,
    WorkloadKind,
};
use crate::model::prelude::*;
use crate::model::resources::EPHEMERAL_STORAGE;
use crate::model::taint::TolerationOperator;
use crate::model::wire::named;

/// Declares a table of the file, in which an absent or null key has its type's default.
macro_rules! tables {
    ($($visibility:vis struct $name:ident { $($field:ident: $type:ty,)* })*) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[serde(rename_all = "camelCase", expecting = "a map of settings")]
        $visibility struct $name { $(#[serde(deserialize_with = "wire::or_default")] $field: $type,)* }
    )*};
}

tables! {
    pub struct Settings {
        mode: Option<Mode>,
        checks: CheckActions,
        defaults: Option<Vec<DefaultsRule>>,
        tolerations: Classes,
        scheduler_names: Option<Vec<Text>>,
        passing_taints: Vec<Checked<Prefix>>,
        ignored_resources: Vec<Text>,
        other_nodes_may_appear: Checked<Growth>,
        node_pools: Vec<Checked<PoolEntry>>,
        workload_kinds: Vec<Checked<WorkloadKind>>,
        autoscaler_namespaces: Vec<Text>,
        exceptions: Vec<Exception>,
        placement_skip_namespaces: Option<Vec<Text>>,
        passive_webhooks: Vec<Checked<NamePattern>>,
        events: bool,
    }
    struct CheckActions {
        limit_range: Option<Action>,
        quota: Option<Action>,
        placement: Option<Action>,
        replicas: Option<Action>,
        rollout: Option<Action>,
        blocked_by_pods: Option<Action>,
    }
    pub struct Rule {
        namespace_selector: Checked<Selector>,
        pod_selector: Checked<Selector>,
        container_names: Option<Vec<Text>>,
        requests: Resources,
        limits: Resources,
        inject_limits: InjectLimits,
        when_full: WhenFull,
    }
    struct Selector {
        match_labels: Labels,
        match_expressions: Vec<Checked<Expression>>,
    }
    struct Expression {
        key: Text,
        operator: Text,
        values: Vec<Text>,
    }
    struct Classes {
        namespace_selector: Checked<Selector>,
        guaranteed: Option<Vec<Checked<TolerationEntry>>>,
        burstable: Option<Vec<Checked<TolerationEntry>>>,
        best_effort: Option<Vec<Checked<TolerationEntry>>>,
    }
    struct TolerationEntry {
        key: Text,
        operator: Text,
        value: Text,
        effect: Text,
        toleration_seconds: Option<i64>,
    }
    struct PoolEntry {
        name: Text,
        labels: Labels,
        requirements: Vec<Checked<Expression>>,
        taints: Vec<Checked<TaintEntry>>,
        allocatable: Resources,
        max_nodes: Option<u64>,
    }
    struct TaintEntry {
        key: Text,
        value: Text,
        effect: Text,
    }
}

/// Part of the file that is checked while it is read, so that an error can name its line.
trait Check {
    type Output;

    fn check(self) -> Result<Self::Output, String>;
}

#[derive(educe::Educe)]
#[educe(Default)]
struct Checked<T: Check>(T::Output);

impl<'de, T: Check + Deserialize<'de>> Deserialize<'de> for Checked<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer)?.check().map(Self).map_err(serde::de::Error::custom)
    }
}

fn outputs<T: Check>(list: Vec<Checked<T>>) -> Vec<T::Output> {
    list.into_iter().map(|checked| checked.0).collect()
}

fn require(holds: bool, otherwise: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

impl Check for WorkloadKind {
    type Output = Self;

    fn check(self) -> Result<Self, String> {
        require(
            self.group.contains('.') && !self.group.contains('/'),
            "group must be an API group without its version, such as example.com",
        )?;
        let is_name = !self.kind.is_empty() && self.kind.chars().all(|c| c.is_ascii_alphanumeric());
        require(is_name, format!("{:?} is not the name of a kind", self.kind))?;
        require(!self.pod_sets.is_empty(), "a workload kind needs podSets")?;
        Ok(self)
    }
}

impl From<Settings> for Config {
    fn from(file: Settings) -> Self {
        let (checks, classes) = (file.checks, file.tolerations);
        Self {
            mode: file.mode.unwrap_or(Mode::Enforce),
            workload_kinds: outputs(file.workload_kinds),
            checks: Checks {
                limit_range: checks.limit_range.unwrap_or(Action::Deny),
                quota: checks.quota.unwrap_or(Action::Deny),
                placement: checks.placement.unwrap_or(Action::Deny),
                replicas: checks.replicas.unwrap_or(Action::Deny),
                rollout: checks.rollout.unwrap_or(Action::Deny),
                blocked_by_pods: checks.blocked_by_pods.unwrap_or(Action::Warn),
            },
            defaults: file.defaults.unwrap_or_else(shipped_defaults),
            tolerations: QosTolerations {
                namespace_selector: classes.namespace_selector.0,
                guaranteed: tolerations(classes.guaranteed, "guaranteed"),
                burstable: tolerations(classes.burstable, "burstable"),
                best_effort: tolerations(classes.best_effort, "best-effort"),
            },
            scheduler_names: file.scheduler_names.unwrap_or(vec!["default-scheduler".into()]),
            passing_taints: outputs(file.passing_taints),
            ignored_resources: file.ignored_resources,
            other_nodes_may_appear: file.other_nodes_may_appear.0,
            node_pools: outputs(file.node_pools),
            autoscaler_namespaces: file.autoscaler_namespaces,
            exceptions: file.exceptions,
            placement_skip_namespaces: file.placement_skip_namespaces,
            passive_webhooks: outputs(file.passive_webhooks),
            events: file.events,
            reviewed_namespaces: LabelSelector::default(),
        }
    }
}

fn shipped_defaults() -> Vec<DefaultsRule> {
    let amounts = |millicores: i64, mebibytes: i64| {
        let memory = Quantity::from_units(mebibytes << 20);
        Resources::from_iter([(CPU, Quantity::from_millis(millicores)), (MEMORY, memory)])
    };
    let (requests, limits) = (amounts(100, 128), amounts(1000, 1024));
    vec![DefaultsRule { requests, limits, ..DefaultsRule::default() }]
}

/// Those that are written, or else the one that podfit ships for the class.
fn tolerations(written: Option<Vec<Checked<TolerationEntry>>>, class: &str) -> Vec<Toleration> {
    let (key, value) = ("podfit.io/qos".into(), class.into());
    let shipped = Toleration { key, value, effect: Effect::NoSchedule, ..Toleration::default() };
    written.map_or(vec![shipped], outputs)
}

/// A setting that is one word. YAML reads a bare `off` as `false`.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a single word")]
pub enum Word {
    Flag(bool),
    Name(Text),
}

impl Word {
    fn text(&self) -> &str {
        match self {
            Self::Flag(false) => "off",
            Self::Flag(true) => "true",
            Self::Name(name) => name,
        }
    }
}

impl TryFrom<Word> for Mode {
    type Error = String;

    fn try_from(word: Word) -> Result<Self, String> {
        let word = word.text();
        word.parse().map_err(|_| format!("{word:?} is not enforce, warn, audit or off"))
    }
}

impl TryFrom<Word> for Action {
    type Error = String;

    fn try_from(word: Word) -> Result<Self, String> {
        let word = word.text();
        word.parse().map_err(|_| format!("{word:?} is not deny, warn or off"))
    }
}

#[derive(Deserialize)]
struct Growth(Word);

impl Check for Growth {
    type Output = Option<bool>;

    fn check(self) -> Result<Option<bool>, String> {
        match self.0.text() {
            "auto" => Ok(None),
            "true" => Ok(Some(true)),
            "false" | "off" => Ok(Some(false)),
            other => Err(format!("{other:?} is not auto, true or false")),
        }
    }
}

#[derive(Deserialize)]
struct Prefix(Text);

impl Check for Prefix {
    type Output = Text;

    fn check(self) -> Result<Text, String> {
        let prefix = self.0.trim_end_matches('*');
        require(!prefix.is_empty(), "an empty prefix would make every taint pass")?;
        Ok(prefix.into())
    }
}

#[derive(Deserialize)]
struct NamePattern(Text);

impl Check for NamePattern {
    type Output = Text;

    fn check(self) -> Result<Text, String> {
        let name = self.0.strip_prefix('*').unwrap_or(&self.0);
        require(!self.0.is_empty(), "the name of a webhook is empty")?;
        require(!name.contains('*'), format!("{:?} may have a * only at its start", self.0))?;
        Ok(self.0)
    }
}

impl TryFrom<Rule> for DefaultsRule {
    type Error = String;

    fn try_from(rule: Rule) -> Result<Self, String> {
        let (mut requests, mut limits) = (rule.requests, rule.limits);
        for (name, amount) in requests.iter().chain(limits.iter()) {
            let is_compute = [CPU, MEMORY, EPHEMERAL_STORAGE].contains(&name.as_str());
            require(is_compute, format!("{name:?} is not cpu, memory or ephemeral-storage"))?;
            check_amount(name, *amount)?;
        }
        for (name, limit) in limits.iter() {
            let request = requests.amount(name);
            require(limit.is_positive(), format!("the {name} limit is zero"))?;
            require(
                request <= *limit,
                format!("the {name} request {request} is above its limit {limit}"),
            )?;
        }
        requests.round_to_millis();
        limits.round_to_millis();

        let names_none = rule.container_names.as_ref().is_some_and(Vec::is_empty);
        require(!names_none, "containerNames is empty; leave it out to mean every container")?;
        let container_names = rule.container_names.unwrap_or_default();
        for name in &container_names {
            let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
            require(
                !name.is_empty() && name.chars().all(is_name),
                format!("{name:?} is not a container's name"),
            )?;
        }
        Ok(Self {
            namespace_selector: rule.namespace_selector.0,
            pod_selector: rule.pod_selector.0,
            container_names,
            requests,
            limits,
            inject_limits: rule.inject_limits,
            when_full: rule.when_full,
        })
    }
}

impl Check for Selector {
    type Output = LabelSelector;

    fn check(self) -> Result<LabelSelector, String> {
        let expressions = outputs(self.match_expressions);
        let compares = expressions.iter().any(Requirement::is_comparison);
        require(!compares, "a label selector takes only In, NotIn, Exists and DoesNotExist")?;
        Ok(LabelSelector { match_labels: self.match_labels, match_expressions: List(expressions) })
    }
}

fn check_amount(name: &str, amount: Quantity) -> Result<(), String> {
    require(amount >= Quantity::ZERO, format!("{name} is negative"))?;
    let is_tiny = name != CPU && amount.is_positive() && amount != amount.rounded_to_units();
    let is_milli = is_tiny && amount < Quantity::from_units(1 << 10);
    require(!is_milli, format!("{name} {amount} is in thousandths; for mebibytes write Mi"))?;
    let is_bytes = name == MEMORY && amount.is_positive() && amount < Quantity::from_units(100_000);
    require(!is_bytes, format!("{name} {amount} is in bytes; for mebibytes write Mi"))
}

fn effect(name: Text) -> Result<Effect, String> {
    named(&name, Effect::Unknown)
        .ok_or_else(|| format!("effect {name:?} is not NoSchedule, PreferNoSchedule or NoExecute"))
}

fn check_key(key: &str) -> Result<(), String> {
    validation::key(key).map_err(|(_, why)| why)
}

impl Check for Expression {
    type Output = Requirement;

    fn check(self) -> Result<Requirement, String> {
        let (key, name) = (self.key, self.operator);
        check_key(&key)?;
        let operator = named(&name, Operator::Unknown).ok_or_else(|| {
            format!("operator {name:?} is not In, NotIn, Exists, DoesNotExist, Gt or Lt")
        })?;
        let requirement = Requirement::new(&key, operator, self.values);
        validation::operands(&requirement).map_err(|(_, why)| why)?;
        let can_compare = !requirement.is_comparison() || requirement.range().is_some();
        require(can_compare, format!("{name} needs one integer value"))?;
        Ok(requirement)
    }
}

impl Check for TolerationEntry {
    type Output = Toleration;

    fn check(self) -> Result<Toleration, String> {
        let Self { key, value, toleration_seconds, .. } = self;
        let effect = effect(self.effect)?;
        let operator = match self.operator.as_str() {
            "" | "Equal" => TolerationOperator::Equal,
            "Exists" => TolerationOperator::Exists,
            other => return Err(format!("operator {other:?} is not Equal or Exists")),
        };
        let toleration = Toleration { key, operator, value, effect, toleration_seconds };
        validation::toleration(&toleration).map_err(|(_, why)| why)?;
        Ok(toleration)
    }
}

impl Check for TaintEntry {
    type Output = Taint;

    fn check(self) -> Result<Taint, String> {
        let (key, effect) = (self.key, effect(self.effect)?);
        check_key(&key)?;
        require(effect != Effect::Any, "a taint needs an effect")?;
        Ok(Taint { key, value: self.value, effect })
    }
}

impl Check for PoolEntry {
    type Output = Pool;

    fn check(self) -> Result<Pool, String> {
        require(!self.name.is_empty(), "a node pool needs a name")?;
        let mut requirements = outputs(self.requirements);
        for (key, value) in self.labels.iter() {
            check_key(key)?;
            requirements.push(Requirement::equals(key, value));
        }
        let largest = self.allocatable;
        for (resource, amount) in largest.iter() {
            let is_known = [CPU, MEMORY, EPHEMERAL_STORAGE, resources::PODS].contains(&&**resource)
                || resources::is_hugepages(resource)
                || resource.contains('/');
            require(is_known, format!("{resource:?} is not a resource that a node can have"))?;
            check_amount(resource, *amount)?;
        }
        Ok(Pool {
            name: self.name,
            requirements,
            taints: outputs(self.taints),
            lists_all_devices: !largest.is_empty(),
            largest,
            max_nodes: self.max_nodes,
            ..Pool::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn absent_and_null_keys_keep_their_defaults() {
        let config: Config =
            from_value(json!({"checks": {"quota": null}, "defaults": null})).unwrap();
        assert_eq!(config, Config::default());
    }

    #[test]
    fn a_bare_off_in_yaml_means_off() {
        let config: Config = from_value(json!({"checks": {"quota": false}})).unwrap();
        assert_eq!(config.checks.quota, Action::Off);
    }

    #[test]
    fn a_mistake_is_refused_with_its_cause() {
        let toleration = |entry| json!({"tolerations": {"burstable": [entry]}});
        let exception = |key: &str, value: &str| {
            let mut entry =
                json!({"namespace": "a", "name": "b", "until": "2030-01-31", "reason": "c"});
            entry[key] = json!(value);
            json!({"exceptions": [entry]})
        };
        for (file, cause) in [
            (json!({"mdoe": "warn"}), "unknown field `mdoe`"),
            (json!({"mode": "report"}), "not enforce, warn, audit or off"),
            (json!({"defaults": [{"requests": {"memoty": "1Gi"}}]}), "not cpu, memory"),
            (json!({"defaults": [{"requests": {"memory": "512m"}}]}), "thousandths"),
            (json!({"defaults": [{"limits": {"memory": 512}}]}), "in bytes"),
            (
                json!({"defaults": [{"requests": {"cpu": 2}, "limits": {"cpu": 1}}]}),
                "above its limit",
            ),
            (json!({"defaults": [{"namespaceSelector": {"team": "a"}}]}), "unknown field `team`"),
            (toleration(json!({"key": "a b"})), "not a valid key"),
            (toleration(json!({"key": "a", "effect": "NoShedule"})), "is not NoSchedule"),
            (toleration(json!({"key": "a", "tolerationSeconds": 5})), "needs effect NoExecute"),
            (toleration(json!({"key": "a", "operator": "Exists", "value": "b"})), "takes no value"),
            (json!({"nodePools": [{"labels": {}}]}), "needs a name"),
            (json!({"defaults": [{"containerNames": []}]}), "leave it out"),
            (json!({"defaults": [{"containerNames": ["istio-*"]}]}), "not a container's name"),
            (exception("until", "31.01.2030"), "not a date such as"),
            (exception("until", "2030-01-31T18:00:00"), "not a date such as"),
            (exception("name", "web-*"), "not the name of one object"),
            (exception("reason", " "), "needs a reason"),
            (json!({"exceptions": [{"namespace": "a", "name": "b", "reason": "c"}]}), "`until`"),
            (json!({"passingTaints": ["*"]}), "empty prefix"),
            (json!({"passiveWebhooks": ["mesh.*"]}), "only at its start"),
        ] {
            let error = from_value::<Config>(file.clone()).unwrap_err().to_string();
            assert!(error.contains(cause), "{file}: {error}");
        }
    }
}
