//! What `upcc -trace` adds, so that the trace can name the source line of each access and library call.

use super::Translator;
use super::output::{Code, Span};

impl Translator<'_> {
    /// The file and line of a token as C arguments, if the code there is traced.
    pub(super) fn traced_source(&self, at: usize) -> Option<Code> {
        self.function.filter(|function| function.is_traced && self.evaluated)?;
        let token = &self.tokens[at];
        Some(self.out.text(format!("{}, {}", String::from_utf8_lossy(token.file), token.line)))
    }

    /// Makes the trace put what `call` does on the line of the token `at`.
    pub(super) fn traced(&self, at: usize, call: Code) -> Code {
        let source = self.traced_source(at);
        source.map_or(call, |source| self.out.fill("(gasneti_upc_trace_line(@0), @1)", &[source, call]))
    }

    pub(super) fn trace_call(&self, call: Span) {
        let name = self.tokens[call.start].text;
        if self.is_traced && ["upc_", "bupc_", "gasneti_upc_"].iter().any(|prefix| name.starts_with(prefix)) {
            self.out.replace(call, self.traced(call.start, self.out.code(call)));
        }
    }
}
