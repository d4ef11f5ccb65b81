//! The front matter of a `SKILL.md`, with what OpenClaw and nanobot add to it.

use std::env;

use peacrab_core::{config::Environment, text::preview};
use peacrab_os::process::is_program;
use serde_json::Value;

const MAX_DESCRIPTION_BYTES: usize = 3 * 1024;
const MAX_FRONT_MATTER_BYTES: usize = 64 * 1024;
/// With its aliases written out, since a few lines of those can stand for gigabytes.
const MAX_YAML_VALUES: usize = 10_000;
const MAX_YAML_TEXT_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Manifest {
    pub name: Option<String>,
    pub description: String,
    /// The instructions, if they belong in every prompt.
    pub inline: Option<String>,
    systems: Vec<String>,
    /// Each needs one of its programs.
    pub programs: Vec<Vec<String>>,
    pub variables: Vec<String>,
    is_for_model: bool,
}

fn yaml(front: &str) -> Result<Value, String> {
    let budget =
        serde_saphyr::budget! { max_nodes: MAX_YAML_VALUES, max_total_scalar_bytes: MAX_YAML_TEXT_BYTES };
    serde_saphyr::from_str_with_options(front, serde_saphyr::options! { budget: budget }).map_err(|error| {
        match error.to_string().lines().next().unwrap_or_default() {
            why if why.contains("budget breached") => format!(
                "its front matter is too deep, or comes to over {MAX_YAML_VALUES} values or {} MB; simplify it",
                MAX_YAML_TEXT_BYTES >> 20
            ),
            why => format!("its front matter is not YAML: {why}"),
        }
    })
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, String> {
        if !cfg!(feature = "skills") {
            return Err(peacrab_core::config::left_out("skills"));
        }
        let is_fence = |line: &&str| line.trim_end() == "---";
        let mut lines = text.trim_start().lines();
        lines
            .next()
            .filter(is_fence)
            .ok_or("SKILL.md must start with a line of ---, then its name and description")?;
        let front: Vec<_> = lines
            .by_ref()
            .take_while(|line| !is_fence(line))
            .map(|line| quote_description(&line.replace('\u{a0}', " ")))
            .collect();
        let front = Some(front.join("\n"))
            .filter(|front| front.len() <= MAX_FRONT_MATTER_BYTES)
            .ok_or("its front matter is over 64 KB")?;
        let front = yaml(&front)?;
        let description = preview(front["description"].as_str().unwrap_or_default(), MAX_DESCRIPTION_BYTES);
        if description.is_empty() {
            return Err("its front matter has no description".into());
        }

        let metadata = front["metadata"]
            .as_str()
            .filter(|text| !text.is_empty())
            .map_or(Ok(front["metadata"].clone()), serde_json::from_str)
            .map_err(|error| format!("its metadata is not JSON: {error}"))?;
        let (own, openclaw) = (
            [&metadata["peacrab"], &metadata["nanobot"], &front],
            [&metadata["openclaw"], &metadata["clawdbot"]],
        );
        let field = |name: &str| {
            own.iter()
                .chain(&openclaw)
                .map(|place| &place[name])
                .find(|value| !value.is_null())
                .unwrap_or(&Value::Null)
        };
        // To nanobot, `always` means "in every prompt"; to OpenClaw, "whatever it requires".
        let is_always = |places: &[&Value]| places.iter().any(|place| is_on(&place["always"]));
        let requires = if is_always(&openclaw) { &Value::Null } else { field("requires") };
        let one_of = Some(strings(&requires["anyBins"])).filter(|programs| !programs.is_empty());
        Ok(Self {
            name: front["name"].as_str().map(String::from),
            description,
            inline: is_always(&own).then(|| lines.collect::<Vec<_>>().join("\n")),
            systems: strings(field("os")),
            programs: strings(&requires["bins"])
                .into_iter()
                .map(|program| vec![program])
                .chain(one_of)
                .collect(),
            variables: strings(&requires["env"]),
            is_for_model: !is_on(&front["disable-model-invocation"]),
        })
    }

    /// Why it cannot be used here, if it cannot.
    pub fn missing(&self, environment: &Environment) -> Option<String> {
        let system = match env::consts::OS {
            "macos" => "darwin",
            "windows" => "win32",
            system => system,
        };
        let is_installed = |program: &String| {
            let mut places = env::split_paths(environment.get("PATH").unwrap_or_default())
                .map(|folder| folder.join(program));
            places.any(|path| is_program(&path))
        };
        if !self.is_for_model {
            Some("it sets disable-model-invocation".into())
        } else if !self.systems.is_empty() && !self.systems.iter().any(|wanted| wanted == system) {
            Some(format!("it needs {}", self.systems.join(" or ")))
        } else if let Some(programs) =
            self.programs.iter().find(|programs| !programs.iter().any(is_installed))
        {
            Some(format!("it needs the program {}", programs.join(" or ")))
        } else {
            self.variables
                .iter()
                .find(|name| environment.get(name).is_none())
                .map(|name| format!("it needs the variable {name}"))
        }
    }
}

/// People write `description: Use when: …`, which the peers take and YAML does not.
fn quote_description(line: &str) -> String {
    let plain = line
        .strip_prefix("description:")
        .map(str::trim)
        .filter(|text| !text.starts_with(['"', '\'', '>', '|']));
    plain
        .filter(|text| text.contains(": ") || text.contains(" #"))
        .map_or(line.into(), |text| format!("description: {}", Value::from(text)))
}

/// People put it in quotes, too.
fn is_on(flag: &Value) -> bool {
    let says_so = |text: &str| ["true", "yes", "on"].contains(&text.trim().to_lowercase().as_str());
    flag == true || flag.as_str().is_some_and(says_so)
}

fn strings(value: &Value) -> Vec<String> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .map(String::from)
        .collect()
}
