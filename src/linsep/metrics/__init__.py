"""How well predictions match labels, from sums that add up across batches."""
