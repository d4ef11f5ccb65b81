//! Retries and fallback. The kind of an error decides: next key, next model, wait, or stop.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::select_ok;
use peacrab_core::{Clock, ErrorKind, Facts, Finish, Item, Model, ModelError, Request, Sink};

use crate::{Cooldowns, endpoint::Endpoint, remote::Remote};

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// Past this, the user would rather hear of the wait than sit through it.
pub(crate) const MAX_WAIT: Duration = Duration::from_secs(60);

/// A model, and those that stand in for it.
pub(crate) struct Chain {
    pub models: Vec<Remote>,
    /// Whether the first is a light model, for which no history is given up.
    pub starts_light: bool,
    pub cooldowns: Arc<Cooldowns>,
    pub clock: Arc<dyn Clock>,
}

/// One model with one key, in the course of one call.
struct Candidate<'a> {
    model: &'a Remote,
    endpoint: &'a Endpoint,
    tries: u32,
    error: Option<ModelError>,
    /// How long it is to be left alone; `None` once there is no use in trying it.
    wait: Option<Duration>,
}

impl Candidate<'_> {
    fn is_down(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.kind.is_transient())
    }
}

#[async_trait]
impl Model for Chain {
    fn facts(&self) -> Facts {
        self.candidates()[0].model.facts()
    }

    async fn learn_facts(&self) {
        self.candidates()[0].model.learn_facts().await;
    }

    fn takes_tools(&self) -> bool {
        self.candidates()[0].model.takes_tools()
    }

    async fn check(&self) -> Result<(), ModelError> {
        let checks = self.candidates().into_iter().map(|it| Box::pin(it.model.check(it.endpoint)));
        select_ok(checks).await.map(drop)
    }

    async fn reply(&self, request: &Request, sink: &mut dyn Sink) -> Result<Finish, ModelError> {
        let mut candidates = self.candidates();
        let mut next = 0;
        loop {
            let Candidate { model, endpoint, .. } = candidates[next];
            let has_spare =
                candidates.iter().any(|other| other.error.is_none() && !std::ptr::eq(other.model, model));
            let error = match self.attempt(&candidates[next], request, has_spare, sink).await {
                Ok(finish) => {
                    self.cooldowns().inspect(|cooldowns| cooldowns.note_success(&model.facts.name, endpoint));
                    return Ok(finish);
                }
                Err(error) => error,
            };
            // The caller can mend these, and sizes the next request for the model that is now first.
            let is_light = self.starts_light && std::ptr::eq(model, &self.models[0]);
            let is_mendable =
                error.kind == ErrorKind::BadSeal || (error.kind == ErrorKind::ContextOverflow && !is_light);
            if is_mendable && self.facts().name == model.facts.name {
                return Err(error);
            }
            self.note_failure(&mut candidates, next, &error);

            // Whatever has not been tried comes before any waiting.
            let open =
                candidates.iter().enumerate().filter_map(|(index, it)| Some((it.wait?, it.tries, index)));
            let Some((wait, _, index)) = open.min().filter(|(wait, ..)| *wait <= MAX_WAIT) else {
                return match image_refusal(&candidates) {
                    // A model that is down may take the image next time, so only this call goes without.
                    Some(refusal)
                        if candidates.iter().any(Candidate::is_down)
                            && sink.restart(refusal, Duration::ZERO) =>
                    {
                        self.reply(&without_images(request), sink).await
                    }
                    _ => Err(combined(&candidates, error)),
                };
            };
            if !sink.restart(&error, wait) {
                return Err(error);
            }
            self.clock.sleep(wait).await;
            candidates.iter_mut().for_each(|it| it.wait = it.wait.map(|own| own.saturating_sub(wait)));
            next = index;
        }
    }
}

impl Chain {
    async fn attempt(
        &self,
        candidate: &Candidate<'_>,
        request: &Request,
        has_spare: bool,
        sink: &mut dyn Sink,
    ) -> Result<Finish, ModelError> {
        let Candidate { model, endpoint, .. } = *candidate;
        sink.admit(&model.facts)?;
        // The request was sized for another model, and a local server might cut it without a word.
        if !std::ptr::eq(model, &self.models[0]) {
            model.learn_facts().await;
            if let Some(window) = model.facts().window.filter(|window| request.tokens > *window) {
                let error = ModelError::new(
                    ErrorKind::ContextOverflow,
                    format!("its window has only {window} tokens"),
                );
                return Err(endpoint.explain(&model.facts.name, ModelError { window: Some(window), ..error }));
            }
        }
        model.reply(endpoint, request, has_spare, sink).await
    }

    /// With one candidate there is nothing to choose, so nothing is kept.
    fn cooldowns(&self) -> Option<&Cooldowns> {
        (self.models.len() > 1 || self.models[0].endpoints.len() > 1).then_some(&*self.cooldowns)
    }

    /// In order, but with those that are cooling down last: they are still better than no answer.
    fn candidates(&self) -> Vec<Candidate<'_>> {
        let all = self
            .models
            .iter()
            .flat_map(|model| model.endpoints.iter().map(move |endpoint| (model, endpoint)));
        let mut all: Vec<_> = all
            .map(|(model, endpoint)| Candidate {
                model,
                endpoint,
                tries: 0,
                error: None,
                wait: Some(Duration::ZERO),
            })
            .collect();
        if let Some(cooldowns) = self.cooldowns() {
            all.sort_by_cached_key(|it| cooldowns.until(&it.model.facts.name, it.endpoint, self.clock.now()));
        }
        all
    }

    /// An error that is not about the key would meet the model's other keys too.
    fn note_failure(&self, candidates: &mut [Candidate<'_>], failed: usize, error: &ModelError) {
        let (model, is_about_key) = (
            candidates[failed].model,
            matches!(error.kind, ErrorKind::Auth | ErrorKind::Billing | ErrorKind::RateLimit),
        );
        let is_hit = |(index, it): &(usize, &mut Candidate<'_>)| {
            *index == failed || (!is_about_key && it.wait.is_some() && std::ptr::eq(it.model, model))
        };
        for (_, candidate) in candidates.iter_mut().enumerate().filter(is_hit) {
            let may_retry = error.kind.is_transient() && candidate.tries < model.max_retries;
            candidate.wait = may_retry.then(|| error.retry_after.unwrap_or_else(|| backoff(candidate.tries)));
            candidate.tries += 1;
            candidate.error = Some(error.clone());
            self.cooldowns().inspect(|cooldowns| {
                cooldowns.note_failure(&model.facts.name, candidate.endpoint, error, self.clock.now())
            });
        }
    }
}

fn image_refusal<'a>(candidates: &'a [Candidate<'_>]) -> Option<&'a ModelError> {
    candidates.iter().filter_map(|it| it.error.as_ref()).find(|error| error.kind == ErrorKind::BadImage)
}

fn without_images(request: &Request) -> Request {
    let mut request = request.clone();
    for item in &mut request.items {
        if let Item::Image(image, _) = item {
            *item = Item::User(image.absence());
        }
    }
    request
}

/// What each candidate said last.
fn combined(candidates: &[Candidate<'_>], last: ModelError) -> ModelError {
    let line = |error: &ModelError| match error.retry_after.filter(|wait| *wait > MAX_WAIT) {
        Some(wait) => format!("{error} It asks for a wait of {} s.", wait.as_secs()),
        None => error.message.clone(),
    };
    let mut lines: Vec<_> =
        candidates.iter().filter_map(|candidate| candidate.error.as_ref()).map(line).collect();
    lines.dedup();
    let message = match &lines[..] {
        [only] => only.clone(),
        _ => format!(
            "No model answered. Your message is kept; say \"continue\" to try again.\n- {}",
            lines.join("\n- ")
        ),
    };
    // Nobody took the image, so it can go. Another model's window says nothing of the first's.
    let refuses_image = image_refusal(candidates).is_some() && !candidates.iter().any(Candidate::is_down);
    let kind = match last.kind {
        _ if refuses_image => ErrorKind::BadImage,
        ErrorKind::ContextOverflow => ErrorKind::Invalid,
        kind => kind,
    };
    ModelError { message, kind, ..last }
}

/// Doubles each time, less up to a quarter, so that sessions that failed together come back apart.
pub(crate) fn backoff(retries: u32) -> Duration {
    FIRST_BACKOFF
        .saturating_mul(2u32.saturating_pow(retries))
        .min(MAX_BACKOFF)
        .mul_f64(1.0 - fastrand::f64() / 4.0)
}
