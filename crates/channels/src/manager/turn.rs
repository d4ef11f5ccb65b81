//! Sees one burst through: to the agent, and its reply into the outbox.

use std::{sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{Fuse, FusedFuture},
};
use peacrab_core::{Outcome, Progress, SessionKey, within};
use peacrab_gateway::{
    BusError, Outbound, Ticket,
    commands::{is_stop, skips_queue},
};

use super::{
    backoff::Backoff,
    burst,
    channel::Channel,
    compose::compose,
    records::{Job, Waiting, job_key, remove},
    reply::Reply,
    route::{message_id, route},
    stop::{self, Stop},
};
use crate::{Place, account::Streaming};

/// What is answered sooner needs no typing sign.
const TYPING_DELAY: Duration = Duration::from_millis(50);

pub async fn take(channel: &Arc<Channel>, queue: &str, first_key: &str) {
    let (records, job_key) = (&channel.records, job_key(queue));
    let Some(Waiting { message: first, has_withdrawn, .. }) = records.get(first_key) else {
        log::warn!("{}: a stored message is damaged, and is passed over", channel.name);
        return records.write([remove(first_key), remove(job_key)]);
    };
    let (job, may_have_begun) = match records.get::<Job>(&job_key) {
        Some(job) => (job, !skips_queue(&first.text)),
        None => {
            let (messages, session) = (burst::gather(channel, queue).await, route(channel, &first).session);
            if messages.first().is_none_or(|key| key != first_key) {
                // It was withdrawn meanwhile.
                return;
            }
            (Job { messages, session, pieces: Vec::new(), told: Vec::new() }, false)
        }
    };
    let stop = is_stop(&first.text).then(|| Stop::new(channel, &first, &job, has_withdrawn));
    let (place, mut reply) = (first.place.clone(), Reply::begin(channel, first, job_key, job));
    let mut has_typed = false;
    let typing = keep_typing(channel, &place, reply.job.session.key(), &mut has_typed);
    let mut outcome = within(typing, see_through(channel, &mut reply, may_have_begun)).await.flatten();
    if let Some(stop) = stop {
        outcome = stop.answer(outcome).await;
    }
    reply.end(outcome);
    if has_typed {
        let adapter = channel.adapter.clone();
        tokio::spawn(async move { adapter.typing(&place, false).await });
    }
}

/// Tries until there is an outcome, or a reason why there can be none, which it tells.
async fn see_through(
    channel: &Arc<Channel>,
    reply: &mut Reply<'_>,
    mut may_have_begun: bool,
) -> Option<Outcome> {
    let (bus, session, mut backoff) = (&channel.bus, reply.job.session.clone(), Backoff::default());
    loop {
        let was_sent = may_have_begun;
        let ticket = if may_have_begun {
            bus.follow(
                &session.key(),
                &message_id(channel, &reply.cause),
                channel.streaming != Streaming::Off,
            )
        } else {
            // The sender's rights are those of now, however long the message has waited.
            let channel = &channel.latest();
            if !channel.access.admits(&reply.cause.place, &reply.cause.sender) {
                log::info!("{}: dropping a message whose sender is no longer let in", channel.name);
                return None;
            }
            let burst: Vec<_> =
                reply.job.messages.iter().filter_map(|key| channel.records.get(key)).collect();
            // A successor that lacked the job might make another burst of the same messages.
            let prepare = async {
                while channel.records.0.flush().await.is_err() {
                    channel.clock.sleep(backoff.next()).await;
                }
                compose(channel, &session, &burst).await
            };
            let (inbound, problems) =
                stop::unless_withdrawn(channel, reply.job.messages.first()?, prepare).await?;
            problems.iter().for_each(|problem| reply.tell_once(problem));
            bus.send(inbound?)
        };
        let error = match async { follow(channel, ticket?, reply).await }.await {
            Ok(outcome) => return Some(outcome),
            Err(error) => error,
        };
        may_have_begun = !matches!(error, BusError::UnknownMessage);
        match error {
            BusError::UnknownMessage | BusError::IdReused => continue,
            // The next process takes it up.
            _ if bus.is_shutting_down() => std::future::pending().await,
            BusError::BusFull(_) | BusError::SessionFull(_) if was_sent => {}
            BusError::BusFull(_) | BusError::SessionFull(_) => {
                may_have_begun = false;
                let pause = channel.clock.sleep(backoff.next());
                stop::unless_withdrawn(channel, reply.job.messages.first()?, pause).await?;
                continue;
            }
            // The cause names paths of this machine, so it goes to the log alone.
            BusError::NotStored(_) | BusError::Unfinished(_) => {
                reply.tell_once(
                    "I have your message but cannot work on it now. I will keep trying; my log says why.",
                );
            }
            error => {
                reply.tell_once(&format!("I cannot take that: {error}."));
                return None;
            }
        }
        channel.clock.sleep(backoff.next()).await;
    }
}

async fn follow(channel: &Channel, mut ticket: Ticket, reply: &mut Reply<'_>) -> Result<Outcome, BusError> {
    let mut refresh = Fuse::terminated();
    loop {
        let news = tokio::select! {
            () = &mut refresh => {
                reply.show_draft();
                continue;
            }
            news = ticket.next() => news,
        };
        match news {
            Outbound::Done(result) => return result,
            Outbound::Progress(Progress::Text(words)) => {
                reply.words += &words;
                if refresh.is_terminated() {
                    refresh = channel.clock.sleep(reply.refresh_time()).fuse();
                }
            }
            Outbound::Progress(progress) => reply.observe(progress),
            Outbound::Earlier(_) => {}
        }
    }
}

/// It never ends. A sign that fails to show is not worth a retry.
async fn keep_typing(channel: &Channel, place: &Place, session: SessionKey, has_typed: &mut bool) {
    let Some(lasts) = channel.profile.typing_lasts else { return std::future::pending().await };
    channel.clock.sleep(TYPING_DELAY).await;
    loop {
        let renewal = channel.clock.sleep(lasts * 9 / 10);
        if !channel.bus.is_asking(&session) {
            *has_typed = true;
            _ = channel.adapter.typing(place, true).await;
        }
        renewal.await;
    }
}
