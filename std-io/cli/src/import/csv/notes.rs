//! Telling the user what was guessed, left out or made null.

use super::Table;
use super::layout::Layout;
use super::plan::Plan;
use super::rows::{Count, Oddities};

impl Table<'_> {
    pub(super) fn notes(
        &self,
        plan: &Plan,
        Oddities { headers, comments, short }: Oddities,
        missing: &[Count],
    ) -> Vec<String> {
        let Layout { header_line, units_line, first_line, title, .. } = &self.layout;
        let units =
            units_line.map_or(String::new(), |line| format!(", their units on line {line}"));
        let place = match header_line {
    None => Some(format!("no line has the columns' names, and the rows start at line {first_line}; if one has, name it with --header")),
    Some(header) => (!title.is_empty() || units_line.is_some() || self.layout.is_header_guessed).then(|| format!("the names are on line {header}{units}, and the rows start at line {first_line}; if not, say so with --header")),
};
        let encoding = (self.options.encoding.is_none() && self.encoding != encoding_rs::UTF_8)
            .then(|| {
                format!(
                    "the text is read as {}; if it is not, say so with --encoding",
                    self.encoding.name()
                )
            });
        let counted = |count: Count, what: String| {
            (count.times > 0).then(|| {
                format!(
                    "{what}: line {}{}",
                    count.line,
                    if count.times > 1 {
                        format!(" and {} more", count.times - 1)
                    } else {
                        String::new()
                    }
                )
            })
        };
        let odd = [
            (headers, "the header comes again, and is left out"),
            (comments, "remarks and totals are left out"),
            (short, "rows end early, and their other cells are null"),
        ]
        .map(|(count, what)| counted(count, what.into()));
        let nulls = plan.columns.iter().zip(missing).map(|(column, &count)| {
            counted(
                count,
                format!("words such as NA are null in the column {:?}", column.field.name),
            )
        });
        encoding
            .into_iter()
            .chain(place)
            .chain(plan.notes.iter().cloned())
            .chain(odd.into_iter().chain(nulls).flatten())
            .collect()
    }
}
