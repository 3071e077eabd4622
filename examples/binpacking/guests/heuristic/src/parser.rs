//! Compiles the text of a heuristic to a program.

use crate::program::{Operator, Program, Slot, Step};
use crate::tokens::{Token, TokenKind, tokenize};
use std::{collections::BTreeMap, fmt, iter::Peekable, vec};

pub const MAX_TEXT_BYTES: usize = 16 * 1024;
const MAX_STEPS: usize = 1000;
const MAX_NESTING: usize = 32;

const INPUTS: [&str; 4] = ["item", "free", "capacity", "gap"];
/// The steps that compute the inputs, in the same order.
const INPUT_STEPS: [Step; 4] = [Step::Item, Step::Free, Step::Capacity, Step::Combine(Operator::Subtract, 1, 0)];
const KEYWORDS: [&str; 4] = ["if", "and", "or", "not"];

type Operators = &'static [(&'static str, Operator)];
const COMPARISONS: Operators = &[
    ("<", Operator::Less),
    ("<=", Operator::AtMost),
    (">", Operator::Greater),
    (">=", Operator::AtLeast),
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
];

/// What is wrong with a heuristic, and where.
#[derive(Debug, PartialEq)]
pub struct ParseError {
    /// Counted from 1. None if the fault lies with the text as a whole.
    line: Option<usize>,
    message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ParseError {}

pub fn parse(text: &str) -> Result<Program, ParseError> {
    let error = |line, message| ParseError { line, message };
    if text.len() > MAX_TEXT_BYTES {
        return Err(error(None, format!("it has more than {MAX_TEXT_BYTES} bytes")));
    }
    let mut parser = Parser {
        tokens: Vec::new().into_iter().peekable(),
        steps: INPUT_STEPS.into(),
        variables: INPUTS.into_iter().zip(0..).collect(),
        nesting: 0,
    };
    for (number, line) in (1..).zip(text.lines()) {
        parser.line(line).map_err(|message| error(Some(number), message))?;
    }
    match parser.variables.get("priority") {
        Some(&priority) => Ok(Program::new(parser.steps, priority)),
        None => Err(error(None, "no line sets `priority`".into())),
    }
}

type Parsed = Result<Slot, String>;

struct Parser<'a> {
    /// What remains of the current line.
    tokens: Peekable<vec::IntoIter<Token<'a>>>,
    steps: Vec<Step>,
    variables: BTreeMap<&'a str, Slot>,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn line(&mut self, line: &'a str) -> Result<(), String> {
        self.tokens = tokenize(line)?.into_iter().peekable();
        if self.tokens.peek().is_none() {
            return Ok(());
        }
        let mut condition = None;
        if self.take("if") {
            condition = Some(self.expression()?);
            self.expect(":")?;
        }
        let name = self.word("a variable")?;
        if INPUTS.contains(&name) {
            return Err(format!("`{name}` is an input and cannot be set"));
        }
        let mut value = self.assigned_value(name)?;
        if let Some(condition) = condition {
            value = self.emit(Step::Select { condition, then: value, otherwise: self.variable(name)? })?;
        }
        if self.tokens.peek().is_some() {
            return Err(self.expected("the end of the line"));
        }
        self.variables.insert(name, value);
        Ok(())
    }

    fn assigned_value(&mut self, name: &str) -> Parsed {
        if self.take("=") {
            return self.expression();
        }
        let update = self.take_operator(&[("+=", Operator::Add), ("-=", Operator::Subtract)]);
        let operator = update.ok_or_else(|| self.expected("`=`, `+=` or `-=`"))?;
        let change = self.expression()?;
        self.emit(Step::Combine(operator, self.variable(name)?, change))
    }

    fn expression(&mut self) -> Parsed {
        self.left_to_right(&[("or", Operator::Or)], Self::conjunction)
    }

    fn conjunction(&mut self) -> Parsed {
        self.left_to_right(&[("and", Operator::And)], Self::negation)
    }

    fn negation(&mut self) -> Parsed {
        if !self.take("not") {
            return self.comparison();
        }
        let operand = self.nested(Self::negation)?;
        self.emit(Step::Apply(|x| (x == 0.0).into(), operand))
    }

    /// `a < b < c` means `a < b and b < c`.
    fn comparison(&mut self) -> Parsed {
        let mut left = self.sum()?;
        let mut chain = None;
        while let Some(operator) = self.take_operator(COMPARISONS) {
            let right = self.sum()?;
            let link = self.emit(Step::Combine(operator, left, right))?;
            chain = Some(match chain {
                Some(earlier) => self.emit(Step::Combine(Operator::And, earlier, link))?,
                None => link,
            });
            left = right;
        }
        Ok(chain.unwrap_or(left))
    }

    fn sum(&mut self) -> Parsed {
        self.left_to_right(&[("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.left_to_right(&[("*", Operator::Multiply), ("/", Operator::Divide)], Self::factor)
    }

    fn factor(&mut self) -> Parsed {
        if self.take("-") {
            let operand = self.nested(Self::factor)?;
            return self.emit(Step::Apply(|x| -x, operand));
        }
        let base = self.atom()?;
        if !self.take("^") {
            return Ok(base);
        }
        let exponent = self.nested(Self::factor)?;
        self.emit(Step::Combine(Operator::Power, base, exponent))
    }

    fn atom(&mut self) -> Parsed {
        if let Some(TokenKind::Number(value)) = self.tokens.peek().map(|token| token.kind) {
            self.tokens.next();
            return self.emit(Step::Constant(value));
        }
        if self.take("(") {
            let inner = self.nested(Self::expression)?;
            self.expect(")")?;
            return Ok(inner);
        }
        let name = self.word("a value")?;
        if self.take("(") { self.call(name) } else { self.variable(name) }
    }

    fn call(&mut self, function: &str) -> Parsed {
        let first = self.nested(Self::expression)?;
        let step = match function {
            "previous" => Step::Previous(first),
            "bins" => Step::Bins(first),
            "abs" => Step::Apply(f64::abs, first),
            "sqrt" => Step::Apply(f64::sqrt, first),
            "ln" => Step::Apply(f64::ln, first),
            "exp" => Step::Apply(f64::exp, first),
            "floor" => Step::Apply(f64::floor, first),
            "min" => Step::Combine(Operator::Min, first, self.next_argument()?),
            "max" => Step::Combine(Operator::Max, first, self.next_argument()?),
            _ => return Err(format!("there is no function `{function}`")),
        };
        self.expect(")")?;
        self.emit(step)
    }

    fn next_argument(&mut self) -> Parsed {
        self.expect(",")?;
        self.nested(Self::expression)
    }

    fn left_to_right(&mut self, operators: Operators, operand: fn(&mut Self) -> Parsed) -> Parsed {
        let mut left = operand(self)?;
        while let Some(operator) = self.take_operator(operators) {
            let right = operand(self)?;
            left = self.emit(Step::Combine(operator, left, right))?;
        }
        Ok(left)
    }

    /// All recursion passes through here, which bounds the stack.
    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.nesting == MAX_NESTING {
            return Err(format!("more than {MAX_NESTING} levels of nesting"));
        }
        self.nesting += 1;
        let result = rule(self);
        self.nesting -= 1;
        result
    }

    fn emit(&mut self, step: Step) -> Parsed {
        if self.steps.len() == INPUTS.len() + MAX_STEPS {
            return Err(format!("more than {MAX_STEPS} operations"));
        }
        self.steps.push(step);
        Ok(self.steps.len() - 1)
    }

    fn variable(&self, name: &str) -> Parsed {
        let slot = self.variables.get(name).copied();
        slot.ok_or_else(|| format!("`{name}` has no value yet"))
    }

    fn word(&mut self, role: &str) -> Result<&'a str, String> {
        let is_name = |token: &Token| token.kind == TokenKind::Word && !KEYWORDS.contains(&token.text);
        let token = self.tokens.next_if(is_name);
        token.map(|token| token.text).ok_or_else(|| self.expected(role))
    }

    fn take(&mut self, text: &str) -> bool {
        self.tokens.next_if(|token| token.text == text).is_some()
    }

    fn take_operator(&mut self, operators: Operators) -> Option<Operator> {
        let found = operators.iter().find(|(text, _)| self.take(text));
        found.map(|&(_, operator)| operator)
    }

    fn expect(&mut self, text: &str) -> Result<(), String> {
        if self.take(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn expected(&mut self, wanted: &str) -> String {
        match self.tokens.peek() {
            Some(token) => format!("expected {wanted}, found `{}`", token.text),
            None => format!("expected {wanted}, but the line ends"),
        }
    }
}
