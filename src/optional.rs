//! What a build may leave out. A crate that is left out has a stand-in here, so that no other code asks:
//! it has no tools, and its table in the configuration is an error that names the feature. The features
//! that lie within a crate are shut where they are entered, and the linker drops the rest.

#[cfg(feature = "cluster")]
pub use peacrab_cluster as cluster;
#[cfg(feature = "hardware")]
pub use peacrab_hardware as hardware;
#[cfg(feature = "market")]
pub use peacrab_market as market;
#[cfg(feature = "mcp")]
pub use peacrab_mcp as mcp;
#[cfg(feature = "web")]
pub use peacrab_web as web;

#[allow(unused_macros, reason = "a full build has no stand-ins")]
macro_rules! stand_in {
    ($feature:literal, $table:ident) => {
        #[derive(Clone, Default, PartialEq, schemars::JsonSchema)]
        pub struct $table;

        impl<'de> serde::Deserialize<'de> for $table {
            fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
                Err(serde::de::Error::custom(peacrab_core::config::left_out($feature)))
            }
        }
    };
    ($feature:literal, $table:ident, tools) => {
        stand_in!($feature, $table);

        pub fn tools(
            _: &$table,
            _: &peacrab_core::config::Surroundings,
        ) -> anyhow::Result<Vec<std::sync::Arc<dyn crate::Tool>>> {
            Ok(Vec::new())
        }
    };
}

#[cfg(not(feature = "cluster"))]
pub mod cluster {
    use std::{path::Path, sync::Arc};

    use peacrab_core::{Cluster, config::Environment};

    stand_in!("cluster", ClusterConfig);

    pub fn join(_: &ClusterConfig, _: &Environment, _: &Path) -> anyhow::Result<Arc<dyn Cluster>> {
        anyhow::bail!(peacrab_core::config::left_out("cluster"))
    }
}

#[cfg(not(feature = "hardware"))]
pub mod hardware {
    stand_in!("hardware", HardwareConfig, tools);
}

#[cfg(not(feature = "market"))]
pub mod market {
    stand_in!("market", MarketConfig, tools);
}

#[cfg(not(feature = "web"))]
pub mod web {
    stand_in!("web", WebConfig, tools);

    pub fn variables() -> [&'static str; 0] {
        []
    }
}

#[cfg(not(feature = "mcp"))]
pub mod mcp {
    use std::{collections::BTreeMap, sync::Arc};

    use peacrab_core::{Tool, ToolSource, config::Surroundings};

    stand_in!("mcp", ServerConfig);

    /// A full build may have used this home, so its folder stays closed to tools.
    pub const FOLDER: &str = "mcp";

    pub struct Servers;

    impl Servers {
        pub fn new(_: BTreeMap<String, ServerConfig>, _: Surroundings) -> Self {
            Self
        }

        pub fn inherit(&self, _: &Self) {}

        pub async fn settle(&self, _: Option<&str>) {}

        pub async fn check(&self) -> Vec<Result<String, String>> {
            Vec::new()
        }
    }

    #[async_trait::async_trait]
    impl ToolSource for Servers {
        async fn ready(&self) {}

        fn tools(&self) -> Vec<Arc<dyn Tool>> {
            Vec::new()
        }
    }
}
