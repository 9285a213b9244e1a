"""Simulators, data sets and the training loop."""
