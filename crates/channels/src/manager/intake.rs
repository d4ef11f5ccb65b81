//! Decides what becomes of each message, before it costs anything.

use std::sync::Arc;

use peacrab_core::{Change, text::is_blank};
use peacrab_gateway::commands;

use super::{
    burst,
    channel::Channel,
    chatter, push,
    records::{Queue, Records, Waiting, fingerprint, put, remove},
    route::{Route, route},
    stop,
};
use crate::{Incoming, access::Verdict};

/// Services repeat only what was not acknowledged, which is a hundred messages at most.
const REMEMBERED: u64 = 1024;
/// In one chat or thread.
const MAX_WAITING: usize = 1000;

pub fn receive(channel: &Arc<Channel>, message: Incoming) {
    let Channel { records, .. } = &**channel;
    let seen = format!("seen/{}", fingerprint(&(&message.place.chat, &message.id)));
    let is_empty = is_blank(&message.text)
        && message.files.is_empty()
        && !(message.is_addressed && message.place.is_group);
    if is_empty || records.get::<u64>(&seen).is_some() {
        return;
    }
    let place = message.place.clone();
    let changes = match channel.access.judge(&message, channel.clock.now()) {
        Verdict::Ignore => return,
        Verdict::Pair(invitation) => say(channel, &message, &invitation),
        Verdict::Admit => admit(channel, message),
    };
    records.write(changes.into_iter().chain(remember(records, seen)));
    Queue::ALL.iter().for_each(|queue| channel.wake(&queue.of(&place)));
}

fn admit(channel: &Channel, mut message: Incoming) -> Vec<Change> {
    let Channel { records, bus, .. } = channel;
    let Route { session, origin, .. } = route(channel, &message);
    let session = session.key();
    bus.agent(session.agent()).iter().for_each(|agent| agent.tools.secrets.mask(&mut message.text));
    let is_urgent = commands::skips_queue(&message.text);
    let queue = if is_urgent { Queue::Urgent } else { Queue::In }.of(&message.place);
    let ahead = records.keys(&queue);
    let mut waiting =
        Waiting { message, arrived: channel.clock.now(), chatter: Vec::new(), has_withdrawn: false };
    let message = &waiting.message;

    let is_part = || {
        ahead
            .last()
            .and_then(|key| records.get(key))
            .is_some_and(|last| burst::is_part(channel, &last, &waiting))
    };
    if message.place.is_group && !message.is_addressed && !is_part() {
        return vec![chatter::overhear(records, message)];
    } else if ahead.len() >= MAX_WAITING {
        let refusal = format!("{MAX_WAITING} messages are waiting here. Send this one again later.");
        let is_silenced = !records.keys(&Queue::Out.of(&message.place)).is_empty();
        return if is_silenced { Vec::new() } else { say(channel, message, &refusal) };
    }
    // An owner who writes on has passed an open question over.
    if !is_urgent && channel.access.is_owner(&message.sender) && bus.is_asking(&session) {
        drop(bus.stop(&session));
    } else if !is_blank(&message.text)
        && !commands::is_command(&message.text)
        && is_next_in_line(channel, &ahead, message)
    {
        bus.interject(&session, Some(&origin));
    }
    let mut changes = push::note_visit(channel, route(channel, message), &message.place);
    if message.place.is_group && !commands::is_command(&message.text) {
        let (heard, rest) = chatter::take(records, &message.place);
        waiting.chatter = heard;
        changes.push(rest);
    }
    if commands::is_stop(&message.text) {
        let withdrawn = stop::withdraw(channel, message);
        waiting.has_withdrawn = stop::withdraw_linked(channel, message) || !withdrawn.is_empty();
        changes.extend(withdrawn);
    }
    changes.push(put(records.new_key(&queue), &waiting));
    changes
}

/// Whether `message` will be part of the very next turn, so that nothing comes between it and the one it steers.
fn is_next_in_line(channel: &Channel, ahead: &[String], message: &Incoming) -> bool {
    let is_own = |it: Waiting| it.message.sender == message.sender && !commands::is_command(&it.message.text);
    ahead.iter().all(|key| channel.records.get(key).is_some_and(is_own))
}

fn say(channel: &Channel, cause: &Incoming, markdown: &str) -> Vec<Change> {
    channel.bodies(markdown).into_iter().map(|body| channel.post(cause, None, body)).collect()
}

/// Notes a message as seen, and now and then forgets the oldest.
fn remember(records: &Records, key: String) -> Vec<Change> {
    let number = records.count("seen");
    let all = if number.is_multiple_of(REMEMBERED / 4) { records.keys("seen/") } else { Vec::new() };
    let old =
        all.into_iter().filter(|key| records.get(key).is_none_or(|then: u64| then + REMEMBERED < number));
    old.map(remove).chain([put(key, &number)]).collect()
}
