//! Joins the jobs to the bus, the chats and the home folder.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use peacrab_channels::{Channels, Push};
use peacrab_core::{Clock, Origin, SessionKey, config::left_out};
use peacrab_gateway::{Bus, api::Webhooks};
use peacrab_schedule::{Book, Chat, Chats, Desk, Heartbeat, Job, Letter, Runner};
use peacrab_store::FileWatch;
use peacrab_tools::CHECKLIST;
use tokio::task::JoinSet;

use crate::{Builder, MAIN_AGENT, builder::JobTools};

const GLANCE: Duration = Duration::from_secs(60);

/// All that arrives by itself, ready to start.
pub struct Schedule {
    book: Book,
    clock: Arc<dyn Clock>,
    /// Each with its workspace.
    heartbeats: Vec<(PathBuf, Heartbeat)>,
}

impl Builder {
    /// Where the jobs of an agent are added.
    pub fn desk(&self, agent: &str) -> anyhow::Result<Desk> {
        self.agent_config(agent)?;
        Ok(Desk {
            book: self.jobs.clone(),
            agent: agent.into(),
            zone: self.timezone()?,
            clock: self.clock.clone(),
        })
    }

    pub(crate) fn job_tools(&self, agent: &str) -> anyhow::Result<Option<JobTools>> {
        let desk = Arc::new(self.desk(agent)?);
        Ok(Some((desk.clone().tool(), desk)))
    }

    /// The sessions that an agent's jobs run in.
    pub(crate) async fn job_sessions(&self, agent: &str) -> anyhow::Result<HashSet<SessionKey>> {
        Ok(self.jobs.list(Some(agent), true).await?.iter().map(Job::own_session).collect())
    }

    /// The jobs and heartbeats of all agents.
    pub fn schedule(&self) -> anyhow::Result<Schedule> {
        let heartbeats = self.config.agents.keys().map(|agent| {
            let workspace = self.workspace(agent)?;
            let folder: PathBuf = workspace.folder().map(Into::into).unwrap_or_default();
            let heartbeat = Heartbeat {
                desk: self.desk(agent)?,
                config: self.config.heartbeat.clone(),
                file: CHECKLIST,
                read: Box::new(move || workspace.note(CHECKLIST)),
            };
            Ok((folder, heartbeat))
        });
        let mut heartbeats = heartbeats.collect::<anyhow::Result<Vec<_>>>()?;
        // Agents that share a workspace share its checklist, so one of them goes through it.
        heartbeats.sort_by_key(|(_, it)| (it.desk.agent != MAIN_AGENT, it.desk.agent.clone()));
        let mut folders = HashSet::new();
        heartbeats
            .retain(|(folder, _)| folder.canonicalize().ok().is_none_or(|folder| folders.insert(folder)));
        Ok(Schedule { book: self.jobs.clone(), clock: self.clock.clone(), heartbeats })
    }

    /// The configured webhooks.
    pub fn webhooks(&self) -> anyhow::Result<Webhooks> {
        let hooks = self.config.webhooks.iter().map(|(name, config)| {
            ensure!(cfg!(feature = "api"), "webhooks.{name}: {}", left_out("api"));
            let field = |key| move || format!("webhooks.{name}.{key}");
            let desk =
                self.desk(config.agent.as_deref().unwrap_or(MAIN_AGENT)).with_context(field("agent"))?;
            self.check_chat(config.chat.as_ref()).with_context(field("chat"))?;
            Ok((name.clone(), config.open(name, &self.home.environment, desk)?))
        });
        hooks.collect()
    }

    /// Refuses a chat that is on no configured channel.
    pub fn check_chat(&self, chat: Option<&Chat>) -> anyhow::Result<()> {
        let Some(Chat { channel, .. }) = chat else { return Ok(()) };
        ensure!(
            self.config.channels.names().any(|name| name == channel),
            "there is no channel {channel:?}; add [channels.{channel}] to the configuration"
        );
        Ok(())
    }
}

impl Schedule {
    /// Runs the jobs until what it returns is dropped. `channels` gives the accounts as they are at the time.
    pub async fn start(
        self,
        bus: Arc<Bus>,
        channels: impl Fn() -> Arc<Channels> + Send + Sync + 'static,
    ) -> anyhow::Result<RunningSchedule> {
        let runner = Runner::new(self.book.clone(), bus, Arc::new(Outbox(channels)), self.clock.clone());
        let mut running = RunningSchedule::default();
        // These come first, so that a list that was emptied meanwhile is not caught up on.
        running.follow(self).await;
        running.runner.spawn(runner.start().context("cannot use the folder schedule in peacrab's home")?);
        Ok(running)
    }
}

/// The tasks of a [`Schedule`].
#[derive(Default)]
pub struct RunningSchedule {
    heartbeats: JoinSet<()>,
    runner: JoinSet<()>,
}

impl RunningSchedule {
    /// Ends the tasks, and waits until they have gone.
    pub async fn stop(&mut self) {
        tokio::join!(self.heartbeats.shutdown(), self.runner.shutdown());
    }

    /// Takes up the heartbeats of `schedule` in place of its own. Running jobs go on.
    pub(crate) async fn follow(&mut self, schedule: Schedule) {
        self.heartbeats.shutdown().await;
        let agents: Vec<_> = schedule.heartbeats.iter().map(|(_, it)| it.desk.agent.as_str()).collect();
        if let Err(error) = Heartbeat::remove_others(&schedule.book, &agents).await {
            log::error!("{error}");
        }
        for (folder, heartbeat) in schedule.heartbeats {
            let changes = stream::unfold(FileWatch::new(folder.join(CHECKLIST)), |mut watch| async move {
                watch.changed().await;
                Some(((), watch))
            });
            // A shared volume does not tell of what another machine writes.
            let clock = Some(schedule.clock.clone()).filter(|_| schedule.book.is_shared());
            let glances = stream::iter(clock).cycle().then(|clock| clock.sleep(GLANCE));
            self.heartbeats.spawn(heartbeat.follow(stream::select(changes, glances).boxed()).await);
        }
    }
}

struct Outbox<F>(F);

#[async_trait]
impl<F: Fn() -> Arc<Channels> + Send + Sync> Chats for Outbox<F> {
    async fn post(
        &self,
        chat: &Chat,
        session: Option<&SessionKey>,
        letter: Letter<'_>,
    ) -> Result<(), String> {
        let Letter { id, markdown, files } = letter;
        self.0().push(Push { id, channel: &chat.channel, chat: &chat.id, session, markdown, files }).await
    }

    fn forget(&self, id: &str) {
        self.0().forget(id);
    }

    fn owners_latest(&self) -> Option<(Chat, SessionKey)> {
        self.0().owners_latest().map(|(channel, id, session)| (Chat { channel, id }, session))
    }

    fn admits(&self, origin: &Origin) -> bool {
        self.0().admits(origin)
    }
}
