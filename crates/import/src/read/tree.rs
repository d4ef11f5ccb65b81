//! Loosely typed JSON that remembers what was read, so that the rest can be listed.

use std::{cell::RefCell, collections::HashSet};

use jiff::Timestamp;
use serde_json::Value;

/// A configuration.
pub struct Tree {
    root: Value,
    read: RefCell<HashSet<*const Value>>,
}

/// A place in some JSON. One that is not there reads as nothing.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub value: &'a Value,
    tree: Option<&'a Tree>,
}

impl Tree {
    pub fn new(root: Value) -> Self {
        Self { root, read: RefCell::default() }
    }

    pub fn root(&self) -> Node<'_> {
        Node { value: &self.root, tree: Some(self) }
    }

    /// The paths of the settings that say something and were not read, each as high up as it can be.
    pub fn unread(&self) -> Vec<String> {
        self.survey(&self.root, "").1
    }

    /// Whether any of `value` was read, and what was not.
    fn survey(&self, value: &Value, path: &str) -> (bool, Vec<String>) {
        let children: Vec<_> = match value {
            _ if self.read.borrow().contains(&std::ptr::from_ref(value)) => return (true, Vec::new()),
            Value::Object(_) if value["enabled"] == false => Vec::new(),
            Value::Object(table) => table.iter().map(|(key, child)| (key.clone(), child)).collect(),
            Value::Array(items) => {
                items.iter().enumerate().map(|(n, child)| (n.to_string(), child)).collect()
            }
            _ if value.is_null() || *value == false || *value == "" => Vec::new(),
            _ => return (false, vec![path.into()]),
        };
        let (mut is_touched, mut unread) = (path.is_empty(), Vec::new());
        for (key, child) in children {
            let (touched, paths) = self.survey(child, format!("{path}.{key}").trim_start_matches('.'));
            is_touched |= touched;
            unread.extend(paths);
        }
        (is_touched, if is_touched || unread.is_empty() { unread } else { vec![path.into()] })
    }
}

impl<'a> Node<'a> {
    pub fn of(value: &'a Value) -> Self {
        Self { value, tree: None }
    }

    /// The child with exactly this key.
    pub fn key(self, key: &str) -> Self {
        Self { value: &self.value[key], ..self }
    }

    /// The node at a dotted path in camelCase. Each key is also tried in snake_case.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, |node, key| {
            let snake = key.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
            node.key(key).or(node.key(&snake.collect::<String>().to_lowercase()))
        })
    }

    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn exists(self) -> bool {
        !self.value.is_null()
    }

    /// Counts it as read, with all below it.
    pub fn dismiss(self) {
        self.tree.inspect(|tree| _ = tree.read.borrow_mut().insert(self.value));
    }

    /// Text that is not blank, a number as text, or OpenClaw's reference to a variable as `${NAME}`.
    pub fn text(self) -> Option<String> {
        self.taken(match self.value {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            other => other["id"].as_str().filter(|_| other["source"] == "env").map(|id| format!("${{{id}}}")),
        })
    }

    pub fn is(self, word: &str) -> bool {
        self.text().is_some_and(|text| text.eq_ignore_ascii_case(word))
    }

    pub fn flag(self) -> Option<bool> {
        self.taken(self.value.as_bool().or_else(|| self.value.as_str()?.to_lowercase().parse().ok()))
    }

    pub fn is_on(self) -> bool {
        self.flag() == Some(true)
    }

    pub fn is_off(self) -> bool {
        self.flag() == Some(false)
    }

    /// A whole number that is exact as a float, and so fits TOML.
    pub fn number(self) -> Option<u64> {
        let number = self.value.as_f64().or_else(|| self.value.as_str()?.trim().parse().ok());
        self.taken(number.filter(|it| (0.0..9e15).contains(it) && it.fract() == 0.0).map(|it| it as u64))
    }

    /// A time in milliseconds, or in RFC 3339.
    pub fn time(self) -> Option<Timestamp> {
        let counted = self.number().and_then(|ms| Timestamp::from_millisecond(ms.try_into().ok()?).ok());
        counted.or_else(|| self.text()?.parse().ok())
    }

    /// Its items. Anything but a list is a list of one.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = self.value.as_array().map_or(std::slice::from_ref(self.value), Vec::as_slice);
        items.iter().map(move |value| Self { value, ..self }).filter(|item| item.exists())
    }

    pub fn texts(self) -> Vec<String> {
        self.items().filter_map(Self::text).collect()
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.value.as_object().into_iter().flatten().map(move |(key, value)| (&**key, Self { value, ..self }))
    }

    fn taken<T>(self, read: Option<T>) -> Option<T> {
        read.inspect(|_| self.dismiss())
    }
}
