"""The three U-Nets, their files and inference."""
