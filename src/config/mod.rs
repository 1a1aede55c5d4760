//! Settings from the environment. `settings/` is the one table of names, defaults and help.

pub mod parse;
pub mod settings;
pub mod values;

use once_cell::sync::OnceCell;

use crate::error::fatal;
pub use parse::{Bytes, Value};

/// What is known of a setting whatever its type.
pub struct Description {
    pub name: &'static str,
    pub default: &'static str,
    pub help: &'static str,
}

impl Description {
    /// The text in the environment. A blank value counts as none.
    pub fn given(&self) -> Option<String> {
        let text = std::env::var_os(self.name)?.to_string_lossy().trim().to_owned();
        (!text.is_empty()).then_some(text)
    }
}

/// A setting that is read on first use. A value that makes no sense ends the job.
pub struct Setting<T> {
    pub description: Description,
    value: OnceCell<T>,
}

impl<T: Value> Setting<T> {
    const fn new(description: Description) -> Self {
        Self { description, value: OnceCell::new() }
    }

    #[inline]
    pub fn get(&self) -> &T {
        self.value.get_or_init(|| {
            let Description { name, default, .. } = self.description;
            let text = self.description.given().unwrap_or_else(|| default.to_owned());
            T::parse(&text).unwrap_or_else(|expected| fatal!("{name}='{text}' is not {expected}"))
        })
    }
}

/// Declares the settings of one topic: `NAME: Type = ("VARIABLE", "default")`, under its help.
macro_rules! declare_settings {
    ($($(#[doc = $help:literal])+ $item:ident: $type:ty = ($name:literal, $default:literal);)*) => {
        $(
            $(#[doc = $help])+
            pub static $item: $crate::config::Setting<$type> = $crate::config::Setting::new(
                $crate::config::Description { name: $name, default: $default, help: concat!($($help),+) },
            );
        )*
        pub(super) static TOPIC: &[&$crate::config::Description] = &[$(&$item.description),*];
    };
}
pub(crate) use declare_settings;
