//! In a cluster, a ticket outlasts the node that runs its turn: it is posted again, under the same id, and
//! so finds whichever node has taken the turn up.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::StreamExt;
use peacrab_core::{JournalError, Outcome, Progress, within};
use tokio::sync::oneshot;

use crate::{
    Bus, BusError, Outbound, Ticket,
    message::{Letter, News, Tidings},
};

/// A turn is given up after three crashes, so this is only reached by a fault that comes each time.
const MAX_ATTEMPTS: usize = 10;
const PAUSE: Duration = Duration::from_millis(50);

struct Escort {
    bus: Arc<Bus>,
    letter: Letter,
    /// Until the sender has been told.
    stored: Option<oneshot::Sender<()>>,
    news: News,
    /// If the sender has streamed anything, the words of the latest reply that it has had.
    shown: Option<String>,
}

/// The ticket for a `letter` that has been posted once.
pub(crate) fn start(bus: Arc<Bus>, letter: Letter, first: Ticket) -> Ticket {
    let (ticket, stored, news) = Ticket::new();
    tokio::spawn(Escort { bus, letter, stored: Some(stored), news, shown: None }.run(Ok(first)));
    ticket
}

/// The ticket for an answer to a `question`, which goes to the session that asks it on any node.
pub(crate) fn to_asker(bus: Arc<Bus>, mut letter: Letter, question: String) -> Ticket {
    let (ticket, stored, news) = Ticket::new();
    tokio::spawn(async move {
        let asker = bus.all_approvals().await.into_iter().find(|(_, it)| it.id == question);
        letter.session = asker.map_or(letter.session, |(session, _)| session);
        let first = bus.post_once(letter.clone());
        Escort { bus, letter, stored: Some(stored), news, shown: None }.run(first).await;
    });
    ticket
}

impl Escort {
    async fn run(mut self, first: Result<Ticket, BusError>) {
        let (sender, shows_text) = (self.news.clone(), self.letter.shows_text);
        let see_through = async {
            let mut result = self.pass_on(first).await;
            for _ in 1..MAX_ATTEMPTS {
                let Err(cause @ (BusError::Unfinished(_) | BusError::NotStored(JournalError::Conflict))) =
                    &result
                else {
                    break;
                };
                let cause = cause.clone();
                self.bus.clock.sleep(PAUSE).await;
                if self.bus.is_shutting_down() {
                    break;
                }
                // It could join a reply half way.
                self.letter.shows_text = false;
                result = match self.pass_on(self.bus.post_once(self.letter.clone())).await {
                    Err(error) if self.stored.is_none() && !matches!(error, BusError::Unfinished(_)) => {
                        return Err(cause);
                    }
                    result => result.inspect(|outcome| self.complete_text(outcome, shows_text)),
                };
            }
            result
        };
        if let Some(result) = within(sender.closed(), see_through).await {
            self.stored.take().filter(|_| result.is_ok()).into_iter().for_each(|stored| _ = stored.send(()));
            sender.send(Outbound::Done(result));
        }
    }

    /// Passes on all that a ticket tells but its result.
    async fn pass_on(&mut self, ticket: Result<Ticket, BusError>) -> Result<Outcome, BusError> {
        let mut tidings = pin!(ticket?.tidings());
        loop {
            match tidings.next().await.ok_or(BusError::ShuttingDown)? {
                Tidings::Stored => {
                    self.letter.inbound = None;
                    self.stored.take().into_iter().for_each(|stored| _ = stored.send(()));
                }
                Tidings::News(Outbound::Done(result)) => return result,
                Tidings::News(news) => {
                    match &news {
                        Outbound::Progress(Progress::Text(text)) => {
                            *self.shown.get_or_insert_default() += text
                        }
                        Outbound::Progress(Progress::ForUser(_)) => self.shown = Some(String::new()),
                        Outbound::Progress(Progress::Thinking) => {
                            self.shown.iter_mut().for_each(String::clear)
                        }
                        _ => {}
                    }
                    self.news.send(news);
                }
            }
        }
    }

    /// One who has streamed a part expects the rest in the stream. If the model began anew, that is a new paragraph.
    fn complete_text(&self, Outcome { answer, .. }: &Outcome, shows_text: bool) {
        let Some(shown) = self.shown.as_deref().filter(|_| shows_text) else { return };
        let news = match answer.strip_prefix(shown) {
            Some(rest) => vec![Progress::Text(rest.into())],
            None => vec![Progress::Thinking, Progress::Text(answer.clone())],
        };
        news.into_iter().for_each(|progress| self.news.send(Outbound::Progress(progress)));
    }
}
