//! `docs/journal.md` is complete, and what a later release wrote is refused.

use peacrab_core::Entry;

use super::*;

const PAGE: &str = include_str!("../../../docs/journal.md");

#[test]
fn the_page_has_a_true_example_of_each_event_and_names_each_field() {
    let lines = PAGE.lines().filter(|line| line.starts_with(r#"{"n":"#));
    let examples: Vec<Value> = lines
        .map(|line| {
            let (example, entry) =
                (serde_json::from_str(line).unwrap(), serde_json::from_str::<Entry>(line).unwrap());
            assert_eq!(json!(entry), example, "it would be written otherwise");
            example
        })
        .collect();
    assert_eq!(kinds_missing_from(&examples), BTreeSet::new());

    for event in all_events(&this_releases()) {
        for field in event.as_object().unwrap().keys() {
            assert!(PAGE.contains(&format!("`{field}`")), "{field} of {} is not explained", event["type"]);
        }
    }
}

#[tokio::test]
async fn a_home_in_a_later_format_is_refused_and_left_alone() {
    let site = site();
    fs::write(site.home().join("format"), "1\r\n").unwrap();
    site.run(&["cron", "list"]).await.answer();

    fs::write(site.home().join("format"), "2\n").unwrap();
    let before = files(&site.home());
    for command in [
        &["ask", "hi"][..],
        &["serve"],
        &["usage"],
        &["cron", "list"],
        &["pair", "list"],
        &["grants", "list"],
    ] {
        has(site.run(command).await.error(), "has format 2, from a newer peacrab. Upgrade to open it");
    }
    assert_eq!(files(&site.home()), before);
}
