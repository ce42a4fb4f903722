"""Models that follow from each class's mean and scatter."""
