//! What must hold for any bytes at all.
//! The unit tests try some thousands, and `make fuzz` many more.

pub mod edit;

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::config::Config;
use crate::engine::{Decision, Engine};
use crate::kinds::Kind;
use crate::kinds::object::{Json, Object};
use crate::model::quantity::Quantity;
use crate::report::admission::Response;
use crate::server::review::Review;
use crate::source::{manifest, snapshot};

const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/seeds");

#[derive(Clone, Copy)]
pub struct Target {
    pub name: &'static str,
    /// Panics on a fault. Returns `None` if the input was turned down.
    pub run: fn(&[u8]) -> Option<()>,
}

pub const TARGETS: [Target; 3] = [
    Target { name: "quantity", run: quantity },
    Target { name: "review", run: review },
    Target { name: "manifest", run: manifests },
];

impl Target {
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let files = Path::new(SEEDS).join(self.name).read_dir().expect("the seeds");
        let mut paths: Vec<_> = files.map(|file| file.expect("a seed").path()).collect();
        paths.sort();
        paths.iter().map(|path| std::fs::read(path).expect("a seed")).collect()
    }
}

fn quantity(input: &[u8]) -> Option<()> {
    let quantity: Quantity = std::str::from_utf8(input).ok()?.trim().parse().ok()?;
    for derived in [quantity, quantity + quantity, Quantity::ZERO - quantity, quantity.times(7)] {
        // The smallest value cannot be negated, so subtraction clamps it to one that reads back.
        let derived = derived - Quantity::ZERO;
        assert_eq!(derived.to_string().parse(), Ok(derived));
    }
    assert!(quantity <= quantity.rounded_to_millis());
    assert!(quantity.rounded_to_millis() <= quantity.rounded_to_units());
    assert_eq!(quantity.is_positive(), quantity.units() > 0 && quantity.millis() > 0);
    assert!(!quantity.is_positive() || quantity.holds(quantity) == 1);
    Some(())
}

/// Both webhooks, on the cluster among the manifest seeds.
fn review(input: &[u8]) -> Option<()> {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        snapshot::load(&Path::new(SEEDS).join("manifest/cluster.yaml")).expect("the cluster")
    });
    answer(&CLUSTER, input)
}

fn answer(cluster: &Cluster, input: &[u8]) -> Option<()> {
    static CONFIG: LazyLock<Config> = LazyLock::new(|| {
        let settings = json!({"checks": {"blockedByPods": "deny"}, "otherNodesMayAppear": false});
        serde_json::from_value(settings).expect("the configuration")
    });
    let review = Review::read(input).inspect_err(assert_one_line).ok()?;
    let engine = Engine { now: 1_800_000_000, explain: true, ..Engine::new(cluster, &CONFIG) };

    if let Ok(Some(pod)) = review.new_pod()
        && let Ok(patch) = engine.mutate(&review.namespace(), &pod).map(|mutation| mutation.patch)
    {
        assert_answers(&review, &Response::mutated(&review.uid, &patch, &Decision::default()));
        // serde also reads a struct from a list. The API server never writes one so.
        if let Ok(mut whole) = serde_json::from_slice::<Value>(input)
            && let Some(object) = whole.pointer_mut("/request/object")
            && !has_list_for_struct(object)
        {
            json_patch::patch(object, &patch).expect("the patch applies");
        }
    }
    let request = review.request(engine.config).inspect_err(assert_one_line).ok()??;
    let decision = engine.decide(&request);
    decision.diagnostics.iter().for_each(|note| assert_one_line(&note.message()));
    assert_answers(&review, &Response::validated(&review.uid, &decision));
    Some(())
}

/// Whether a part of the pod that a patch can reach into is a list.
fn has_list_for_struct(pod: &Value) -> bool {
    let lists = ["containers", "initContainers", "tolerations"];
    let items = lists.iter().filter_map(|list| pod["spec"][list].as_array()).flatten();
    let parts = items.flat_map(|item| [item, &item["resources"]]);
    parts
        .chain([&pod["spec"], &pod["metadata"], &pod["metadata"]["annotations"]])
        .any(Value::is_array)
}

/// The reader, then the index and a decision on whatever it has read.
fn manifests(input: &[u8]) -> Option<()> {
    let mut cluster = Cluster::default();
    let read = manifest::read_stream("input", input, &mut |document| {
        document.parse::<Config>().err().inspect(assert_one_line);
        if let Some(kind) = Kind::of_manifest(&document.api_version, &document.kind) {
            let object = Object::read(kind, &document)?;
            let slim = serde_json::to_string(&object).expect("the slim form");
            Object::read(kind, slim.as_str()).expect("the slim form can be read");
            cluster.apply(object.into());
        }
        Ok(())
    });
    read.inspect_err(assert_one_line).ok()?;
    cluster.count_missing_quota_usage();
    answer(&cluster, include_bytes!("../../fuzz/seeds/review/deployment.json"))
}

fn assert_answers(review: &Review, response: &Response) {
    let json: Value = serde_json::from_slice(&response.to_json()).expect("the answer is JSON");
    assert_eq!(json["response"]["uid"], review.uid.as_str());
}

fn assert_one_line(text: &impl ToString) {
    let text = text.to_string();
    assert!(!text.is_empty() && !text.contains(char::is_control), "{text:?}");
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::collection::vec;
    use proptest::sample::Index;
    use proptest::strategy::Strategy;
    use proptest::test_runner::TestRunner;

    use super::{TARGETS, Target, edit};

    fn try_mutations(target: Target, rounds: u64) {
        let seeds = target.seeds();
        assert!(seeds.iter().all(|seed| (target.run)(seed).is_some()), "a seed is turned down");
        let donors: Vec<_> = seeds.iter().flat_map(|seed| edit::fields(seed)).collect();
        let cases = crate::testing::seeds(rounds).end.try_into().unwrap();
        let config = crate::testing::seeded(cases);
        let inputs = (proptest::arbitrary::any::<Index>(), vec(edit::any_edit(), 1..4));
        let inputs = inputs.prop_map(|(seed, edits)| {
            edits.iter().fold(seed.get(&seeds).clone(), |input, edit| edit.apply(&input, &donors))
        });
        let taken = Cell::new(0);
        let outcome = TestRunner::new(config).run(&inputs, |input| {
            taken.set(taken.get() + u32::from((target.run)(&input).is_some()));
            Ok(())
        });
        if let Err(proptest::test_runner::TestError::Fail(why, input)) = &outcome {
            panic!("{why} on {}", input.escape_ascii());
        }
        assert!(
            outcome.is_ok() && (cases / 20..cases).contains(&taken.get()),
            "{taken:?} were taken"
        );
    }

    #[test]
    fn mutated_quantities_break_nothing() {
        try_mutations(TARGETS[0], 20_000);
    }

    #[test]
    fn mutated_reviews_break_nothing() {
        try_mutations(TARGETS[1], 2000);
    }

    #[test]
    fn mutated_manifests_break_nothing() {
        try_mutations(TARGETS[2], 600);
    }
}
