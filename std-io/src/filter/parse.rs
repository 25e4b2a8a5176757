//! The text of a filter.

use std::str::FromStr;

use super::{Comparison, Expression, Filter};
use crate::{Error, Result};

const MAX_DEPTH: usize = 100;
const COMPARISONS: [(&str, Comparison); 8] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text.trim_start() };
        let expression = parser.any(0)?;
        if parser.rest.is_empty() {
            Ok(Self(expression))
        } else {
            Err(parser.expected("`and`, `or` or the end"))
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let found: String = self.rest.chars().take(20).collect();
        Error::Filter(if found.is_empty() {
            format!("expected {what} at the end")
        } else {
            format!("expected {what} at {found:?}")
        })
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        taken
    }

    fn symbol(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol).then(|| self.take(symbol.len())).is_some()
    }

    fn word_len(&self) -> usize {
        self.rest
            .find(|next: char| next.is_whitespace() || "()=!<>,&|'\"`".contains(next))
            .unwrap_or(self.rest.len())
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.rest[..self.word_len()]
            .eq_ignore_ascii_case(keyword)
            .then(|| self.take(keyword.len()))
            .is_some()
    }

    /// A word, or what stands between two of `quotes`, in which a doubled quote is one.
    fn text(&mut self, quotes: &[char], what: &str) -> Result<(String, bool)> {
        let Some(quote) = self.rest.chars().next().filter(|first| quotes.contains(first)) else {
            return if self.word_len() > 0 {
                Ok((self.take(self.word_len()).into(), false))
            } else {
                Err(self.expected(what))
            };
        };
        let mut end = 0;
        while self.rest[end..].starts_with(quote) {
            end += 2 + self.rest[end + 1..]
                .find(quote)
                .ok_or_else(|| self.expected("a closing quote"))?;
        }
        Ok((
            self.take(end)[1..end - 1].replace(&String::from_iter([quote; 2]), &quote.to_string()),
            true,
        ))
    }

    fn any(&mut self, depth: usize) -> Result<Expression> {
        let mut terms = vec![self.all(depth)?];
        while self.keyword("or") || self.symbol("||") {
            terms.push(self.all(depth)?);
        }
        Ok(Expression::Any(terms))
    }

    fn all(&mut self, depth: usize) -> Result<Expression> {
        let mut terms = vec![self.term(depth)?];
        while self.keyword("and") || self.symbol("&&") {
            terms.push(self.term(depth)?);
        }
        Ok(Expression::All(terms))
    }

    fn closed(&mut self, expression: Expression) -> Result<Expression> {
        if self.symbol(")") { Ok(expression) } else { Err(self.expected("`)`")) }
    }

    fn term(&mut self, depth: usize) -> Result<Expression> {
        if depth > MAX_DEPTH {
            return Err(Error::Filter(format!("it nests more than {MAX_DEPTH} deep")));
        }
        if self.keyword("not") {
            return Ok(Expression::Not(self.term(depth + 1)?.into()));
        }
        if self.symbol("(") {
            return self.any(depth + 1).and_then(|inner| self.closed(inner));
        }
        let (field, _) = self.text(&['`'], "a field (in backticks, if its name is unusual)")?;
        let compare = |this: &mut Self, comparison| {
            this.text(&['\'', '"'], "a value").map(|(value, is_quoted)| {
                Expression::Compare(field.clone(), comparison, value, is_quoted)
            })
        };
        if let Some(&(_, comparison)) = COMPARISONS.iter().find(|(symbol, _)| self.symbol(symbol)) {
            return compare(self, comparison);
        }
        let (is, not) = (self.keyword("is"), self.keyword("not"));
        let expression = if is && self.keyword("null") {
            Expression::IsNull(field)
        } else if !is && self.keyword("in") && self.symbol("(") {
            let mut values = vec![compare(self, Comparison::Equal)?];
            while self.symbol(",") {
                values.push(compare(self, Comparison::Equal)?);
            }
            self.closed(Expression::Any(values))?
        } else if is || not {
            return Err(self.expected(if is { "`null`" } else { "`in (`" }));
        } else {
            Expression::Compare(field, Comparison::Equal, "true".into(), false)
        };
        Ok(if not { Expression::Not(expression.into()) } else { expression })
    }
}
