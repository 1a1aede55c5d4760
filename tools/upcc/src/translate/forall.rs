//! `upc_forall`.
//!
//! Any loop can test the affinity of each iteration. A loop that counts up by one, with an affinity that
//! follows the counter, goes straight from one of its own iterations to the next. It then also knows
//! where the counter's element is in this thread's memory, so `a[i]` needs no division.

use std::collections::HashMap;

use super::access::Shortcut;
use super::expression::{Expr, Form};
use super::output::{Code, Names};
use super::scope::SymbolId;
use super::types::{Size, Type};
use super::{Parsed, Translator};

/// The affinity `&origin[counter + offset]`, or that of something inside that element.
#[derive(Clone, Copy)]
pub struct Walk {
    origin: Code,
    target: Type,
    offset: Code,
    /// Whether further subscripts stay inside the element.
    is_inside: bool,
}

impl Walk {
    pub fn inside(self) -> Self {
        Self { is_inside: true, ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Pattern {
    /// `counter < limit`, where the limit has had one added for `<=`.
    Bound {
        counter: SymbolId,
        limit: Code,
    },
    Increment(SymbolId),
    /// `(counter + offset) / block`.
    Linear {
        offset: Code,
        block: Option<Code>,
    },
    /// Such a value `% THREADS`.
    Wrapped {
        offset: Code,
        block: Option<Code>,
    },
    Element(Walk),
}

/// An array or a pointer that the body indexes with the counter.
struct Indexed {
    symbol: SymbolId,
    target: Type,
    /// The variable that holds the local address of this thread's part, or null.
    local: Code,
}

struct OpenLoop {
    counter: SymbolId,
    names: Names,
    scope_depth: usize,
    indexed: Vec<Indexed>,
    positions: HashMap<SymbolId, usize>,
}

#[derive(Default)]
pub struct Loops {
    in_clauses: bool,
    /// Set while the affinity is being parsed.
    counter: Option<SymbolId>,
    open: Vec<OpenLoop>,
}

const ENTER: &str = "gasneti_upc_loop_t $loop __attribute__((__cleanup__(gasneti_upc_loop_leave))) = \
    gasneti_upc_loop_enter();";

/// In the general copy of a loop, each shortcut has to test whether it is open.
const GENERAL: &str = "enum { $is_all_local = 0 };";

impl Translator<'_> {
    fn linear(&self, operand: &Expr) -> Option<(Code, Option<Code>)> {
        match operand.form {
            Form::Variable(id) if Some(id) == self.loops.counter => Some((self.out.text(0), None)),
            Form::Loop(Pattern::Linear { offset, block }) => Some((offset, block)),
            _ => None,
        }
    }

    /// Recognises the parts of the clauses as they are parsed. A subscript is the operator `[`.
    pub(super) fn loop_pattern(&self, operator: &str, left: &Expr, right: &Expr) -> Option<Pattern> {
        if !self.loops.in_clauses || !right.ty.is_integer() {
            return None;
        }
        if let Some(target) = self.types.shared_pointee(left.ty) {
            return match (operator, left.form, self.linear(right)) {
                ("[", Form::Loop(Pattern::Element(walk)), _) if walk.is_inside => {
                    Some(Pattern::Element(walk))
                }
                ("[" | "+", _, Some((offset, None))) if !target.is_indefinite() => {
                    let is_inside = operator == "[" && self.types.rank(target) > 0;
                    Some(Pattern::Element(Walk {
                        origin: self.out.code(left.span),
                        target,
                        offset,
                        is_inside,
                    }))
                }
                _ => None,
            };
        }
        if !left.ty.is_integer() {
            return None;
        }
        let shifted = |offset, by: &Expr| {
            let offset =
                self.out.fill(&format!("@0 {operator} (long)(@1)"), &[offset, self.out.code(by.span)]);
            Some(Pattern::Linear { offset, block: None })
        };
        let is_threads = matches!(right.form, Form::Threads { factor: Size::Known(1), .. })
            || right.value.is_some() && right.value == self.static_threads.map(i64::from);
        match (operator, left.form, self.linear(left), self.linear(right)) {
            ("<" | "<=", Form::Variable(counter), ..) => {
                let template = if operator == "<" { "(long)(@0)" } else { "((long)(@0) + 1)" };
                Some(Pattern::Bound { counter, limit: self.out.fill(template, &[self.out.code(right.span)]) })
            }
            ("+" | "-", _, Some((offset, None)), _) => shifted(offset, right),
            ("+", _, _, Some((offset, None))) => shifted(offset, left),
            ("/", _, Some((offset, None)), _) => {
                Some(Pattern::Linear { offset, block: Some(self.out.code(right.span)) })
            }
            ("%", _, Some((offset, block)), _) if is_threads => Some(Pattern::Wrapped { offset, block }),
            _ => None,
        }
    }

    /// The quick way to `base[index]`, if `index` counts an enclosing loop.
    pub(super) fn shortcut(&mut self, base: &Expr, index: &Expr, target: Type) -> Option<Shortcut> {
        let (Form::Variable(symbol), Form::Variable(counter)) = (base.form, index.form) else { return None };
        let open = self.loops.open.iter_mut().rfind(|open| open.counter == counter)?;
        let variable = self.scopes[symbol];
        let is_steady = variable.depth <= open.scope_depth && !variable.ty.qualifiers.volatile;
        if !is_steady || !self.evaluated || target.is_indefinite() || self.types.rank(target) > 0 {
            return None;
        }
        let position = *open.positions.entry(symbol).or_insert_with(|| {
            open.indexed.push(Indexed { symbol, target, local: self.out.fill("$local", &[]) });
            open.indexed.len() - 1
        });
        let local = open.indexed[position].local;
        let is_found =
            self.out.fill_named(open.names, "($is_all_local || __builtin_expect(@0.part != 0, 1))", &[local]);
        // A function that the body calls may change a pointer. Where none can, the C compiler drops the test.
        let is_open = match self.types.rank(variable.ty) {
            0 => self.out.fill(&format!("(@0 && @1.whole == {})", variable.name), &[is_found, local]),
            _ => is_found,
        };
        Some(Shortcut {
            is_open,
            address: self.out.fill_named(open.names, "(@0.part + $loop.local)", &[local]),
        })
    }

    pub(super) fn forall_statement(&mut self) -> Parsed<()> {
        let start = self.at;
        self.uses_runtime = true;
        let first = self.loop_opening()?;
        let outer = (std::mem::replace(&mut self.loops.in_clauses, true), self.loops.counter.take());
        let (effects, first_use) = (self.effects, self.uses.len());
        let condition = self.clause(";")?;
        let step = self.effect_clause(";")?;
        let counted = match (condition.map(|clause| clause.form), step.map(|clause| clause.form)) {
            (
                Some(Form::Loop(Pattern::Bound { counter, limit })),
                Some(Form::Loop(Pattern::Increment(stepped))),
            ) if counter == stepped => Some((counter, limit)),
            _ => None,
        };
        self.loops.counter = counted.map(|(counter, _)| counter);
        let affinity =
            if self.accept("continue") { self.expect(")").map(|()| None)? } else { self.clause(")")? };
        let seek = affinity.and_then(|affinity| self.seek(&affinity));
        (self.loops.in_clauses, self.loops.counter) = outer;

        // The step is the one side effect, and each clause names the counter once.
        let used = self.uses[first_use..].to_vec();
        let counted = counted.filter(|(counter, _)| {
            self.effects == effects + 1
                && used.iter().filter(|id| *id == counter).count() == 3
                && seek.is_some()
        });
        let (header, names) = (self.since(start), self.out.names());
        let code =
            |clause: Option<Expr>| clause.map_or(self.out.text(""), |clause| self.out.code(clause.span));
        let (first, condition, step) = (self.out.code(first), code(condition), code(step));
        let Some(affinity) = affinity else {
            self.out.replace(header, self.out.fill("for (@0 @1; @2)", &[first, condition, step]));
            return self.statement().map(drop);
        };
        let is_mine = self.affinity_test(&affinity)?;

        if let Some((counter, _)) = counted {
            let (indexed, positions) = (Vec::new(), HashMap::new());
            self.loops.open.push(OpenLoop {
                counter,
                names,
                scope_depth: self.scopes.depth(),
                indexed,
                positions,
            });
        }
        let unrepeatable = self.unrepeatable;
        self.statement()?;
        let is_repeatable = self.unrepeatable == unrepeatable
            && !(header.end..self.at).any(|at| self.directives.contains_key(&at));
        // Copies within copies would grow exponentially.
        self.unrepeatable += 1;
        let body = self.out.code(self.since(header.end));
        let indexed = counted.and_then(|_| self.loops.open.pop()).map_or(Vec::new(), |open| open.indexed);
        let is_steady = used.iter().all(|id| self.scopes[*id].last_change <= header.end);
        let plan = counted.zip(seek).filter(|_| is_steady);
        let locals =
            indexed.iter().map(|indexed| self.local_part(indexed, names, plan.is_some(), header.end));
        let locals = self.out.join(locals.collect());
        let code = match plan {
            None => {
                let template = format!(
                    "{{ @0 {{ {ENTER} {GENERAL} @5 for (; @1; @2) {{ if (@3 || !$loop.is_controlling) {{ @4 }} }} }} }}"
                );
                self.out.fill_named(names, &template, &[first, condition, step, is_mine, body, locals])
            }
            Some(((counter, limit), (seek, arguments))) => {
                let counter = self.scopes[counter].name;
                let quick = match is_repeatable && !indexed.is_empty() {
                    true => self.all_local_loop(&indexed, names, counter, limit, body),
                    false => self.out.text(""),
                };
                let template = format!(
                    "{{ @0 if (@1) {{ {ENTER} int $sought __attribute__((__unused__)) = @2; @5 @7 {{ {GENERAL} \
                     for (; $loop.index < @6 ? ({counter} = (__typeof__({counter}))$loop.index, 1) \
                     : ({counter} = (__typeof__({counter}))@6, 0); gasneti_upc_loop_step(&$loop)) \
                     {{ if (!$loop.tests_each || @3) {{ @4 }} }} }} }} }}"
                );
                let seek = self.out.fill_named(names, &seek.replace("COUNTER", counter), &arguments);
                self.out.fill_named(
                    names,
                    &template,
                    &[first, condition, seek, is_mine, body, locals, limit, quick],
                )
            }
        };
        self.out.replace(self.since(start), code);
        Ok(())
    }
    /// A second copy of the loop, for when every indexed array lies as the affinity does. It has no tests
    /// and no calls of ours, so the C compiler can vectorise it. It ends in `else`, for the general copy.
    fn all_local_loop(
        &self,
        indexed: &[Indexed],
        names: Names,
        counter: &str,
        limit: Code,
        body: Code,
    ) -> Code {
        let are_found = indexed.iter().map(|indexed| self.out.fill("&& @0.part", &[indexed.local]));
        let template = format!(
            "if (1 @0) {{ enum {{ $is_all_local = 1 }}; \
             while (gasneti_upc_loop_next_run(&$loop, @1) || ({counter} = (__typeof__({counter}))@1, 0)) {{ \
             for (; $loop.local < $loop.run_end; $loop.local++, $loop.index += $loop.stride) \
             {{ {counter} = (__typeof__({counter}))$loop.index; {{ @2 }} }} \
             if ($loop.local < $loop.run_end) break; }} }} else"
        );
        self.out.fill_named(names, &template, &[self.out.join(are_found.collect()), limit, body])
    }

    fn affinity_test(&self, affinity: &Expr) -> Parsed<Code> {
        let template = if self.types.shared_pointee(affinity.ty).is_some() {
            "gasneti_upc_owns_pointer(@0)"
        } else if affinity.ty.is_integer() || affinity.ty.is_unknown() {
            "gasneti_upc_owns_index((long)@0)"
        } else {
            return self.fail_at(
                affinity.span.start,
                "an affinity must be an integer, a pointer-to-shared or 'continue'",
            );
        };
        Ok(self.out.fill(template, &[self.out.fill("(@0)", &[self.out.code(affinity.span)])]))
    }

    /// The template, and its arguments, of the call that finds this thread's first iteration.
    fn seek(&self, affinity: &Expr) -> Option<(String, Vec<Code>)> {
        let (offset, block) = match affinity.form {
            Form::Loop(Pattern::Element(walk)) => {
                let row = self.stride(walk.target, "$origin").1;
                let template = format!(
                    "__extension__({{ __auto_type $origin = (@0); \
                     gasneti_upc_loop_seek_pointer(&$loop, (long)COUNTER, @1, $origin, @2, {row}); }})"
                );
                return Some((
                    template,
                    vec![walk.origin, walk.offset, self.size_code(walk.target.block_size())],
                ));
            }
            Form::Loop(Pattern::Wrapped { offset, block }) => (offset, block),
            _ => self.linear(affinity)?,
        };
        Some(match block {
            None => ("gasneti_upc_loop_seek(&$loop, (long)COUNTER, @0, 1, 1)".to_owned(), vec![offset]),
            // C's division rounds towards zero, so blocks are regular only from zero up.
            Some(block) => (
                "gasneti_upc_loop_seek(&$loop, (long)COUNTER, @0, (long)(@1), (long)COUNTER + @0 >= 0)"
                    .to_owned(),
                vec![offset, block],
            ),
        })
    }

    /// Declares the variable behind the shortcuts to one array.
    fn local_part(&self, indexed: &Indexed, names: Names, is_planned: bool, body_start: usize) -> Code {
        let variable = self.scopes[indexed.symbol];
        let whole = match self.types.rank(variable.ty) {
            0 => variable.name.to_owned(),
            _ => format!("(*{})", variable.name),
        };
        let value = match is_planned && variable.last_change <= body_start {
            true => format!(
                "{whole}, (__typeof__(&*{whole}))gasneti_upc_loop_part(&$loop, {whole}, sizeof *{whole}, @1)"
            ),
            false => "0, 0".to_owned(),
        };
        let template =
            format!("__extension__ struct {{ __typeof__(&*{whole}) whole, part; }} @0 = {{ {value} }};");
        self.out.fill_named(names, &template, &[indexed.local, self.size_code(indexed.target.block_size())])
    }
}
