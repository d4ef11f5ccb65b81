//! Importing a nanobot's home.

use std::{fs, path::PathBuf};

use peacrab_testkit::Site;
use serde_json::json;

use crate::{
    cost::{self, Rows},
    site, text,
};

pub struct Nanobot(PathBuf);

impl Nanobot {
    pub fn beside(site: &Site) -> Self {
        let peer = Self(site.home().with_file_name(".nanobot"));
        peer.put("config.json", "{}".into());
        peer
    }

    pub fn conversation(&self, number: usize, turns: usize) {
        let head = json!({"_type": "metadata", "key": format!("cli:{number}"), "metadata": {}});
        let said = ["user", "assistant"].iter().cycle().zip(text::lines()).take(2 * turns);
        let messages = said.map(|(role, line)| json!({"role": role, "content": line}));
        let lines = [head].into_iter().chain(messages).map(|line| format!("{line}\n"));
        self.put(&format!("workspace/sessions/{number}.jsonl"), lines.collect());
    }

    fn put(&self, path: &str, content: String) {
        let path = self.0.join(path);
        let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, content));
        written.expect("a writable home");
    }
}

pub async fn conversations(scale: usize) -> Rows {
    let site = site();
    let peer = Nanobot::beside(&site);
    (0..20 * scale).for_each(|number| peer.conversation(number, 10));
    vec![
        ("`import` of 20 conversations".into(), cost::once(&site, &["import", "nanobot"]).await),
        ("`import` of those again".into(), cost::once(&site, &["import", "nanobot"]).await),
    ]
}
