//! A grid of characters, for diagrams in a terminal.

pub(super) struct Canvas {
    rows: Vec<Vec<char>>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self {
            rows: vec![vec![' '; width]; height],
        }
    }

    /// What falls outside is cut off.
    pub fn put(&mut self, x: usize, y: usize, text: &str) {
        let cells = self.rows.get_mut(y).into_iter().flatten().skip(x);
        cells.zip(text.chars()).for_each(|(cell, c)| *cell = c);
    }

    pub fn frame(&mut self, [x, y, width, height]: [usize; 4], title: &str) {
        let inner = width - 2;
        self.put(x, y, &format!("┌{:─<inner$}┐", format!(" {title} ")));
        for row in y + 1..y + height - 1 {
            self.put(x, row, &format!("│{:inner$}│", ""));
        }
        self.put(x, y + height - 1, &format!("└{:─<inner$}┘", ""));
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.rows
            .iter()
            .map(|row| row.iter().collect::<String>().trim_end().to_owned())
    }
}
