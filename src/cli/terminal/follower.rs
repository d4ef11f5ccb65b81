use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
    sync::Arc,
    time::Duration,
};

use peacrab::{Bus, Inbound, Outbound, Outcome, Progress, SessionKey};
use peacrab_core::{Clock, SystemClock, text::is_blank, within};
use peacrab_gateway::commands;
use peacrab_os::{
    signals::{Signal, hangup, interrupt, terminate},
    terminal::discard_typed,
};

use super::{Screen, keyboard::typed_lines};

/// A wait that is longer than this needs explaining.
const NOTICEABLE: Duration = Duration::from_millis(500);

/// Sends messages to one session and stays with each until its turn has ended.
pub struct Follower {
    pub bus: Arc<Bus>,
    pub session: SessionKey,
    /// Whether the terminal has closed, or the process was told to end.
    pub is_dismissed: bool,
    model: Option<String>,
    screen: Screen,
    /// Caught from the first turn on. Until then there is nothing to put in order.
    signals: Option<Signals>,
    has_keyboard: bool,
    /// The id of the approval that the turn waits on.
    question: Option<String>,
    typed_ahead: VecDeque<String>,
}

struct Signals([Signal; 3]);

impl Signals {
    fn catch(slot: &mut Option<Self>) -> io::Result<&mut Self> {
        let all = || io::Result::Ok([interrupt()?, terminate()?, hangup()?]);
        let signals = slot.take().map_or_else(|| all().map(Self), Ok)?;
        Ok(slot.insert(signals))
    }

    /// Yields whether the signal means more than Ctrl-C.
    async fn next(&mut self) -> bool {
        let [interrupt, terminate, hang_up] = &mut self.0;
        within(interrupt.recv(), within(terminate.recv(), hang_up.recv())).await.is_some()
    }
}

impl Follower {
    pub fn new(bus: Arc<Bus>, session: SessionKey, model: Option<String>, screen: Screen) -> Self {
        Self {
            bus,
            session,
            is_dismissed: false,
            model,
            screen,
            signals: None,
            has_keyboard: false,
            question: None,
            typed_ahead: VecDeque::new(),
        }
    }

    /// Lets `/stop` be typed in the middle of a turn.
    pub fn listen_to_keyboard(&mut self) {
        self.has_keyboard = true;
    }

    /// The next message that was typed during a turn.
    pub fn typed_ahead(&mut self) -> Option<String> {
        self.typed_ahead.pop_front()
    }

    /// A message to the session.
    pub fn message(&self, text: String) -> Inbound {
        Inbound {
            shows_text: self.screen.shows_answer,
            model: self.model.clone(),
            interjects: self.has_keyboard,
            can_approve: io::stdin().is_terminal() && io::stderr().is_terminal(),
            ..Inbound::new(self.session.clone(), text)
        }
    }

    /// Any signal stops the turn: nobody would be there to watch it resume.
    pub async fn follow(&mut self, inbound: Inbound) -> anyhow::Result<Outcome> {
        Signals::catch(&mut self.signals)?;
        // `--model` gives way to a later choice.
        let catalogue = &self.bus.agent(self.session.agent())?.catalogue;
        self.model.take_if(|_| {
            commands::chosen_model(&inbound.text).is_some_and(|name| catalogue.model(name).is_ok())
        });
        let mut ticket = self.bus.send(inbound)?;
        let mut is_stopping = false;
        loop {
            let signals = Signals::catch(&mut self.signals)?;
            tokio::select! {
                news = ticket.next() => match news {
                    Outbound::Progress(progress) => {
                        if let Progress::Approval(question) = &progress {
                            // What was typed before the question is no answer to it.
                            discard_typed();
                            self.question = Some(question.id.clone());
                        }
                        self.screen.progress(progress);
                    }
                    Outbound::Earlier(outcome) => {
                        self.screen.earlier(&outcome);
                        // The signal ended the turn ahead, but was meant for this one too.
                        if is_stopping {
                            drop(self.bus.stop(&self.session));
                        }
                    }
                    Outbound::Done(result) => {
                        self.question = None;
                        self.screen.end(result.as_ref().ok());
                        return Ok(result?);
                    }
                },
                is_dismissal = signals.next() => {
                    (is_stopping, self.is_dismissed) = (true, self.is_dismissed || is_dismissal);
                    self.typed_ahead.clear();
                    self.screen.echoed();
                    drop(self.bus.stop(&self.session));
                }
                Ok(lines) = typed_lines(), if self.has_keyboard || self.question.is_some() => {
                    self.screen.echoed();
                    self.typed(lines).await?;
                }
            }
        }
    }

    /// Completes when the terminal closes or the process is told to end.
    pub async fn dismissal(&mut self) {
        let Some(signals) = &mut self.signals else { return std::future::pending().await };
        while !signals.next().await {}
        self.is_dismissed = true;
    }

    /// Lets go of the session, after any summary that is being written.
    pub async fn leave(mut self) -> io::Result<()> {
        let signals = Signals::catch(&mut self.signals)?;
        let patience = async {
            SystemClock.sleep(if self.is_dismissed { Duration::ZERO } else { NOTICEABLE }).await;
            if !self.is_dismissed {
                self.screen.aside("Summarising older turns. Ctrl-C leaves that for next time.");
                signals.next().await;
            }
        };
        self.bus.shut_down(patience).await;
        Ok(())
    }

    fn type_ahead(&mut self, text: String) {
        let is_words = |text: &String| !commands::is_command(text);
        if is_blank(&text) {
            return;
        } else if is_words(&text) && self.typed_ahead.iter().all(is_words) {
            self.bus.interject(&self.session, None);
        }
        let merges = self.bus.agent(self.session.agent()).is_ok_and(|agent| agent.mid_turn.merges());
        match self.typed_ahead.back_mut() {
            Some(last) if merges && is_words(last) && is_words(&text) => last.extend(["\n", &text]),
            _ => self.typed_ahead.push_back(text),
        }
    }

    /// Lines that come together were pasted, and make one message.
    async fn typed(&mut self, mut lines: Vec<String>) -> anyhow::Result<()> {
        if let Some(id) = self.question.clone() {
            match lines.concat().trim().to_lowercase().as_str() {
                "" => return Ok(()),
                "y" | "yes" => lines = vec![format!("/approve {id}")],
                "a" | "always" => lines = vec![format!("/approve {id} always")],
                "n" | "no" => lines = vec![format!("/deny {id}")],
                command if commands::skips_queue(command) => {}
                // Other words pass the question over, and are the next message.
                _ => drop(self.bus.stop(&self.session)),
            }
        }
        let (urgent, message): (Vec<_>, Vec<_>) =
            lines.into_iter().partition(|line| commands::skips_queue(line));
        self.type_ahead(message.join("\n"));
        for command in urgent {
            let outcome = self.bus.send(self.message(command))?.outcome().await?;
            // A turn that was stopped says so itself.
            if outcome.answer != commands::STOPPED {
                self.screen.aside(&outcome.answer);
            }
        }
        self.question.take_if(|_| !self.bus.is_asking(&self.session));
        Ok(())
    }
}
