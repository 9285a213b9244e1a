"""The networks, their model files, devices and inference."""
