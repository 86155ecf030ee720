//! A small API server that lists and watches, and misbehaves in ways that a real
//! one cannot be made to.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{Listener, Podfit, collection_path, read_head};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    List,
    Watch,
    /// The metadata list that confirms a denial.
    Confirm,
    /// The list of one object that gives the cluster's version.
    Version,
}

pub enum Fault {
    /// Reads the request and never answers.
    Hang,
    /// Answers 429 with this `Retry-After`.
    TooManyRequests(u32),
    Reply(u16, String),
}

type Script = Box<dyn FnMut(Verb) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct State {
    pub version: usize,
    /// By resource, then by name.
    objects: BTreeMap<String, BTreeMap<String, Value>>,
    /// Each line of the nodes' watch, with its version.
    events: Vec<(usize, String)>,
    /// While set, the watch sends nothing.
    pub is_lagging: bool,
    /// The calls about nodes. Only these misbehave.
    calls: Vec<(Verb, Instant)>,
    script: Option<Script>,
    is_closed: bool,
}

impl State {
    pub fn put(&mut self, object: &Value) {
        let mut object = object.clone();
        object["metadata"]["resourceVersion"] = (self.version + 1).to_string().into();
        self.emit(json!({"type": "MODIFIED", "object": object}).to_string());
        self.collection(&object).insert(object["metadata"]["name"].to_string(), object);
    }

    pub fn delete(&mut self, object: &Value) {
        let mut object = object.clone();
        object["metadata"]["resourceVersion"] = (self.version + 1).to_string().into();
        self.emit(json!({"type": "DELETED", "object": object}).to_string());
        self.collection(&object).remove(&object["metadata"]["name"].to_string());
    }

    pub fn emit(&mut self, line: String) {
        self.version += 1;
        self.events.push((self.version, line));
    }

    /// Only a list can now show what has changed.
    pub fn forget_events(&mut self) {
        self.events.clear();
    }

    pub fn misbehave(&mut self, script: impl FnMut(Verb) -> Option<Fault> + Send + 'static) {
        self.script = Some(Box::new(script));
    }

    pub fn behave(&mut self) {
        self.script = None;
    }

    fn collection(&mut self, object: &Value) -> &mut BTreeMap<String, Value> {
        let resource = collection_path(object).rsplit('/').next().unwrap().to_owned();
        self.objects.entry(resource).or_default()
    }

    fn page(&self, resource: &str, query: &BTreeMap<&str, &str>, is_whole: bool) -> String {
        let name = query.get("fieldSelector").and_then(|selector| selector.rsplit("%3D").next());
        let all = self.objects.get(resource).into_iter().flat_map(BTreeMap::values);
        let all: Vec<_> =
            all.filter(|o| name.is_none_or(|name| o["metadata"]["name"] == name)).collect();
        let start = number(query, "continue");
        let end = all.len().min(start + number(query, "limit"));
        let mut metadata = json!({"resourceVersion": self.version.to_string()});
        if end < all.len() {
            metadata["continue"] = end.to_string().into();
            metadata["remainingItemCount"] = (all.len() - end).into();
        }
        let shown =
            |o: &&Value| if is_whole { (*o).clone() } else { json!({"metadata": o["metadata"]}) };
        json!({"metadata": metadata, "items": all[start..end].iter().map(shown).collect::<Value>()})
            .to_string()
    }
}

fn number(query: &BTreeMap<&str, &str>, key: &str) -> usize {
    query.get(key).and_then(|value| value.parse().ok()).unwrap_or(0)
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

/// It serves any objects, and changes to nodes.
pub struct ScriptedApi {
    shared: Arc<Shared>,
    listener: Listener,
    kubeconfig: NamedTempFile,
}

impl ScriptedApi {
    pub fn start(objects: &[Value]) -> Self {
        let shared = Arc::<Shared>::default();
        let served = Arc::clone(&shared);
        let listener = Listener::start(move |socket| served.answer(&socket));
        let address = listener.address;
        let kubeconfig = NamedTempFile::new().unwrap();
        let config = json!({"apiVersion": "v1", "kind": "Config", "current-context": "a",
            "clusters": [{"name": "a", "cluster": {"server": format!("http://{address}")}}],
            "users": [{"name": "a", "user": {}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}]});
        std::fs::write(&kubeconfig, config.to_string()).unwrap();

        let api = Self { shared, listener, kubeconfig };
        api.change(|state| objects.iter().for_each(|object| state.put(object)));
        api
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// Starts a server that watches this one, without waiting for it.
    pub fn podfit(&self) -> Podfit {
        Podfit::spawn(["--kubeconfig", self.kubeconfig.path().to_str().unwrap()], "{}")
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.shared.state.lock());
        self.shared.changed.notify_all();
    }

    /// When each such call came.
    pub fn calls(&self, verb: Verb) -> Vec<Instant> {
        let state = self.shared.state.lock();
        state.calls.iter().filter(|call| call.0 == verb).map(|call| call.1).collect()
    }
}

impl Drop for ScriptedApi {
    fn drop(&mut self) {
        self.change(|state| state.is_closed = true);
    }
}

impl Shared {
    fn answer(&self, mut socket: &TcpStream) -> io::Result<()> {
        let head = read_head(&mut socket)?;
        let target = head.split(' ').nth(1).unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let query: BTreeMap<_, _> =
            query.split('&').filter_map(|pair| pair.split_once('=')).collect();
        let resource = path.rsplit('/').next().unwrap_or_default();
        let verb = match number(&query, "timeoutSeconds") {
            0 if number(&query, "limit") == 1 => Verb::Version,
            0 if head.contains("PartialObjectMetadata") => Verb::Confirm,
            0 => Verb::List,
            _ => Verb::Watch,
        };

        let mut state = self.state.lock();
        let mut fault = None;
        if resource == "nodes" {
            state.calls.push((verb, Instant::now()));
            fault = state.script.as_mut().and_then(|script| script(verb));
        }
        let (status, body) = match (fault, verb) {
            (Some(Fault::Reply(status, body)), _) => (status, body),
            (Some(Fault::TooManyRequests(seconds)), _) => {
                return write!(
                    socket,
                    "HTTP/1.1 429 Scripted\r\nRetry-After: {seconds}\r\nConnection: close\r\n\r\n"
                );
            }
            (None, Verb::List | Verb::Confirm | Verb::Version) => {
                (200, state.page(resource, &query, verb == Verb::List))
            }
            (fault, _) => {
                drop(state);
                if !matches!(fault, Some(Fault::Hang)) {
                    write!(socket, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?;
                }
                let is_live = fault.is_none() && resource == "nodes";
                let from = if is_live { number(&query, "resourceVersion") } else { usize::MAX };
                return self.stream(socket, from);
            }
        };
        drop(state);
        write!(socket, "HTTP/1.1 {status} Scripted\r\nConnection: close\r\n\r\n{body}")
    }

    fn stream(&self, mut socket: &TcpStream, mut sent: usize) -> io::Result<()> {
        let mut state = self.state.lock();
        while !state.is_closed {
            let next = state.events.iter().find(|event| event.0 > sent);
            match next.filter(|_| !state.is_lagging) {
                Some((version, line)) => {
                    sent = *version;
                    writeln!(socket, "{line}")?;
                }
                None => self.changed.wait(&mut state),
            }
        }
        Ok(())
    }
}
