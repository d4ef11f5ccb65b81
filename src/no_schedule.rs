//! Stands in for `schedule.rs` in a build without jobs.

use std::{collections::HashSet, sync::Arc};

use anyhow::{bail, ensure};
use peacrab_channels::Channels;
use peacrab_core::{SessionKey, config::left_out};
use peacrab_gateway::{Bus, api::Webhooks};

use crate::{Builder, builder::JobTools};

/// No jobs.
pub struct Schedule {
    has_stored_jobs: bool,
}

/// No tasks.
#[derive(Default)]
pub struct RunningSchedule;

impl Builder {
    pub(crate) fn job_tools(&self, _: &str) -> anyhow::Result<Option<JobTools>> {
        Ok(None)
    }

    pub(crate) async fn job_sessions(&self, _: &str) -> anyhow::Result<HashSet<SessionKey>> {
        ensure!(!self.jobs.exists(), left_out("schedules"));
        Ok(HashSet::new())
    }

    /// One that runs nothing.
    pub fn schedule(&self) -> anyhow::Result<Schedule> {
        Ok(Schedule { has_stored_jobs: self.jobs.exists() })
    }

    /// Refuses any that is configured.
    pub fn webhooks(&self) -> anyhow::Result<Webhooks> {
        match self.config.webhooks.keys().next() {
            Some(name) => bail!("webhooks.{name}: {}", left_out("schedules")),
            None => Ok(Webhooks::default()),
        }
    }
}

impl Schedule {
    /// Warns of the jobs that a full build left.
    pub async fn start(self, _: Arc<Bus>, _: impl Fn() -> Arc<Channels>) -> anyhow::Result<RunningSchedule> {
        if self.has_stored_jobs {
            log::warn!("the stored jobs will not run: {}", left_out("schedules"));
        }
        Ok(RunningSchedule)
    }
}

impl RunningSchedule {
    /// Does nothing.
    pub async fn stop(&mut self) {}

    pub(crate) async fn follow(&mut self, _: Schedule) {}
}
