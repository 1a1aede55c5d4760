//! What compares types: `_Generic`, `__builtin_types_compatible_p` and `bupc_assert_type`.
//!
//! The C compiler sees neither `shared` nor block sizes. Where they matter it is given stand-ins to
//! compare: function types whose parameters are the C type, and one array type for each shared level.

use super::access::Place;
use super::expression::Expr;
use super::output::{Code, Span};
use super::types::{Kind, MOST_LEVELS, Size, Type};
use super::{Parsed, Translator};

/// What UPC adds to one level of a type.
#[derive(Clone, Copy, PartialEq)]
struct Sharing {
    /// Which level it is, with its other properties.
    key: usize,
    block: Size,
}

struct Association {
    /// Nothing for `default`.
    label: Option<Expr>,
    result: Expr,
}

impl Translator<'_> {
    fn sharing(&self, ty: Type) -> Vec<Sharing> {
        let (mut pending, mut found) = (vec![ty], Vec::new());
        for level in 0..MOST_LEVELS {
            let Some(ty) = pending.pop() else { break };
            if ty.is_shared() {
                let ordering = ty.qualifiers.strict.map_or(0, |is_strict| 1 + usize::from(is_strict));
                let key = 1 + (level * 3 + ordering) * 2 + usize::from(self.types.scales(ty));
                found.push(Sharing { key, block: ty.block_size() });
            }
            match self.types.kind(ty) {
                Kind::Pointer(target) => pending.push(target),
                Kind::Array(_) => pending.extend(self.types.element(ty)),
                Kind::Function { result, signature } => {
                    pending
                        .extend(self.types.signatures[signature].iter().take(MOST_LEVELS).chain([&result]));
                }
                Kind::Basic | Kind::Record(_) => {}
            }
        }
        found
    }

    /// The stand-in for `ty`. `c_type` is its name in C, or an expression that has it.
    fn stand_in(&self, c_type: Code, ty: Type) -> Code {
        let levels = self.sharing(ty).into_iter().map(|Sharing { key, block }| {
            self.out.fill(&format!(", char (*)[{key}][1L + @0]"), &[self.size_code(block)])
        });
        self.out.fill("void (*)(__typeof__(@0) * @1)", &[c_type, self.out.join(levels.collect())])
    }

    /// A type name, or else an expression that is not evaluated.
    pub(super) fn type_or_expression(&mut self) -> Parsed<Expr> {
        if !self.starts_type(0) {
            return self.unevaluated(Self::assignment);
        }
        let start = self.at;
        let ty = self.type_name()?;
        Ok(Expr::new(self.since(start), ty))
    }

    /// Makes `__builtin_types_compatible_p`, which ignores the outermost qualifiers, see the others.
    pub(super) fn types_compatible(&self, span: Span, types: [Type; 2]) -> Expr {
        let types = types.map(Type::unqualified);
        if self.sharing(types[0]) != self.sharing(types[1]) {
            let [first, second] = types.map(|ty| self.stand_in(self.out.text("int"), ty));
            let parts = [self.out.code(span), first, second];
            self.out.replace(span, self.out.fill("(@0 && __builtin_types_compatible_p(@1, @2))", &parts));
        }
        Expr::constant(span, None)
    }

    /// Berkeley's `bupc_assert_type(a, b)` is 1 if the types are the same, and otherwise warns and is 0.
    pub(super) fn type_assertion(&mut self) -> Parsed<Expr> {
        let start = self.at;
        self.advance();
        self.expect("(")?;
        let first = self.type_or_expression()?;
        self.expect(",")?;
        let second = self.type_or_expression()?;
        self.expect(")")?;
        let types = [first, second].map(|operand| self.stand_in(self.out.code(operand.span), operand.ty));
        let template = "__builtin_choose_expr(__builtin_types_compatible_p(@0, @1), \
            gasneti_upc_types_agree, gasneti_upc_types_differ)()";
        self.out.replace(self.since(start), self.out.fill(template, &types));
        Ok(Expr::new(self.since(start), Type::INTEGER))
    }

    /// False only if the two types are certainly not compatible.
    fn may_match(&self, mut label: Type, mut control: Type) -> bool {
        let (ours, theirs) = (self.sharing(label), self.sharing(control));
        let may_be_equal = |(one, other): (&Sharing, &Sharing)| match (one.block, other.block) {
            (Size::Known(_), Size::Known(_)) => one == other,
            _ => one.key == other.key,
        };
        if ours.len() != theirs.len() || !ours.iter().zip(&theirs).all(may_be_equal) {
            return false;
        }
        while !label.is_unknown() && !control.is_unknown() {
            let qualifiers = |ty: Type| (ty.qualifiers.is_const, ty.qualifiers.volatile);
            (label, control) = match (self.types.kind(label), self.types.kind(control)) {
                _ if qualifiers(label) != qualifiers(control) => return false,
                (Kind::Pointer(one), Kind::Pointer(other)) => (one, other),
                (Kind::Array(_), Kind::Array(_)) | (Kind::Function { .. }, Kind::Function { .. }) => break,
                _ => return label.may_be(control),
            };
        }
        true
    }

    fn associations(&mut self) -> Parsed<Vec<Association>> {
        let mut associations = Vec::new();
        while self.accept(",") {
            let start = self.at;
            let label = if self.accept("default") { None } else { Some(self.type_name()?) };
            let label = label.map(|ty| Expr::new(self.since(start), ty));
            self.expect(":")?;
            associations.push(Association { label, result: self.assignment()? });
        }
        self.expect(")")?;
        Ok(associations)
    }

    /// The C compiler makes the choice. The translator foresees it, to learn what the result shares.
    pub(super) fn generic_selection(&mut self) -> Parsed<Expr> {
        let start = self.at;
        self.advance();
        self.expect("(")?;
        let control = self.unevaluated(|this| this.value_of(Self::assignment))?;
        let mut associations = self.associations()?;
        let span = self.since(start);
        let matches =
            |at: &usize| associations[*at].label.is_some_and(|label| self.may_match(label.ty, control.ty));
        let fallback = associations.iter().position(|association| association.label.is_none());
        let possible: Vec<_> = (0..associations.len()).filter(matches).chain(fallback).collect();
        let Some(&likely) = possible.first() else {
            return self
                .fail_at(start, "no association of this _Generic has the controlling expression's type");
        };

        // The result stays a shared lvalue if it is the same kind of one whichever is chosen.
        let shape = |this: &Self, result: &Expr| {
            (result.place.map(|place| place.bit_field.is_none()), this.sharing(result.ty))
        };
        let first = shape(self, &associations[likely].result);
        let is_place = first.0 == Some(true)
            && possible.iter().all(|at| shape(self, &associations[*at].result) == first);
        if !is_place {
            for association in &mut associations {
                association.result = self.value(association.result);
            }
        }
        let expected = shape(self, &associations[likely].result);
        let agrees = |result: &Expr| shape(self, result) == expected;
        let ty = associations[likely].result.ty;

        let labels = associations.iter().filter_map(|association| association.label);
        let has_sharing = labels.chain([control]).any(|operand| !self.sharing(operand.ty).is_empty());
        let is_uniform = associations.iter().all(|association| agrees(&association.result));
        if !has_sharing && is_uniform && !is_place {
            return Ok(Expr::new(span, ty));
        }
        let mut selector = self.out.code(control.span);
        if has_sharing {
            let value = self.stand_in(self.out.fill("((void)0, @0)", &[selector]), control.ty);
            selector = self.out.fill("(@0)0", &[value]);
        }
        let select = |selector: Code, result: &dyn Fn(&Expr) -> Code| {
            let parts = associations.iter().map(|association| {
                let label = association.label.map_or(self.out.text("default"), |label| match has_sharing {
                    true => self.stand_in(self.out.code(label.span), label.ty),
                    false => self.out.code(label.span),
                });
                self.out.fill(", @0: @1", &[label, result(&association.result)])
            });
            self.out.fill("_Generic(@0 @1)", &[selector, self.out.join(parts.collect())])
        };
        if !is_uniform {
            let is_foreseen = select(selector, &|result| self.out.text(u8::from(agrees(result))));
            let check = "((void)sizeof(struct { _Static_assert(@0, \"upcc needs to know the block size of this \
                _Generic: cast its controlling expression to its own type\"); int $member; }), @1)";
            selector = self.out.fill(check, &[is_foreseen, selector]);
        }
        let pointer = |result: &Expr| result.place.map_or(self.out.text(0), |place| place.pointer);
        let place = is_place.then(|| Place::at(select(selector, &pointer)));
        self.out.replace(span, select(selector, &|result| self.out.code(result.span)));
        Ok(Expr { place, ..Expr::new(span, ty) })
    }
}
