//! What is known about a GPU: recorded facts, completed and checked against a table of models.
