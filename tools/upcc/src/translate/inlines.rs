//! Functions that a file declares only as plain `inline`.
//!
//! In C99 such a definition gives the linker nothing, so a call that is not inlined fails to link.
//! Berkeley UPC's programs expect it to link. Making the function static does that, and clashes with no
//! other file's definition. A later declaration may still ask for an external one, so this waits for
//! the end of the file.

use std::collections::{HashMap, HashSet};

use super::Translator;
use super::output::{Code, Span};
use super::specifiers::{Specifiers, Storage};

#[derive(Default)]
pub struct Inlines<'a> {
    /// Where `static` would go in each plain declaration.
    places: HashMap<&'a str, Vec<Code>>,
    defined: HashSet<&'a str>,
    declared_otherwise: HashSet<&'a str>,
}

impl<'a> Translator<'a> {
    /// Takes note of a function's declaration, which is `span` up to the end of its declarator.
    pub(super) fn note_function(
        &mut self,
        name: &'a str,
        specifiers: &Specifiers,
        span: Span,
        is_alone: bool,
    ) {
        let is_plain = |keyword: &usize| {
            is_alone
                && specifiers.storage == Storage::Unstated
                && self.scopes.depth() == 0
                && !self.tokens[*keyword].in_system_header
                && !self.tokens[span.start..span.end].iter().any(|token| token.text.contains("gnu_inline"))
        };
        let Some(keyword) = specifiers.inline_token.filter(is_plain) else {
            self.inlines.declared_otherwise.insert(name);
            return;
        };
        let (place, keyword) = (self.out.text(""), Span::token(keyword));
        self.out.replace(keyword, self.out.join(vec![place, self.out.code(keyword)]));
        self.inlines.places.entry(name).or_default().push(place);
        if self.peek() != ";" {
            self.inlines.defined.insert(name);
        }
    }

    pub(super) fn make_inlines_static(&self) {
        // Under GNU C89's rules the definition is an external one already.
        if self.scopes.declares("gasneti_upc_has_gnu_inline") {
            return;
        }
        for name in self.inlines.defined.difference(&self.inlines.declared_otherwise) {
            if *name != "main" && !self.undeclared.contains_key(name) {
                for place in &self.inlines.places[name] {
                    self.out.rewrite(*place, "static __attribute__((__unused__)) ");
                }
            }
        }
    }
}
