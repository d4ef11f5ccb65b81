//! A peer's folder, as the files of one input.

use peacrab::{Builder, Home};
use peacrab_core::{Store, project, read_recent};
use peacrab_import::{Import, Options, Peer};

use crate::{
    agent::{AGENT, assert_well_formed},
    rig::{block_on, unpack},
};

/// A folder that can be read is imported to the end, with a configuration that loads and sessions that are
/// whole and closed. Importing it again adds nothing.
pub fn home(peer: Peer, input: &[u8]) -> bool {
    if may_lead_outside(&String::from_utf8_lossy(input)) {
        return false;
    }
    let folder = tempfile::tempdir().unwrap();
    let variables = [("HOME".into(), folder.path().to_string_lossy().into())];
    let home = Home::new(&folder.path().join(".peacrab"), variables).unwrap();
    unpack(input, &peer.folder(home.environment()));
    let options = |is_dry| Options { peer, folder: None, owners: Vec::new(), is_dry };
    if Import::read(options(true), home.root(), &[], home.environment().clone()).is_err() {
        return false;
    }
    block_on(async {
        let import = async || Builder::new(home.clone()).unwrap().import(options(false)).await;
        let report = import().await.unwrap_or_else(|error| panic!("it stops halfway: {error:#}"));
        assert_eq!(import().await.unwrap().carried, [""; 0], "it is carried twice");
        let (store, sessions) = (home.store(), home.store().list("main").await.unwrap());
        for session in &sessions {
            let transcript = read_recent(&*store.read(&session.key).await.unwrap().unwrap()).await.unwrap();
            assert!(transcript.damaged == 0 && transcript.next_turn().is_none(), "not whole: {transcript:?}");
            assert_well_formed(&project(&AGENT, &transcript).items);
        }
        !report.carried.is_empty() && !sessions.is_empty()
    })
}

/// An importer follows the paths in a configuration, and a made-up one must not reach this machine's files.
fn may_lead_outside(text: &str) -> bool {
    let text = text.replace("https://", "");
    let may_start_a_path = |(at, _)| {
        let lead = text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        lead.len() == at || lead.ends_with(['\\', '$'])
    };
    ["..", "\\u", "\\U", "\\x"].iter().any(|it| text.contains(it))
        || text.match_indices('/').any(may_start_a_path)
}
