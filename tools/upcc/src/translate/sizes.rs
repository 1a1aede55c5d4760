//! `sizeof` and UPC's three relatives of it.

use super::expression::{Expr, Form};
use super::output::Code;
use super::types::{Size, Type};
use super::{Parsed, Translator};

impl Translator<'_> {
    pub(super) fn as_size(&self, constant: &Expr) -> Size {
        constant.value.map_or_else(|| Size::Symbolic(self.out.code(constant.span)), Size::Known)
    }

    pub(super) fn product(&self, first: Size, second: Size) -> Size {
        match (first, second) {
            (Size::Known(first), Size::Known(second)) => Size::Known(first.saturating_mul(second)),
            _ => Size::Symbolic(self.out.fill("@0 * @1", &[self.size_code(first), self.size_code(second)])),
        }
    }

    fn size_operand(&mut self) -> Parsed<Expr> {
        if self.peek() != "(" || !self.starts_type(1) {
            return self.cast();
        }
        let start = self.at;
        let ty = self.bracketed_type()?;
        if self.peek() == "{" {
            self.compound_literal(start, ty)
        } else {
            Ok(Expr::new(self.since(start), ty))
        }
    }

    pub(super) fn size_operator(&mut self) -> Parsed<Expr> {
        let (start, operator) = (self.at, self.peek());
        self.advance();
        let operand = self.unevaluated(Self::size_operand)?;
        let (span, ty) = (self.since(start), operand.ty);
        if operator == "sizeof" && self.types.scales(ty) {
            let factor = Size::Symbolic(self.out.code(span));
            self.out.wrap(span, "(@0 * (unsigned long)gasneti_upc_job.threads)");
            self.start_up_values += 1;
            self.threads_uses += 1;
            return Ok(Expr {
                form: Form::Threads { factor, multiplications: 0 },
                ..Expr::new(span, Type::INTEGER)
            });
        }
        if operator == "sizeof" && ty.is_void() && !self.tokens[start].is_foreign() {
            return self.fail_at(start, "sizeof cannot be applied to void");
        }
        if !operator.starts_with("upc_") {
            return Ok(Expr::constant(span, None));
        }
        if !ty.is_shared() {
            return self.fail_at(start, format!("{operator} applies only to a shared type or object"));
        }
        if self.types.is_incomplete(ty)
            && operator == "upc_blocksizeof"
            && let Size::Known(size) = ty.block_size()
            && !ty.is_void()
        {
            self.out.replace(span, self.out.text(format!("{size}UL")));
            return Ok(Expr::constant(span, Some(size)));
        }
        if self.types.is_incomplete(ty) && (self.types.rank(ty) == 0 || operator == "upc_localsizeof") {
            return self.fail_at(start, format!("{operator} cannot be applied to an incomplete type"));
        }
        let operand = self.out.code(operand.span);
        let is_bracketed = self.tokens[start + 1].text == "(" && self.names_type_at(start + 2);
        let operand = if is_bracketed { operand } else { self.out.fill("(@0)", &[operand]) };
        let rank = self.types.rank(ty);
        let element =
            self.out.fill(&format!("sizeof((*(__typeof__ @0 *)0){})", "[0]".repeat(rank)), &[operand]);
        let (code, value) = match (operator, ty.block_size()) {
            ("upc_elemsizeof", _) => (element, None),
            ("upc_localsizeof", _) => (self.local_size(ty, operand, element), None),
            (_, size) => {
                // The operand stays, so that a variable named only here counts as used.
                let code = self.out.fill("(0 * @0 + (unsigned long)@1)", &[element, self.size_code(size)]);
                (code, if let Size::Known(size) = size { Some(size) } else { None })
            }
        };
        self.out.replace(span, code);
        Ok(Expr::constant(span, value))
    }

    /// Whether the operand that starts after a bracket at `at` is a type and nothing more.
    fn names_type_at(&mut self, at: usize) -> bool {
        let here = std::mem::replace(&mut self.at, at);
        let is_type = self.starts_type(0);
        self.at = here;
        is_type
    }

    /// The most that any thread holds of a `ty`. This has to be a constant, so without `-T` it is in whole
    /// blocks, which is enough for any number of threads.
    fn local_size(&self, ty: Type, operand: Code, element: Code) -> Code {
        if self.types.rank(ty) == 0 || ty.is_indefinite() {
            return self.out.fill("sizeof @0", &[operand]);
        }
        let block = self.out.fill("(@0 * @1)", &[self.size_code(ty.block_size()), element]);
        let round =
            self.out.fill("(@0 * @1 + (@0 == 0))", &[block, self.out.text(self.static_threads.unwrap_or(1))]);
        let last_block = match self.static_threads {
            Some(_) => "(sizeof @0 % @2 + 1 <= @1 ? sizeof @0 % @2 : @1)",
            None => "(sizeof @0 % @2 != 0) * @1",
        };
        let template = format!("(@1 == 0 ? sizeof @0 : sizeof @0 / @2 * @1 + {last_block})");
        self.out.fill(&template, &[operand, block, round])
    }
}
