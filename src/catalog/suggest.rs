//! What a mistyped name may have meant.

const MOST_SUGGESTIONS: usize = 3;
/// No name is this long, and comparing takes time in proportion to the length.
const LONGEST_WORD: usize = 100;

/// The candidates that are close to `word`, best first. Letter case does not count.
pub fn nearest<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> Vec<String> {
    if word.len() > LONGEST_WORD {
        return Vec::new();
    }
    let word = word.to_lowercase();
    let mut close: Vec<(usize, String)> = candidates
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.as_ref().to_lowercase();
            let distance = strsim::osa_distance(&word, &lower);
            let is_close =
                distance <= word.len().div_ceil(3) || word.len() > 2 && lower.contains(&word);
            is_close.then(|| (distance, candidate.as_ref().to_owned()))
        })
        .collect();
    close.sort();
    close.dedup();
    let only_case_differs = close.first().is_some_and(|best| best.0 == 0);
    close.truncate(if only_case_differs {
        1
    } else {
        MOST_SUGGESTIONS
    });
    close.into_iter().map(|(_, name)| name).collect()
}

/// ` (nearest: a, b)`, or nothing.
pub fn hint(nearest: &[String]) -> String {
    match nearest {
        [] => String::new(),
        names => format!(" (nearest: {})", names.join(", ")),
    }
}
