"""The perceptron and Adaline."""
