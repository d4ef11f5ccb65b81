//! What a server offers, and the copy of that on disk.

use std::{fs, io, path::PathBuf};

use peacrab_os::files::create_private_folder;
use rmcp::{
    ServiceError,
    model::{ClientRequest, ErrorCode, ListToolsRequest, PaginatedRequestParams},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::connection::{Client, cause};

const MAX_TOOLS: usize = 5000;
const MAX_PAGES: usize = 1000;
/// For all pages together, as much as one message may have.
const MAX_BYTES: usize = 16 << 20;

/// The tools stay JSON here, so that one that is malformed does not spoil the list.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub tools: Vec<Value>,
    pub has_resources: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

impl Listing {
    pub async fn fetch(client: &Client) -> Result<Self, String> {
        let has_resources = client.peer_info().is_some_and(|info| info.capabilities.resources.is_some());
        let (mut listing, mut cursor) = (Self { tools: Vec::new(), has_resources }, None);
        let mut bytes = 0;
        for _ in 0..MAX_PAGES {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let page = match client.send_request(ClientRequest::ListToolsRequest(request)).await {
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                    return Ok(listing);
                }
                page => page.map_err(|error| cause(&error))?,
            };
            let page = serde_json::to_value(page).and_then(serde_json::from_value::<Page>);
            let page = page.map_err(|error| format!("its list of tools is malformed: {error}"))?;
            bytes += page.tools.iter().map(|tool| tool.to_string().len()).sum::<usize>();
            listing.tools.extend(page.tools);
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if listing.tools.len() > MAX_TOOLS || bytes > MAX_BYTES {
                break;
            } else if cursor.is_none() {
                return Ok(listing);
            }
        }
        Err(format!("it lists more than {MAX_TOOLS} tools, {MAX_PAGES} pages or {} MB", MAX_BYTES >> 20))
    }
}

/// A server's last listing. Both methods block.
#[derive(Clone)]
pub(crate) struct Cache {
    pub path: PathBuf,
    /// Whose listing it must be.
    pub identity: String,
}

impl Cache {
    pub fn load(&self) -> Option<Listing> {
        let (identity, listing): (String, _) = serde_json::from_slice(&fs::read(&self.path).ok()?).ok()?;
        (identity == self.identity).then_some(listing)
    }

    pub fn store(&self, listing: &Listing) -> io::Result<()> {
        let folder = self.path.parent().expect("it is in the home folder");
        create_private_folder(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&draft, serde_json::to_vec(&(&self.identity, listing))?)?;
        draft.persist(&self.path)?;
        Ok(())
    }
}
