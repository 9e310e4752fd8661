//! A comparison of two emulated runs, which have instructions in the place of times.

use super::{DiffReport, short_label};
use crate::base::table::{Cell, Table, grouped};

fn change([base, new]: [f64; 2]) -> String {
    format!(
        "{:+.1}%",
        100.0 * (new / base.max(1.0) - f64::from(base > 0.0))
    )
}

impl DiffReport<'_> {
    pub(super) fn work_headline(&self) -> String {
        let sums = self.sides().map(|(_, side)| {
            side.analysis
                .groups
                .iter()
                .map(|it| it.instructions)
                .sum::<f64>()
        });
        let [base, new] = sums.map(|sum| grouped(sum, 0));
        match sums[1].total_cmp(&sums[0]) {
            std::cmp::Ordering::Equal => format!("As many instructions as before: {new}."),
            order => {
                let word = if order.is_gt() { "More" } else { "Fewer" };
                format!("{word} instructions: {base} -> {new} ({}).", change(sums))
            }
        }
    }

    pub(super) fn work_table(&self, rows: usize, name_width: usize) -> Table {
        let mut table = Table::new([
            self.comparison.new.analysis.by.name(),
            "launches",
            "base",
            "new",
            "change",
        ]);
        for pair in self.comparison.pairs.iter().take(rows) {
            let mut launches = pair.groups.map(|it| it.launch_count.to_string()).to_vec();
            launches.dedup();
            let sums = pair.groups.map(|it| it.instructions);
            table.push([
                short_label(self, pair, name_width).into(),
                Cell::Figure(launches.join(" -> ")),
                Cell::Figure(grouped(sums[0], 0)),
                Cell::Figure(grouped(sums[1], 0)),
                Cell::Figure(change(sums)),
            ]);
        }
        table
    }
}
