"""The perceptron and stochastic gradient descent."""
