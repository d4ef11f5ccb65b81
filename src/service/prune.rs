//! Deletes the sessions that nobody comes back to: those of stateless requests, and of jobs that are gone.

use std::{sync::Arc, time::Duration};

use peacrab_core::Listing;
use peacrab_gateway::STATELESS_PREFIX;
use peacrab_schedule::Job;
use tokio::sync::watch;

use super::Front;
use crate::{Builder, Bus};

const LONGEST_GAP: Duration = Duration::from_hours(1);

/// Only work leaves sessions behind, so a server at rest has no timer for this.
pub(super) async fn now_and_then(bus: Arc<Bus>, front: watch::Receiver<Front>) {
    loop {
        bus.next_activity().await;
        let gap = {
            let Front { builder, .. } = &*front.borrow();
            builder.clock.sleep(LONGEST_GAP.min(builder.config.gateway.keep_throwaway() / 4))
        };
        gap.await;
        let Some(builder) = Some(front.borrow()).filter(|it| it.seat.is_some()).map(|it| it.builder.clone())
        else {
            continue;
        };
        for agent in bus.agent_names() {
            if let Err(error) = prune(&bus, &builder, &agent).await {
                log::warn!("cannot delete the old throwaway sessions of {agent}: {error}");
            }
        }
    }
}

async fn prune(bus: &Bus, builder: &Builder, agent: &str) -> anyhow::Result<()> {
    let oldest_kept = builder.clock.now().checked_sub(builder.config.gateway.keep_throwaway())?;
    let mut sessions = bus.store().list(agent).await?;
    sessions.retain(|Listing { key, updated, .. }| {
        *updated < oldest_kept
            && [STATELESS_PREFIX, Job::SESSION_PREFIX].iter().any(|it| key.name().starts_with(it))
    });
    if sessions.is_empty() {
        return Ok(());
    }
    let of_jobs = builder.job_sessions(agent).await?;
    for Listing { key, .. } in sessions.iter().filter(|it| !of_jobs.contains(&it.key)) {
        if let Err(error) = bus.discard(key).await {
            log::warn!("session {key}: {error}");
        }
    }
    Ok(())
}
