"""Simulated CT angiograms of the head and neck, and the CTA network's training task.

Everything here lies on a grid of 1 mm whose axes point right, anterior and superior. Tensors are indexed
``[z, y, x]``, and points are ``(x, y, z)``.
"""
