//! The CEL expressions that select devices, with Kubernetes' quantities and versions.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock, OnceLock};

use cel::common::ast::{CallExpr, Expr};
use cel::extractors::This;
use cel::objects::Opaque;
use cel::{Context, Env, ExecutionError, IdedExpr, RuntimeOptions, Value, extensions};

use super::device::{Attribute, Device, qualified};
use super::prelude::*;

/// The API server's limit.
const MAX_BYTES: usize = 10 << 10;
/// Evaluating takes stack in proportion. An everyday selector has a third of this.
const MAX_DEPTH: u16 = 24;
/// The parser takes far more than a server's thread has.
const PARSER_STACK_BYTES: usize = 64 << 20;
const MAX_ITERATIONS: u64 = 1_000;
const MAX_ABSENT_DOMAINS: usize = 8;
/// Those whose result is no larger than their arguments, unlike that of `replace` or `join`.
const FUNCTIONS: &str = "size contains startsWith endsWith matches lowerAscii upperAscii trim indexOf \
    lastIndexOf substring charAt split equivalent intersects int uint double bool string dyn type \
    or orValue hasValue value quantity semver compareTo isGreaterThan isLessThan major minor patch";

#[apply(api_object)]
pub struct DeviceSelector {
    pub cel: Cel,
}

#[apply(api_object)]
pub struct Cel {
    pub expression: Expression,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Expression {
    text: Box<str>,
    #[serde(skip)]
    parsed: OnceLock<Option<IdedExpr>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SelectorError {
    /// The scheduler takes this as an error, and not as a mismatch.
    NoSuchKey(Text),
    /// podfit cannot evaluate it, though Kubernetes may.
    Unsupported,
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl DeviceSelector {
    /// The work of one evaluation, for the budget.
    pub fn weight(&self, device: &Device) -> usize {
        let Expression { text, parsed } = &self.cel.expression;
        let has_loop = [".all(", ".exists", ".filter(", ".map("].iter().any(|it| text.contains(it));
        let per_byte = if parsed.get().is_none() { 200 } else { 1 + 32 * usize::from(has_loop) };
        100 + 30 * (device.attributes.len() + device.capacity.len()) + per_byte * text.len()
    }

    pub fn matches(&self, driver: &str, device: &Device) -> Result<bool, SelectorError> {
        let Expression { text, parsed } = &self.cel.expression;
        let parsed =
            parsed.get_or_init(|| parse(text)).as_ref().ok_or(SelectorError::Unsupported)?;
        // In Kubernetes an unknown domain is an empty map, so each that is missed is added.
        let mut absent: Vec<Text> = Vec::new();
        while absent.len() < MAX_ABSENT_DOMAINS {
            let mut scope = ENVIRONMENT.1.new_inner_scope();
            scope.add_variable_from_value("device", variable(driver, device, &absent));
            match scope.resolve(parsed) {
                Ok(Value::Bool(matches)) => return Ok(matches),
                Err(ExecutionError::NoSuchKey(key)) if absent.iter().any(|it| *it == **key) => {
                    return Err(SelectorError::NoSuchKey(key.as_str().into()));
                }
                Err(ExecutionError::NoSuchKey(key)) => absent.push(key.as_str().into()),
                _ => break,
            }
        }
        Err(SelectorError::Unsupported)
    }
}

fn parse(text: &str) -> Option<IdedExpr> {
    let parse = || {
        let parser = ENVIRONMENT.0.parser().max_recursion_depth(MAX_DEPTH);
        parser.parse(text).ok().filter(|tree| is_bounded(tree, MAX_DEPTH, None))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let thread = (text.len() <= MAX_BYTES).then(|| thread.spawn_scoped(scope, parse))?;
        thread.ok()?.join().ok()?
    })
}

/// Whether the tree is at most so deep, and can build no value that is much larger than itself.
/// `accumulator` is that of the loop or binding around it.
fn is_bounded(tree: &IdedExpr, depth: u16, accumulator: Option<&str>) -> bool {
    let (children, inner): (Vec<&IdedExpr>, _) = match &tree.expr {
        Expr::Ident(_) | Expr::Literal(_) => (Vec::new(), None),
        Expr::Call(call) if may_call(call, accumulator) => {
            (call.args.iter().chain(call.target.as_deref()).collect(), None)
        }
        Expr::Select(select) => (vec![&select.operand], None),
        Expr::List(list) if accumulator.is_none() || !may_repeat_a_value(&list.elements) => {
            (list.elements.iter().collect(), None)
        }
        Expr::Comprehension(it) => (
            vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result],
            Some(it.accu_var.as_str()),
        ),
        _ => return false,
    };
    depth > 0 && children.into_iter().all(|it| is_bounded(it, depth - 1, inner.or(accumulator)))
}

/// In a loop or a binding, `a + a` would double a value at each step. The macros only append.
fn may_call(CallExpr { func_name, args, .. }: &CallExpr, accumulator: Option<&str>) -> bool {
    match (func_name.as_str(), accumulator) {
        ("_+_", Some(own)) => {
            own.starts_with('@')
                && args.first().is_some_and(|it| matches!(&it.expr, Expr::Ident(it) if it == own))
        }
        (name, _) => {
            !name.starts_with(char::is_alphabetic) || FUNCTIONS.split(' ').any(|it| it == name)
        }
    }
}

fn may_repeat_a_value(elements: &[IdedExpr]) -> bool {
    elements.iter().filter(|it| !matches!(it.expr, Expr::Literal(_))).count() > 1
}

fn variable<'a>(driver: &'a str, device: &'a Device, absent: &'a [Text]) -> Value {
    let by_domain = |entries: &mut dyn Iterator<Item = (&'a Text, Value)>| {
        let mut domains: HashMap<&str, HashMap<&str, Value>> =
            absent.iter().map(|domain| (domain.as_str(), HashMap::new())).collect();
        for (name, value) in entries {
            let (domain, name) = qualified(name, driver);
            domains.entry(domain).or_default().insert(name, value);
        }
        Value::from(domains)
    };
    let mut attributes = device.attributes.iter().map(|(name, it)| (name, attribute(it)));
    let mut capacity =
        device.capacity.iter().map(|(name, it)| (name, Ordered::Quantity(it.value).wrapped()));
    Value::from(HashMap::from([
        ("driver", driver.into()),
        ("attributes", by_domain(&mut attributes)),
        ("capacity", by_domain(&mut capacity)),
        ("allowMultipleAllocations", Value::Bool(device.allow_multiple_allocations)),
    ]))
}

fn attribute(Attribute { int, bool, string, version }: &Attribute) -> Value {
    (int.map(Value::Int).or(bool.map(Value::Bool)))
        .or_else(|| string.as_deref().map(Value::from))
        .or_else(|| Ordered::version(version.as_deref()?).map(Ordered::wrapped))
        .unwrap_or(Value::Null)
}

/// The two types that Kubernetes adds for devices.
#[derive(Debug, PartialEq, Eq)]
enum Ordered {
    Quantity(Quantity),
    Version(semver::Version),
}

impl Opaque for Ordered {
    fn runtime_type_name(&self) -> &str {
        match self {
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Version(_) => "kubernetes.Semver",
        }
    }
}

impl Ordered {
    fn quantity(text: &str) -> Option<Self> {
        text.parse().ok().map(Self::Quantity)
    }

    /// The build makes no difference to a version's order.
    fn version(text: &str) -> Option<Self> {
        text.split('+').next()?.parse().ok().map(Self::Version)
    }

    fn wrapped(self) -> Value {
        Value::Opaque(Arc::new(self))
    }

    fn compare(one: &dyn Opaque, other: &dyn Opaque) -> Option<Ordering> {
        match (one.downcast_ref()?, other.downcast_ref()?) {
            (Self::Quantity(one), Self::Quantity(other)) => Some(one.cmp(other)),
            (Self::Version(one), Self::Version(other)) => Some(one.cmp(other)),
            _ => None,
        }
    }
}

type Made = fn(&str) -> Option<Ordered>;
type Compared = fn(Ordering) -> Value;
type Part = fn(&semver::Version) -> u64;

/// A function that could not be added is one that podfit does not know, so such errors are dropped.
static ENVIRONMENT: LazyLock<(Arc<Env>, Context)> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    for extension in [extensions::bindings, extensions::strings, extensions::sets] {
        let _ = env.add_extension(extension);
    }
    let env = Arc::new(env);
    let mut context = Context::with_env(Arc::clone(&env));
    let result = |value: Option<Value>| value.ok_or(ExecutionError::MissingArgumentOrTarget);

    let constructors: [(_, Made); 2] =
        [("quantity", Ordered::quantity), ("semver", Ordered::version)];
    for (name, make) in constructors {
        let function = move |text: Arc<String>| result(make(&text).map(Ordered::wrapped));
        let _ = context.add_function(name, function);
    }
    let comparisons: [(_, Compared); 3] = [
        ("compareTo", |order| Value::Int(order as i64)),
        ("isGreaterThan", |order| Value::Bool(order.is_gt())),
        ("isLessThan", |order| Value::Bool(order.is_lt())),
    ];
    for (name, answer) in comparisons {
        let function = move |This(one): This<Arc<dyn Opaque>>, other: Arc<dyn Opaque>| {
            result(Ordered::compare(&*one, &*other).map(answer))
        };
        let _ = context.add_function(name, function);
    }
    let parts: [(_, Part); 3] =
        [("major", |it| it.major), ("minor", |it| it.minor), ("patch", |it| it.patch)];
    for (name, part) in parts {
        let function = move |This(version): This<Arc<dyn Opaque>>| match version.downcast_ref() {
            Some(Ordered::Version(it)) => result(i64::try_from(part(it)).ok().map(Value::Int)),
            _ => result(None),
        };
        let _ = context.add_function(name, function);
    }
    (env, context)
});

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate(expression: &str) -> Result<bool, SelectorError> {
        let device = json!({
            "attributes": {
                "model": {"string": "A100"}, "index": {"int": 2}, "firmware": {"version": "1.10.0"},
                "pci.example.com/shared": {"bool": true},
            },
            "capacity": {"memory": {"value": "40Gi"}},
        });
        let expression = expression
            .replace("OWN", r#"device.attributes["gpu.example.com"]"#)
            .replace("MEMORY", r#"device.capacity["gpu.example.com"].memory"#);
        let selector = json!({"cel": {"expression": expression}});
        let selector: DeviceSelector = serde_json::from_value(selector).unwrap();
        selector.matches("gpu.example.com", &serde_json::from_value(device).unwrap())
    }

    #[test]
    fn attributes_quantities_and_versions_are_compared() {
        for (expression, expected) in [
            ("device.driver == 'gpu.example.com' && OWN.model in ['A100', 'H100']", true),
            ("OWN.index > 2", false),
            ("1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1 == 23", true),
            ("OWN.model.lowerAscii().matches('^a1')", true),
            ("device.attributes['pci.example.com'].shared", true),
            ("MEMORY.compareTo(quantity('40960Mi')) >= 0", true),
            ("MEMORY == quantity('40960Mi')", true),
            ("MEMORY.isGreaterThan(quantity('80G'))", false),
            ("OWN.firmware.isLessThan(semver('1.9.0'))", false),
            ("OWN.firmware.minor() == 10", true),
            ("['A100', 'H100'].filter(it, it == OWN.model).size() == 1", true),
            ("cel.bind(own, OWN, own.index == 2)", true),
            ("has(device.attributes['other.example.com'].model)", false),
            ("'other.example.com' in device.attributes", false),
            ("OWN.?colour.orValue('red') == 'red'", true),
        ] {
            assert_eq!(evaluate(expression), Ok(expected), "{expression}");
        }
    }

    #[test]
    fn a_missing_attribute_is_an_error_unless_it_makes_no_difference() {
        let missing = Err(SelectorError::NoSuchKey("colour".into()));
        assert_eq!(evaluate("OWN.colour == 'red'"), missing);
        assert_eq!(evaluate("device.attributes['other.example.com'].colour == 'red'"), missing);
        assert_eq!(evaluate("OWN.colour == 'red' || OWN.index == 2"), Ok(true));
    }

    #[test]
    fn what_is_not_known_or_too_large_is_unsupported() {
        let list = format!("{:?}", [0; 50]);
        for expression in [
            "MEMORY.sign() == 1".to_owned(),
            "OWN.model".to_owned(),
            "OWN.model ==".to_owned(),
            String::new(),
            format!("{}true{}", "(".repeat(4000), ")".repeat(4000)),
            format!("{}1 == 0", "1+".repeat(4000)),
            format!("{list}.all(a, {list}.all(b, a == b))"),
            "'a'.replace('a', 'aa') == ''".to_owned(),
            "cel.bind(a, 'a', cel.bind(a, a + a, a == ''))".to_owned(),
            "[1].map(a, [a, a]).map(a, [a, a]) == []".to_owned(),
        ] {
            assert_eq!(evaluate(&expression), Err(SelectorError::Unsupported), "{expression}");
        }
    }
}
