//! Markdown tables, with a geometric mean under each column of ratios.

pub enum Cell {
    Count(u64),
    Amount(f64),
    Ratio(f64),
    Text(String),
}

pub struct Report {
    logarithms: Vec<Vec<f64>>,
}

impl Report {
    pub fn new(title: &str, headings: &[&str]) -> Self {
        println!(
            "\n### {title}\n\n| {} |\n| --- |{}",
            headings.join(" | "),
            " ---: |".repeat(headings.len() - 1)
        );
        Self { logarithms: vec![Vec::new(); headings.len() - 1] }
    }

    pub fn row(&mut self, name: &str, cells: impl IntoIterator<Item = Cell>) {
        print!("| {name} |");
        for (cell, logarithms) in cells.into_iter().zip(&mut self.logarithms) {
            match cell {
                Cell::Count(count) => print!(" {count} |"),
                Cell::Amount(amount) => print!(" {amount:.2} |"),
                Cell::Text(text) => print!(" {text} |"),
                Cell::Ratio(ratio) => {
                    logarithms.push(ratio.ln());
                    print!(" {ratio:.2}× |");
                }
            }
        }
        println!();
    }

    pub fn print_means(self) {
        let mean = |logarithms: &Vec<f64>| match logarithms.len() {
            0 => " |".to_owned(),
            count => {
                format!(" **{:.2}×** |", (logarithms.iter().sum::<f64>() / count as f64).exp())
            }
        };
        println!("| geometric mean |{}", self.logarithms.iter().map(mean).collect::<String>());
    }
}
