//! A loopback TCP server for stand-ins and proxies, with a thread for each connection.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

pub struct Listener {
    pub address: SocketAddr,
    is_closed: Arc<AtomicBool>,
}

impl Listener {
    pub fn start(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a loopback port");
        let address = listener.local_addr().expect("an address");
        let (serve, is_closed) = (Arc::new(serve), Arc::new(AtomicBool::new(false)));
        let closed = Arc::clone(&is_closed);
        thread::spawn(move || {
            let sockets = listener.incoming().take_while(|_| !closed.load(Ordering::Relaxed));
            for socket in sockets.flatten() {
                let serve = Arc::clone(&serve);
                thread::spawn(move || socket.set_nodelay(true).and_then(|()| serve(socket)));
            }
        });
        Self { address, is_closed }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::Relaxed);
        // This wakes the accepting thread, which then ends.
        let _ = TcpStream::connect(self.address);
    }
}

/// The head of an HTTP/1.1 request. Nothing after it is consumed.
pub fn read_head(stream: &mut impl Read) -> io::Result<String> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        stream.read_exact(&mut byte)?;
        head.push(byte[0]);
    }
    Ok(String::from_utf8_lossy(&head).into_owned())
}

/// The value of a header whose name is in lower case.
pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}
