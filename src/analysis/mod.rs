//! Metrics, findings and comparisons, computed from dispatches.
