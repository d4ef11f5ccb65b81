//! What all fake chat services share: a server on loopback around a state that tests watch.

mod request;
mod trouble;

use std::{fmt::Debug, marker::PhantomData, sync::Arc};

use axum::{Router, extract::DefaultBodyLimit, serve::ListenerExt};
pub use request::Request;
use serde_json::Value;
use tokio::{net::TcpListener, sync::watch, task::JoinHandle};
pub use trouble::{Call, Trouble};
pub(crate) use trouble::{Troublemaker, broken_connection};

pub(crate) type Shared<S> = Arc<watch::Sender<S>>;

/// A running fake of the service `P`. If it has refused a request of its own accord, dropping it fails the test.
pub struct Hosted<S: Record, P = ()> {
    /// Its scheme, host and port.
    pub origin: String,
    state: Shared<S>,
    server: JoinHandle<()>,
    service: PhantomData<P>,
}

/// All that has happened at a fake.
pub trait Record: Send + Sync + 'static {
    /// What it refused of its own accord.
    fn refusals(&self) -> &[String];

    /// The bot's messages, for the report of a test that fails.
    fn posts(&self) -> &[impl Debug];
}

impl<S: Record, P> Hosted<S, P> {
    /// `state` is made from the origin.
    pub(crate) async fn serve(router: Router<Shared<S>>, state: impl FnOnce(String) -> S) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let origin = format!("http://{}", listener.local_addr().expect("it is bound"));
        let state = Arc::new(watch::Sender::new(state(origin.clone())));
        let router = router.layer(DefaultBodyLimit::disable()).with_state(state.clone());
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let server =
            tokio::spawn(async { axum::serve(listener, router).await.expect("it serves until dropped") });
        Self { origin, state, server, service: PhantomData }
    }

    /// Looks at what has happened.
    pub fn read<T>(&self, read: impl FnOnce(&S) -> T) -> T {
        read(&self.state.borrow())
    }

    /// Makes something happen.
    pub fn change<T>(&self, edit: impl FnOnce(&mut S) -> T) -> T {
        change(&self.state, edit)
    }

    /// Waits until something has happened.
    pub async fn until(&self, has_happened: impl FnMut(&S) -> bool) {
        _ = self.state.subscribe().wait_for(has_happened).await;
    }
}

impl<S: Record, P> Drop for Hosted<S, P> {
    fn drop(&mut self) {
        self.server.abort();
        let state = self.state.borrow();
        let refusals = state.refusals();
        if std::thread::panicking() {
            let last = format!("{:#?}", Vec::from_iter(state.posts().iter().rev().take(8)));
            eprintln!("the fake's refusals: {refusals:#?}\nits last posts: {last:.3000}");
        } else {
            assert!(refusals.is_empty(), "the fake refused: {refusals:#?}");
        }
    }
}

pub(crate) fn change<S, T>(shared: &watch::Sender<S>, edit: impl FnOnce(&mut S) -> T) -> T {
    let mut result = None;
    shared.send_modify(|state| result = Some(edit(state)));
    result.expect("send_modify runs its closure")
}

/// `base`, with any fields of `more` laid over it.
pub(crate) fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().expect("an object").extend(more.as_object().cloned().unwrap_or_default());
    base
}

pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether a command's name and description are as Telegram and Discord both want them.
pub(crate) fn is_menu_entry(name: &Value, description: &Value, max_description: usize) -> bool {
    (1..=32).contains(&string(name).len())
        && string(name).bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && (1..=max_description).contains(&string(description).chars().count())
}
