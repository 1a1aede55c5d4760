//! Declarators, and the rules for the shapes of shared arrays.

use super::expression::{Expr, Form};
use super::output::Span;
use super::scope::{Meaning, Name};
use super::specifiers::{Specifiers, Storage, is_qualifier};
use super::types::{Array, Kind, Layout, Qualifiers, Size, Type};
use super::{MAX_NESTING, Parsed, Translator};

#[derive(Clone, Copy)]
pub struct Parameter<'a> {
    pub name: Option<&'a str>,
    pub ty: Type,
}

/// One step from a type to the type derived from it.
enum Step<'a> {
    Pointer(Qualifiers),
    Array { length: Option<Box<Expr>>, uses_threads: bool, closing: usize },
    Function { parameters: Vec<Parameter<'a>>, is_prototype: bool },
}

pub struct Declared<'a> {
    pub name: Option<&'a str>,
    /// The name's token, or where it would be.
    pub at: usize,
    pub ty: Type,
    /// Set when the declarator itself makes the name a function.
    pub parameters: Option<Vec<Parameter<'a>>>,
    /// The `]` of an outermost dimension that was left empty.
    pub open_dimension: Option<usize>,
}

impl<'a> Translator<'a> {
    pub(super) fn type_name(&mut self) -> Parsed<Type> {
        let specifiers = self.specifiers()?;
        let declared = self.declarator(&specifiers)?;
        if let Some(name) = declared.name {
            return self.fail_at(declared.at, format!("expected ')' before '{name}'"));
        }
        let is_scalar_copy = specifiers.is_borrowed && self.types.rank(declared.ty) == 0;
        Ok(if is_scalar_copy { declared.ty.unqualified() } else { declared.ty })
    }

    /// Parses a declarator, with or without a name, and applies it to the specifiers' type.
    pub(super) fn declarator(&mut self, specifiers: &Specifiers) -> Parsed<Declared<'a>> {
        let mut declared =
            Declared { name: None, at: self.at, ty: specifiers.ty, parameters: None, open_dimension: None };
        let mut steps = Vec::new();
        self.steps(&mut declared, &mut steps)?;
        let is_typedef = specifiers.storage == Storage::Typedef;
        for step in steps.into_iter().rev() {
            (declared.parameters, declared.open_dimension) = (None, None);
            let inner = declared.ty;
            declared.ty = match step {
                Step::Pointer(qualifiers) => Type { qualifiers, ..self.pointer_to(inner, declared.at)? },
                Step::Array { length, uses_threads, closing } => {
                    declared.open_dimension = length.is_none().then_some(closing);
                    // At file scope such a typedef can only be meant for shared arrays.
                    let is_distributed = inner.is_shared() || is_typedef && self.scopes.depth() == 0;
                    self.array_of(inner, length.as_deref().copied(), uses_threads && is_distributed, closing)?
                }
                Step::Function { parameters, is_prototype } => {
                    let types = parameters.iter().filter(|_| is_prototype).map(|parameter| parameter.ty);
                    self.types.signatures.push(types.collect());
                    declared.parameters = Some(parameters);
                    let signature = self.types.signatures.len() - 1;
                    self.types.add(Kind::Function { result: inner.unqualified(), signature })
                }
            };
        }
        if declared.ty.qualifiers.shared == Some(Layout::Even) && is_typedef {
            self.warn(
                declared.at,
                "UPC 1.3 has no layout [*] in a typedef: each use gets its own block size",
            );
        } else if declared.open_dimension.is_none() {
            self.spread_evenly(&mut declared.ty, declared.at)?;
        }
        self.check_dimensions(declared.ty, declared.at)?;
        Ok(declared)
    }

    /// Collects the steps in the order in which they are read, from the name outwards.
    fn steps(&mut self, declared: &mut Declared<'a>, steps: &mut Vec<Step<'a>>) -> Parsed<()> {
        self.skip_attributes()?;
        let mut pointers = Vec::new();
        while self.accept("*") {
            let (start, mut qualifiers) = (self.at, Qualifiers::default());
            self.qualifier_list(&mut qualifiers)?;
            self.check_qualifiers(qualifiers, start)?;
            pointers.push(Step::Pointer(qualifiers));
        }
        declared.at = self.at;
        if self.at_name() {
            declared.name = Some(self.name()?);
        } else if self.peek() == "(" && self.opens_inner_declarator()? {
            self.advance();
            self.nested(|this| this.steps(declared, steps))?;
            self.expect(")")?;
        }
        loop {
            match (self.peek(), self.peek_at(1)) {
                ("[", "[") => self.skip_attributes()?,
                ("[", _) => steps.push(self.dimension()?),
                ("(", _) => steps.push(self.nested(|this| this.scoped(Self::parameters))?),
                _ => break,
            }
        }
        steps.extend(pointers.into_iter().rev());
        Ok(())
    }

    fn qualifier_list(&mut self, qualifiers: &mut Qualifiers) -> Parsed<()> {
        self.skip_attributes()?;
        while is_qualifier(self.peek()) {
            self.qualifier(qualifiers)?;
            self.skip_attributes()?;
        }
        Ok(())
    }

    /// Tells `(*name)` from a parameter list.
    fn opens_inner_declarator(&mut self) -> Parsed<bool> {
        let start = self.at;
        self.advance();
        self.skip_attributes()?;
        let is_list = matches!(self.peek(), ")" | "...") || self.starts_type(0);
        self.at = start;
        Ok(!is_list)
    }

    fn dimension(&mut self) -> Parsed<Step<'a>> {
        self.advance();
        self.accept("static");
        self.qualifier_list(&mut Qualifiers::default())?;
        self.accept("static");
        if self.peek() == "*" && self.peek_at(1) == "]" {
            self.advance();
        }
        let threads_uses = self.threads_uses;
        let length = match self.peek() {
            "]" => None,
            _ => Some(self.evaluating(true, |this| this.value_of(Self::assignment))?),
        };
        let closing = self.at;
        self.expect("]")?;
        Ok(Step::Array {
            length: length.map(Box::new),
            uses_threads: self.threads_uses > threads_uses,
            closing,
        })
    }

    fn parameters(&mut self) -> Parsed<Step<'a>> {
        self.advance();
        let is_prototype = self.starts_type(0) || self.at_attribute();
        let mut parameters = Vec::new();
        while self.peek() != ")" && !self.accept("...") {
            if !self.starts_type(0) && self.token(1).class == super::lexer::Class::Word {
                return self.fail(format!("unknown type name '{}'", self.peek()));
            }
            let specifiers = self.specifiers()?;
            let declared = self.declarator(&specifiers)?;
            self.skip_attributes()?;
            parameters.push(Parameter { name: declared.name, ty: self.parameter(&specifiers, &declared)? });
            if !self.accept(",") {
                break;
            }
        }
        self.expect(")")?;
        Ok(Step::Function { parameters, is_prototype })
    }

    /// Declares a parameter, and returns its adjusted type.
    pub(super) fn parameter(&mut self, specifiers: &Specifiers, declared: &Declared<'a>) -> Parsed<Type> {
        if declared.ty.is_shared() && self.types.rank(declared.ty) == 0 {
            return self
                .fail_at(declared.at, "a parameter cannot be shared, though it can point to shared data");
        }
        let ty = self.types.decay(declared.ty);
        self.allow_address(specifiers, ty);
        if let Some(name) = declared.name {
            self.scopes.declare(Name::Ordinary(name), ty, Meaning::Object);
        }
        Ok(ty)
    }

    /// Stepping a pointer-to-shared takes its address, which `register` would forbid.
    pub(super) fn allow_address(&self, specifiers: &Specifiers, ty: Type) {
        if let Storage::Register(keyword) = specifiers.storage
            && (self.types.shared_pointee(ty).is_some() || matches!(self.types.kind(ty), Kind::Record(_)))
            && !self.tokens[keyword].in_system_header
        {
            self.out.erase(Span::token(keyword));
        }
    }

    fn pointer_to(&mut self, target: Type, at: usize) -> Parsed<Type> {
        match target.qualifiers.shared {
            Some(Layout::Even) => return self.fail_at(at, "a pointer cannot have the layout [*]"),
            Some(Layout::Blocks(_)) if target.is_void() => {
                return self.fail_at(at, "a pointer to shared void cannot have a layout qualifier");
            }
            _ => self.check_dimensions(target, at)?,
        }
        Ok(self.types.add(Kind::Pointer(target)))
    }

    fn check_dimensions(&self, ty: Type, at: usize) -> Parsed<()> {
        if self.types.scales(ty) && ty.is_indefinite() {
            return self.fail_at(at, "an array of indefinite block size can use THREADS only with -T");
        }
        Ok(())
    }

    fn array_of(&mut self, element: Type, length: Option<Expr>, scales: bool, at: usize) -> Parsed<Type> {
        let rank = self.types.rank(element) + 1;
        if rank > MAX_NESTING {
            return self.fail_at(at, format!("an array has more dimensions than the limit of {MAX_NESTING}"));
        }
        let inner_scales = self.types.scales(element);
        let length = match length {
            Some(length) if scales => Some(self.per_thread(&length, inner_scales)?),
            length => length.map(|length| self.as_size(&length)),
        };
        let array = Array { element: element.kind, length, rank, scales: scales || inner_scales };
        Ok(Type { qualifiers: element.qualifiers, ..self.types.add(Kind::Array(array)) })
    }

    /// Takes `THREADS` out of a dimension. The C type then describes one thread's share.
    fn per_thread(&mut self, length: &Expr, inner_scales: bool) -> Parsed<Size> {
        let at = length.span.start;
        let Form::Threads { factor, multiplications } = length.form else {
            return self
                .fail_at(at, "without -T, a shared array's dimension can only be THREADS times a constant");
        };
        if inner_scales {
            return self.fail_at(at, "without -T, only one dimension of a shared array can use THREADS");
        }
        if matches!(factor, Size::Known(..=0)) {
            return self.fail_at(at, "THREADS must be multiplied by a positive constant");
        }
        if multiplications > 1 {
            self.warn(at, "UPC 1.3 lets THREADS be multiplied only once here: write THREADS * (a * b)");
        }
        self.out.replace(length.span, self.size_code(factor));
        Ok(factor)
    }

    /// Turns the layout `[*]` into the block size that gives each thread one block.
    pub(super) fn spread_evenly(&self, ty: &mut Type, at: usize) -> Parsed<()> {
        if ty.qualifiers.shared != Some(Layout::Even) {
            return Ok(());
        }
        let (mut count, mut level) = (Size::Known(1), *ty);
        while let Some(array) = self.types.array(level) {
            let Some(length) = array.length else {
                return self.fail_at(at, "the layout [*] needs an array whose size is known");
            };
            count = self.product(count, length);
            level.kind = array.element;
        }
        let threads = i64::from(self.static_threads.unwrap_or(1));
        let size = match count {
            Size::Known(count) => Size::Known(count.saturating_add(threads - 1) / threads),
            Size::Symbolic(count) => {
                Size::Symbolic(self.out.fill(&format!("((@0) + {threads} - 1) / {threads}"), &[count]))
            }
        };
        ty.qualifiers.shared = Some(self.checked_layout(size, at)?);
        Ok(())
    }
}
