"""Whole jobs, as the panel, the console, the command line and batch call them."""
