//! Many reminders that are not yet due.

use rusqlite::Connection;
use serde_json::json;

use crate::{
    cost::{self, Rows},
    site,
};

/// Copies the one job that there is. Adding each would wait for the disk each time.
const MULTIPLY: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT ?)
    INSERT INTO jobs SELECT id || n, agent, next_ms, json_set(job, '$.id', id || n) FROM jobs, numbers";

pub async fn waiting(scale: usize) -> Rows {
    let (site, mut rows) = (site(), Rows::new());
    let mut row = |what, cost| rows.push((format!("1,000 waiting jobs: {what}"), cost));
    let add = ["cron", "add", "--every", "30d", "Water the plants"];
    site.run(&add).await.answer();
    let book = Connection::open(site.home().join("schedule/jobs.sqlite"));
    book.and_then(|book| book.execute(MULTIPLY, [1000 * scale as i64])).expect("the jobs' table");
    row("`cron list`", cost::command(&site, &["cron", "list"]).await);
    row("`cron add`", cost::command(&site, &add).await);
    row("the `cron` tool's list", cost::tool(&site, "cron", json!({"action": "list"})).await);
    row("`serve`, start to first answer", cost::start_up(&site).await);
    row("the page's view", cost::page(&site.serve().await, "jobs").await);
    rows
}
