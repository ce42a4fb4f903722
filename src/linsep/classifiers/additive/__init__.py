"""The additive model: a learnt curve for each column, and surfaces for the pairs that matter."""
