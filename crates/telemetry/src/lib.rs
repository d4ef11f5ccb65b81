//! Metrics, traces and a log line for each turn.
//!
//! The loop knows nothing of them. They are views of a finished turn, and of the ledger's charges.

mod config;
mod export;
mod metrics;
mod report;
mod spans;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use jiff::civil::Date;
use log::Level;
use peacrab_core::{Agent, Charge, Clock, Ledger, SessionKey, Store, Totals, Trigger, Turn};
use peacrab_gateway::Witness;

pub use self::{
    config::{LogFormat, Plan, TelemetryConfig},
    metrics::Gauges,
};
use self::{
    export::Exporter,
    metrics::Metrics,
    report::{Names, Report},
};

/// Sees turns as the bus's witness, and charges on their way to the ledger, which it stands in for.
pub struct Telemetry {
    ledger: Arc<dyn Ledger>,
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    outputs: Mutex<Outputs>,
}

#[derive(Default)]
struct Outputs {
    metrics: Option<Metrics>,
    exporter: Option<Exporter>,
    /// That of the line for each turn.
    level: Option<Level>,
}

impl Telemetry {
    /// With everything off.
    pub fn new(ledger: Arc<dyn Ledger>, store: Arc<dyn Store>, clock: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self { ledger, store, clock, outputs: Mutex::default() })
    }

    /// Turns things on and off. What stays on keeps its counts and its queue.
    pub fn follow(&self, Plan { has_metrics, collector, turn_level }: Plan) {
        let Outputs { metrics, exporter, level } = &mut *self.outputs();
        *level = Some(turn_level);
        if !cfg!(feature = "outputs") {
            return;
        }
        *metrics = has_metrics.then(|| metrics.take().unwrap_or_else(Metrics::new));
        *exporter = collector.map(|collector| {
            let kept = exporter.take().filter(|exporter| exporter.collector == collector);
            kept.unwrap_or_else(|| Exporter::start(collector, self.store.clone(), self.clock.clone()))
        });
    }

    /// The metrics in Prometheus's text format, unless they are off.
    pub fn metrics(&self, now: &Gauges<'_>) -> Option<String> {
        self.outputs().metrics.as_ref().map(|metrics| metrics.render(now))
    }

    /// Waits until the traces so far have been sent, and sends no more.
    pub async fn close(&self) {
        let exporter = self.outputs().exporter.take();
        if let Some(exporter) = exporter {
            exporter.flush().await;
        }
    }

    fn outputs(&self) -> MutexGuard<'_, Outputs> {
        self.outputs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Witness for Telemetry {
    fn turn_ended(&self, session: &SessionKey, agent: &Agent, turn: &Turn) {
        let Outputs { metrics, exporter, level } = &mut *self.outputs();
        let level = level.filter(|level| *level <= log::max_level());
        // A reminder or a job's report enters its session as a reply that no model wrote.
        let is_recited = matches!(turn.message.trigger, Some(Trigger::Report(_)));
        if is_recited
            || turn.command_output.is_some()
            || (metrics.is_none() && exporter.is_none() && level.is_none())
        {
            return;
        }
        let names = Names::of(agent);
        let report = Report::of(session, turn, &names);
        level.inspect(|level| report.log(*level));
        metrics.iter().for_each(|metrics| metrics.count_turn(&report));
        if let Some(exporter) = exporter {
            exporter.send(report, names);
        }
    }
}

#[async_trait]
impl Ledger for Telemetry {
    fn record(&self, day: Date, charge: &Charge) {
        self.outputs().metrics.iter().for_each(|metrics| metrics.count_charge(charge));
        self.ledger.record(day, charge);
    }

    async fn totals(&self, day: Date, agent: &str) -> Result<[Totals; 2], String> {
        self.ledger.totals(day, agent).await
    }

    async fn charges(&self, day: Date) -> Result<Vec<Charge>, String> {
        self.ledger.charges(day).await
    }
}
