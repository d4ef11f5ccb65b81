//! Turns the news of a turn into posts. Each is stored in one write with the job's note of it, so a
//! turn that is taken up after a restart repeats none and misses none.

use std::{mem, sync::Arc, time::Duration};

use peacrab_core::{
    Approval, Attachment, Change, Outcome, Progress, Status,
    text::{is_blank, is_silence},
};

use super::{
    channel::Channel,
    records::{Body, Job, Queue, fingerprint, put, remove},
};
use crate::{
    Button, Incoming,
    account::Streaming,
    render::{self, Text},
};

/// How long words gather before they are shown. A reply that is quicker comes whole.
const REFRESH: Duration = Duration::from_millis(400);

pub struct Reply<'a> {
    pub cause: Incoming,
    pub job: Job,
    /// What the model is writing.
    pub words: String,
    /// What it wrote before the last break in its words.
    last_words: String,
    /// What was told before a restart. A tool that runs again may tell it again.
    told_earlier: Vec<String>,
    channel: &'a Arc<Channel>,
    job_key: String,
    changes: Vec<Change>,
}

impl<'a> Reply<'a> {
    pub fn begin(channel: &'a Arc<Channel>, cause: Incoming, job_key: String, job: Job) -> Self {
        channel.records.write([put(&job_key, &job)]);
        let (words, last_words, changes) = Default::default();
        Self { told_earlier: job.told.clone(), cause, job, words, last_words, channel, job_key, changes }
    }

    pub fn observe(&mut self, progress: Progress) {
        match progress {
            Progress::Thinking | Progress::ToolStarted { .. } => self.close_words(),
            Progress::ForUser(text) => self.tell(&text),
            Progress::File(file) => self.hand_over(file.attachment),
            Progress::Approval(approval) => self.ask(&approval),
            _ => {}
        }
        self.save();
    }

    /// All the words are read anew each time, so a very long reply is shown less often.
    pub fn refresh_time(&self) -> Duration {
        REFRESH * (1 + self.words.len() / 16_384) as u32
    }

    pub fn show_draft(&mut self) {
        if is_blank(&self.words) || is_silence(&self.words) {
            return;
        }
        let mut pieces = self.pieces(&render::settled(&self.words));
        if self.channel.streaming == Streaming::Blocks {
            pieces.pop();
        }
        self.show(pieces, true);
        self.save();
    }

    pub fn tell_once(&mut self, markdown: &str) {
        if !self.job.told.contains(&fingerprint(&markdown)) {
            self.tell(markdown);
            self.save();
        }
    }

    /// Posts what the outcome has that the news lacked, and ends the job.
    pub fn end(mut self, outcome: Option<Outcome>) {
        if let Some(Outcome { status, answer, notice, for_user, files, .. }) = outcome {
            let (words, has_answer) =
                (mem::take(&mut self.words), !is_blank(&answer) && !is_silence(&answer));
            self.told_earlier = self.job.told.clone();
            for_user.iter().for_each(|text| self.tell(text));
            files.into_iter().for_each(|file| self.hand_over(file));
            let is_shown = is_blank(&words) && answer.trim() == self.last_words.trim();
            self.words = if has_answer && !is_shown { answer } else { words };
            self.close_words();
            let is_unanswered = status != Status::Steered
                && self.job.told.is_empty()
                && self.pieces(&self.last_words).is_empty();
            if let Some(notice) = notice.or(is_unanswered.then(|| "I have nothing to add.".into())) {
                self.tell(&notice);
            }
        }
        self.finalise(Vec::new());
        let done = mem::take(&mut self.job.messages).into_iter().chain([self.job_key.clone()]);
        self.changes.extend(done.map(remove));
        self.commit();
    }

    fn tell(&mut self, markdown: &str) {
        self.post_once(fingerprint(&markdown), self.channel.bodies(markdown));
    }

    fn hand_over(&mut self, file: Attachment) {
        self.post_once(fingerprint(&file), vec![Body::File { session: self.job.session.clone(), file }]);
    }

    fn ask(&mut self, approval: &Approval) {
        let (id, mut bodies) = (&approval.id, self.channel.bodies(&approval.with_commands()));
        if let Some(Body::Text { buttons, .. }) = bodies.last_mut() {
            let choices = [
                ("Approve", format!("/approve {id}")),
                ("Always", format!("/approve {id} always")),
                ("Deny", format!("/deny {id}")),
            ];
            buttons.extend(choices.map(|(label, command)| Button { label: label.into(), command }));
        }
        if !self.job.told.contains(id) {
            self.post_once(id.clone(), bodies);
        }
    }

    fn post_once(&mut self, digest: String, bodies: Vec<Body>) {
        if let Some(earlier) = self.told_earlier.iter().position(|told| *told == digest) {
            self.told_earlier.swap_remove(earlier);
            return;
        }
        self.close_words();
        self.job.told.push(digest);
        self.changes.extend(bodies.into_iter().map(|body| self.channel.post(&self.cause, None, body)));
    }

    fn close_words(&mut self) {
        let words = mem::take(&mut self.words);
        if !is_blank(&words) && !is_silence(&words) {
            self.finalise(self.pieces(&words));
            self.last_words = words;
        }
    }

    fn finalise(&mut self, mut pieces: Vec<Text>) {
        // A reply that was written anew after a crash may be shorter than its draft.
        if self.channel.streaming == Streaming::Edit && pieces.len() < self.job.pieces.len() {
            pieces.resize(self.job.pieces.len(), Text { markup: "…".into(), plain: "…".into() });
        }
        self.show(pieces, false);
        self.job.pieces.clear();
    }

    /// Brings the posts in line with `pieces`: by editing them, or else by going on from the first that differs.
    fn show(&mut self, pieces: Vec<Text>, is_unfinished: bool) {
        let edits = self.channel.streaming == Streaming::Edit;
        for (index, text) in pieces.into_iter().enumerate() {
            let (digest, posted) = (fingerprint(&text), self.job.pieces.get(index));
            if posted.is_some_and(|(_, shown)| *shown == digest) && (is_unfinished || !edits) {
                continue;
            }
            let body = Body::Text { text, buttons: Vec::new(), is_draft: is_unfinished && edits };
            let change =
                self.channel.post(&self.cause, posted.filter(|_| edits).map(|(key, _)| key.clone()), body);
            let replaced =
                index..if edits { self.job.pieces.len().min(index + 1) } else { self.job.pieces.len() };
            self.job.pieces.splice(replaced, [(change.0.clone(), digest)]);
            self.changes.push(change);
        }
    }

    fn pieces(&self, markdown: &str) -> Vec<Text> {
        render::pieces(markdown, self.channel.profile.style, self.channel.sizes)
    }

    fn save(&mut self) {
        if !self.changes.is_empty() {
            self.changes.push(put(&self.job_key, &self.job));
            self.commit();
        }
    }

    fn commit(&mut self) {
        self.channel.records.write(mem::take(&mut self.changes));
        self.channel.wake(&Queue::Out.of(&self.cause.place));
    }
}
