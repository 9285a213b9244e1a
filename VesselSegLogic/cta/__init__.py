"""CT angiography."""
