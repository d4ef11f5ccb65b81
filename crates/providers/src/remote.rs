use std::{
    borrow::Cow,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::StreamExt;
use peacrab_core::{
    Clock, Delta, ErrorKind, Facts, Finish, Item, Model, ModelError, Request, Sink, Usage, text::is_blank,
    within,
};
use reqwest::{Body, Method, header::CONTENT_TYPE};

use crate::{
    Api,
    dialect::Target,
    embedded,
    endpoint::Endpoint,
    probe::{Learnt, Probe},
    sieve::{Sieve, prompt},
    stream::{self, Patience, Watchdog},
};

/// How long a finished response may take to end, so that its connection can be used again.
const DRAIN_TIME: Duration = Duration::from_secs(1);
const PROBE_TIME: Duration = Duration::from_secs(2);
const CHECK_TIME: Duration = Duration::from_secs(5);
/// With another model at hand, this is the default wait for a first token. Local servers, which may
/// have to load the model first, keep the long one.
const HASTY_FIRST_TOKEN: Duration = Duration::from_secs(30);

/// One model at one provider.
pub(crate) struct Remote {
    pub facts: Facts,
    /// Whether the price is the owner's, and so beats what the server says a call cost.
    pub is_price_set: bool,
    pub target: Target,
    pub api: Api,
    /// One for each key.
    pub endpoints: Vec<Endpoint>,
    /// Whether the server says if it has a model of this name.
    pub can_be_looked_up: bool,
    /// Answers in place of any server, if it is there.
    pub embedded: Option<Arc<dyn Model>>,
    pub probe: Option<Probe>,
    pub first_token: Option<Duration>,
    pub idle: Option<Duration>,
    pub max_retries: u32,
    pub native_tools: Option<bool>,
    pub starts_in_thought: bool,
    pub learnt: Mutex<Learnt>,
    pub clock: Arc<dyn Clock>,
}

impl Remote {
    pub fn facts(&self) -> Facts {
        let own = self.embedded.as_ref().and_then(|model| model.facts().window);
        Facts { window: own.or(self.facts.window).or(self.learnt().window), ..self.facts.clone() }
    }

    /// An embedded model that was not trained on tools would spend its time reading about them for nothing.
    pub fn takes_tools(&self) -> bool {
        self.native_tools == Some(false) || self.embedded.as_ref().is_none_or(|model| model.takes_tools())
    }

    /// It asks again each time until it is told, since some servers know only the models they have loaded.
    pub async fn learn_facts(&self) {
        if let Some(model) = &self.embedded {
            return model.learn_facts().await;
        }
        let Some(probe) = self.probe.filter(|_| self.learnt().window.is_none()) else { return };
        let asking = probe.ask(&self.endpoints[0], &self.target.id, &*self.clock);
        if let Some(told) = within(self.clock.sleep(PROBE_TIME), asking).await.flatten() {
            let mut learnt = self.learnt();
            *learnt = Learnt { lacks_tools: learnt.lacks_tools || told.lacks_tools, ..told };
        }
    }

    /// Asks for its entry in the list of models, or else for the list. Both are free. A server need not
    /// have a list, nor a key the right to read it.
    pub async fn check(&self, endpoint: &Endpoint) -> Result<(), ModelError> {
        if let Some(model) = &self.embedded {
            return model.check().await;
        }
        let list = if self.api == Api::Anthropic { "v1/models" } else { "models" };
        let path = if self.can_be_looked_up { &format!("{list}/{}", self.target.id) } else { list };
        let get = self.api.dialect().authorize(endpoint.request(Method::GET, path)?, endpoint.key.as_deref());
        let answer = within(self.clock.sleep(CHECK_TIME), endpoint.send(get, self.clock.now())).await;
        let is_fatal = |ModelError { kind, message, .. }: &ModelError| match kind {
            ErrorKind::Auth => !message.starts_with("HTTP 403") && !message.contains("scope"),
            ErrorKind::Overloaded => !message.starts_with("HTTP 501"),
            ErrorKind::NotFound => self.can_be_looked_up,
            kind => matches!(kind, ErrorKind::Billing | ErrorKind::Network),
        };
        let silent = || ModelError::new(ErrorKind::Network, format!("no answer came within {CHECK_TIME:?}"));
        let fault = answer.map_or_else(|| Some(silent()), Result::err).filter(is_fatal);
        fault.map_or(Ok(()), |fault| Err(endpoint.explain(&self.facts.name, fault)))
    }

    /// One attempt, and a second at once if the server turns out to take no tools.
    pub async fn reply(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        has_spare: bool,
        sink: &mut dyn Sink,
    ) -> Result<Finish, ModelError> {
        let default = Patience::default();
        let first_token =
            if has_spare && self.probe.is_none() { HASTY_FIRST_TOKEN } else { default.first_token };
        let patience = Patience {
            first_token: self.first_token.unwrap_or(first_token),
            idle: self.idle.unwrap_or(default.idle),
            hidden: self.idle.unwrap_or(default.hidden),
        };
        sink.push(Delta::Model(&self.facts));
        if let Some(model) = &self.embedded {
            model.learn_facts().await;
            return embedded::reply(&**model, &self.fitted(request), &mut |delta| {
                sink.push(self.priced(delta))
            })
            .await;
        }
        let mut result = self.attempt(endpoint, request, patience, has_spare, sink).await;
        if result.as_ref().is_err_and(|error| error.kind == ErrorKind::NoTools) && self.native_tools.is_none()
        {
            self.learnt().lacks_tools = true;
            result = self.attempt(endpoint, request, patience, has_spare, sink).await;
        }
        // Wording alone can mislead: an error is about an image only if one was sent.
        if let Err(error) = &mut result
            && error.kind == ErrorKind::BadImage
            && !request.items.iter().any(|item| matches!(item, Item::Image(..)))
        {
            error.kind = ErrorKind::Invalid;
        }
        result.map_err(|error| endpoint.explain(&self.facts.name, error))
    }

    async fn attempt(
        &self,
        endpoint: &Endpoint,
        request: &Request,
        patience: Patience,
        has_spare: bool,
        sink: &mut dyn Sink,
    ) -> Result<Finish, ModelError> {
        let dialect = self.api.dialect();
        let post = dialect
            .authorize(endpoint.request(Method::POST, &dialect.path(&self.target))?, endpoint.key.as_deref());
        let mut body = dialect.encode(&self.fitted(request), &self.target);
        body.shrink_to_fit();
        // Wrapped, it cannot be kept for a redirect, so its memory is free as soon as it is sent.
        let post = post.header(CONTENT_TYPE, "application/json").body(Body::wrap(Body::from(body)));
        let mut watchdog = Watchdog::start(patience, &*self.clock);
        let response = watchdog.watch(Box::pin(endpoint.send(post, self.clock.now()))).await??;

        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
        let mut body = Box::pin(response.bytes_stream().fuse());
        let mut sieve = Sieve::new(request, self.starts_in_thought);
        let mut is_empty = true;
        let mut emit = |delta: Delta<'_>| {
            is_empty &= !matches!(delta, Delta::Call { .. })
                && !matches!(delta, Delta::Text(text) if !is_blank(text));
            sink.push(self.priced(delta));
        };
        let finish = stream::read(dialect.decoder(), &content_type, &mut body, watchdog, &mut |delta| {
            sieve.push(delta, &mut emit)
        })
        .await?;
        sieve.finish(&mut emit);
        tokio::spawn(within(self.clock.sleep(DRAIN_TIME), body.for_each(|_| async {})));
        // With no other model to turn to, the loop asks this one again.
        if is_empty && has_spare && finish == Finish::Complete {
            return Err(ModelError::new(ErrorKind::Invalid, "its reply was empty"));
        }
        Ok(finish)
    }

    /// `request` with only the latest images that the vendor takes, and its tools as text if need be.
    fn fitted<'a>(&self, request: &'a Request) -> Cow<'a, Request> {
        let mut fitted = request.for_model(&self.facts.name, self.takes_tools());
        let images = fitted.items.iter().enumerate().rev().filter_map(|(index, item)| match item {
            Item::Image(image, bytes) => Some((index, image.absence(), bytes.is_empty())),
            _ => None,
        });
        for (later, (index, absence, is_gone)) in images.enumerate().collect::<Vec<_>>() {
            if is_gone || later >= self.target.quirks.max_images {
                fitted.to_mut().items[index] = Item::User(absence);
            }
        }
        if !self.native_tools.unwrap_or(!self.learnt().lacks_tools) {
            prompt::tools_as_text(fitted.to_mut());
        }
        fitted
    }

    fn priced<'a>(&self, delta: Delta<'a>) -> Delta<'a> {
        let Delta::Usage(usage) = delta else { return delta };
        let listed = self.facts.price.map(|price| price.of(&usage));
        Delta::Usage(Usage { usd: if self.is_price_set { listed } else { usage.usd.or(listed) }, ..usage })
    }

    fn learnt(&self) -> MutexGuard<'_, Learnt> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
