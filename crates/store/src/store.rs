use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use peacrab_core::{
    Journal, JournalError, Listing, Log, SessionKey, Store,
    text::{file_name, name_in},
};

use crate::{
    Disk,
    catalogue::Catalogue,
    journal::{FileJournal, blocking, files_of, storage_error},
};

pub(crate) const EXTENSION: &str = ".jsonl";

/// Journals in a folder.
#[derive(Clone)]
pub struct FileStore {
    root: PathBuf,
    disk: Arc<dyn Disk>,
}

impl FileStore {
    /// A store in the folder at the absolute path `root`, which is made on first use.
    pub fn new(root: PathBuf, disk: Arc<dyn Disk>) -> Self {
        Self { root, disk }
    }

    /// The journal of a session.
    pub fn path(&self, key: &SessionKey) -> PathBuf {
        self.folder(key.agent()).join(file_name(key.name()) + EXTENSION)
    }

    fn folder(&self, agent: &str) -> PathBuf {
        self.root.join(file_name(agent))
    }

    fn markers(&self, agent: &str) -> PathBuf {
        self.folder(agent).join("unfinished")
    }

    fn marker(&self, key: &SessionKey) -> PathBuf {
        self.markers(key.agent()).join(file_name(key.name()))
    }

    fn catalogue(&self, agent: &str) -> Catalogue {
        Catalogue { disk: self.disk.clone(), journals: self.folder(agent) }
    }
}

#[async_trait]
impl Store for FileStore {
    async fn open(&self, key: &SessionKey) -> Result<Box<dyn Journal>, JournalError> {
        let (catalogue, path, marker) = (self.catalogue(key.agent()), self.path(key), self.marker(key));
        let take = move || catalogue.vouch_for(|| FileJournal::take(catalogue.clone(), path, marker));
        Ok(Box::new(blocking(&*self.disk, take).await?))
    }

    async fn read(&self, key: &SessionKey) -> Result<Option<Box<dyn Log>>, JournalError> {
        let (catalogue, path) = (self.catalogue(key.agent()), self.path(key));
        Ok(blocking(&*self.disk, move || FileJournal::view(catalogue, path))
            .await?
            .map(|journal| Box::new(journal) as _))
    }

    async fn unfinished(&self, agent: &str) -> Result<Vec<SessionKey>, JournalError> {
        let (disk, folder) = (self.disk.clone(), self.markers(agent));
        let list = move || disk.list(&folder).map_err(|error| storage_error("list", &folder, error));
        let markers = blocking(&*self.disk, list).await?;
        Ok(markers.iter().filter_map(|marker| Some(SessionKey::new(agent, &name_in(marker)?))).collect())
    }

    async fn list(&self, agent: &str) -> Result<Vec<Listing>, JournalError> {
        let (catalogue, markers, agent) = (self.catalogue(agent), self.markers(agent), agent.to_owned());
        blocking(&*self.disk, move || {
            catalogue
                .listings(&agent, &markers)
                .map_err(|error| storage_error("list", &catalogue.journals, error))
        })
        .await
    }

    async fn delete(&self, key: &SessionKey) -> Result<(), JournalError> {
        let (journal, path, catalogue) = (self.open(key).await?, self.path(key), self.catalogue(key.agent()));
        journal.settle().await?;
        let files = files_of(&path);
        let remove = || {
            let removed = self
                .disk
                .list(&files)
                .and_then(|names| names.iter().try_for_each(|name| self.disk.remove(&files.join(name))));
            _ = self.disk.remove(&files);
            removed.and_then(|()| self.disk.remove(&path)).map(|()| catalogue.mark(&self.marker(key)))
        };
        catalogue.vouch_for(remove).map_err(|error| storage_error("remove", &path, error))
    }
}
