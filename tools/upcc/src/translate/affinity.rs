//! Recognising the clauses of a `upc_forall` that counts up by one, with an affinity that follows the
//! counter. Each pattern is built from smaller ones as the clauses are parsed.

use super::Translator;
use super::expression::{Expr, Form};
use super::output::Code;
use super::scope::SymbolId;
use super::types::{Size, Type};

/// The counter plus or minus other values.
#[derive(Clone, Copy)]
pub struct Linear {
    /// As the user wrote it, so with C's conversions.
    pub value: Code,
    /// The sum of the other values. It changes if they do.
    pub offset: Code,
}

/// The affinity `&origin[index]`, or that of something inside that element.
#[derive(Clone, Copy)]
pub struct Walk {
    pub origin: Code,
    pub target: Type,
    pub index: Linear,
    /// Whether the subscripts that follow `index` are within their rows.
    pub stays_inside: Code,
    part: Part,
}

/// What another subscript would select from.
#[derive(Clone, Copy)]
enum Part {
    /// Elements that may be any thread's.
    Beyond,
    Row {
        length: Size,
    },
    /// Memory of the element's own thread.
    Member,
}

impl Walk {
    pub fn member(self) -> Self {
        Self { part: Part::Member, ..self }
    }

    pub fn address(self) -> Self {
        if matches!(self.part, Part::Member) { self } else { Self { part: Part::Beyond, ..self } }
    }
}

/// The affinity `index`, with or without `/ block` and `% THREADS`.
#[derive(Clone, Copy)]
pub struct Number {
    pub index: Linear,
    pub block: Option<Code>,
    pub is_wrapped: bool,
}

/// `counter < limit` or `counter <= limit`.
#[derive(Clone, Copy)]
pub struct Bound {
    pub counter: SymbolId,
    pub limit: Code,
    pub is_inclusive: bool,
}

#[derive(Clone, Copy)]
pub enum Pattern {
    Bound(Bound),
    Increment(SymbolId),
    Number(Number),
    Element(Walk),
}

impl Translator<'_> {
    pub(super) fn as_number(&self, operand: &Expr) -> Option<Number> {
        match operand.form {
            Form::Variable(id) if Some(id) == self.loops.counter => {
                let index = Linear { value: self.out.code(operand.span), offset: self.out.text("0UL") };
                Some(Number { index, block: None, is_wrapped: false })
            }
            Form::Loop(Pattern::Number(number)) => Some(number),
            _ => None,
        }
    }

    fn as_linear(&self, operand: &Expr) -> Option<Linear> {
        self.as_number(operand).filter(|number| number.block.is_none() && !number.is_wrapped).map(|n| n.index)
    }

    /// The pattern that a binary operator makes, if any. A subscript is the operator `[`.
    pub(super) fn loop_pattern(&self, operator: &str, left: &Expr, right: &Expr) -> Option<Pattern> {
        if !self.loops.in_clauses || !right.ty.is_integer() {
            return None;
        }
        match self.types.shared_pointee(left.ty) {
            Some(target) => self.walk(operator, left, right, target).map(Pattern::Element),
            None if !left.ty.is_integer() => None,
            None => match (operator, left.form) {
                ("<" | "<=", Form::Variable(counter)) => {
                    let limit = self.out.code(right.span);
                    Some(Pattern::Bound(Bound { counter, limit, is_inclusive: operator == "<=" }))
                }
                _ => self.number(operator, left, right).map(Pattern::Number),
            },
        }
    }

    fn walk(&self, operator: &str, left: &Expr, right: &Expr, target: Type) -> Option<Walk> {
        let part = match self.types.array(target).and_then(|row| row.length) {
            Some(length) if operator == "[" => Part::Row { length },
            _ => Part::Beyond,
        };
        if let ("[", Form::Loop(Pattern::Element(walk))) = (operator, left.form) {
            return match walk.part {
                Part::Beyond => None,
                Part::Member => Some(walk),
                Part::Row { length } => {
                    let parts = [walk.stays_inside, self.out.code(right.span), self.size_code(length)];
                    let stays_inside =
                        self.out.fill("@0 && gasneti_upc_is_below((long)(@1), (long)@2)", &parts);
                    Some(Walk { stays_inside, part, ..walk })
                }
            };
        }
        let index =
            self.as_linear(right).filter(|_| matches!(operator, "[" | "+") && !target.is_indefinite())?;
        Some(Walk { origin: self.out.code(left.span), target, index, stays_inside: self.out.text(1), part })
    }

    fn number(&self, operator: &str, left: &Expr, right: &Expr) -> Option<Number> {
        let shifted = |index: Linear, by: &Expr| {
            let offset = format!("@0 {operator} (unsigned long)(@1)");
            let offset = self.out.fill(&offset, &[index.offset, self.out.code(by.span)]);
            let sides = [left, right].map(|side| self.out.code(side.span));
            let value = self.out.fill(&format!("@0 {operator} @1"), &sides);
            Some(Number { index: Linear { value, offset }, block: None, is_wrapped: false })
        };
        let is_threads = matches!(right.form, Form::Threads { factor: Size::Known(1), .. })
            || right.value.is_some() && right.value == self.static_threads.map(i64::from);
        match (operator, self.as_linear(left), self.as_linear(right)) {
            ("+" | "-", Some(index), _) => shifted(index, right),
            ("+", _, Some(index)) => shifted(index, left),
            ("/", Some(index), _) => {
                Some(Number { index, block: Some(self.out.code(right.span)), is_wrapped: false })
            }
            ("%", ..) if is_threads => {
                self.as_number(left).map(|number| Number { is_wrapped: true, ..number })
            }
            _ => None,
        }
    }
}
