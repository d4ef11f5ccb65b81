//! Gaps, indicators and charts, on a random walk in a file.

use jiff::{ToSpan, civil::date};
use peacrab_testkit::Script;
use serde_json::json;

use crate::{
    cost::{self, Rows},
    site,
};

pub async fn analyses(scale: usize) -> Rows {
    let (site, mut rows, days) = (site(), Rows::new(), 800 * scale);
    let mut row = |what: &str, cost| rows.push((format!("800 days of bars in a file: {what}"), cost));
    site.configure("market.sources = ['files']\nmarket.data_dir = 'workspace'");
    let (mut random, mut price, end) = (fastrand::Rng::with_seed(1), 3000.0, date(2026, 12, 31));
    let open_days = end.series(-1.day()).filter(|day| day.weekday().to_monday_zero_offset() < 5);
    let bars = open_days.take(days + 1).map(|day| {
        price *= 0.985 + 0.03 * random.f64();
        format!("{day},{price:.2},{:.2},{:.2},{price:.2},1000\n", price * 1.005, price * 0.995)
    });
    site.put("sh000001.csv", format!("date,open,high,low,close,volume\n{}", String::from_iter(bars)));
    let arguments = json!({"symbol": "上证指数", "days": days, "end_date": end});
    for tool in ["stock_gap_analysis", "stock_history", "stock_indicators"] {
        row(&format!("`{tool}`"), cost::tool(&site, tool, arguments.clone()).await);
    }
    let chart = json!({"symbol": "上证指数", "days": days / 32, "end_date": end});
    row("`stock_chart` of the last 25", cost::tool(&site, "stock_chart", chart).await);
    site.model.will([Script::use_tool("stock_gap_analysis", arguments)]);
    let server = site.serve().await;
    row("a question about gaps over the API", cost::during(&server, server.ask("s", "还有缺口没补吗")).await);
    rows
}
