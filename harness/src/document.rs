//! Reads contract and target files: built-in names, `extends` and `${VARIABLES}`.

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Built-in files, by name.
pub type Shelf = &'static [(&'static str, &'static str)];

macro_rules! shelf {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../fixtures/", $folder, "/", $name, ".toml")))),*]
    };
}

pub const CONTRACTS: Shelf =
    shelf!("contracts": "casexchange", "redial", "shortcut", "standard-webhooks");
pub const TARGETS: Shelf = shelf!(
    "targets": "parts/redial", "redial-casexchange", "redial-shortcut", "redial-standard", "svix"
);

const LONGEST_CHAIN: usize = 8;

pub struct Document {
    /// The built-in name, or the file's name without its extension.
    pub name: String,
    /// What relative paths in the file start from.
    pub folder: PathBuf,
    label: String,
    table: Table,
}

impl Document {
    /// `source` is a name on the shelf, or else a path that starts from `folder`.
    pub fn open(source: &str, folder: &Path, shelf: Shelf) -> Result<Self> {
        Self::open_chain(source, folder, shelf, 0)
    }

    fn open_chain(source: &str, folder: &Path, shelf: Shelf, depth: usize) -> Result<Self> {
        if depth > LONGEST_CHAIN {
            bail!("{source} extends itself");
        }
        let path = folder.join(source);
        let built_in = shelf.iter().find(|(name, _)| *name == source);
        let (label, text) = match built_in {
            Some((name, text)) => (name.to_string(), text.to_string()),
            None => (path.display().to_string(), read(&path, shelf)?),
        };
        let mut table: Table = text.parse().with_context(|| label.clone())?;
        let folder = path.parent().unwrap_or(folder).to_owned();
        if let Some(base) = table.remove("extends") {
            let context = || format!("{label}: extends");
            let base = base.as_str().context("expected a name or a path");
            let base = base.and_then(|base| Self::open_chain(base, &folder, shelf, depth + 1));
            table = overlay(base.with_context(context)?.table, table);
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Ok(Self {
            name: name.into_owned(),
            folder,
            label,
            table,
        })
    }

    pub fn expand(&mut self, environment: Environment) -> Result<()> {
        let mut entries = self.table.iter_mut();
        let expanded = entries.try_for_each(|(key, value)| expand(key, value, environment));
        expanded.with_context(|| self.label.clone())
    }

    /// Every error, those of `validate` too, names the file and the key.
    pub fn parse<T: DeserializeOwned>(&self, validate: fn(&T) -> Result<()>) -> Result<T> {
        let parsed = serde_path_to_error::deserialize(self.table.clone()).map_err(|error| {
            let cause = error.inner().message();
            match error.path().to_string().as_str() {
                "." => anyhow!("{cause}"),
                key => anyhow!("{key}: {cause}"),
            }
        });
        let valid = parsed.and_then(|parsed| validate(&parsed).map(|()| parsed));
        valid.with_context(|| self.label.clone())
    }
}

fn read(path: &Path, shelf: Shelf) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| {
        let names = shelf.iter().map(|(name, _)| *name);
        let names: Vec<_> = names.filter(|name| !name.contains('/')).collect();
        anyhow!(
            "{}: {error}. The built-in names are {}",
            path.display(),
            names.join(", ")
        )
    })?;
    String::from_utf8(bytes).map_err(|_| anyhow!("{}: save the file as UTF-8", path.display()))
}

/// Sections are merged, and each key in one is replaced whole.
fn overlay(mut base: Table, top: Table) -> Table {
    for (key, value) in top {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(section)), Value::Table(more)) => section.extend(more),
            (_, value) => drop(base.insert(key, value)),
        }
    }
    base
}

fn expand(key: &str, value: &mut Value, environment: Environment) -> Result<()> {
    match value {
        Value::String(text) => {
            let look_up = |name: &str| environment(name).map(Some).ok_or(());
            let expanded = shellexpand::env_with_context(text, look_up).map_err(|error| {
                anyhow!(
                    "{key}: the environment variable {} is not set",
                    error.var_name
                )
            })?;
            *text = expanded.into_owned();
            Ok(())
        }
        Value::Array(items) => items
            .iter_mut()
            .try_for_each(|item| expand(key, item, environment)),
        Value::Table(table) => table
            .iter_mut()
            .try_for_each(|(name, item)| expand(&format!("{key}.{name}"), item, environment)),
        _ => Ok(()),
    }
}

/// Reads a table whose keys are an enum. Read as text first, they appear in the path of an error.
pub fn keyed<'de, D, K, V>(deserializer: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord,
    V: Deserialize<'de>,
{
    let entries = BTreeMap::<String, V>::deserialize(deserializer)?.into_iter();
    entries
        .map(|(key, value)| {
            Ok((
                K::deserialize(IntoDeserializer::<D::Error>::into_deserializer(key))?,
                value,
            ))
        })
        .collect()
}

/// The name that a variant of a plain enum has in files.
pub fn word(variant: impl serde::Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}
