"""Simulated stretches of artery, and the training of the network that sizes their lumen."""
