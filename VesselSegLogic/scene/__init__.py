"""MRML nodes to core types and back. Imports slicer, never qt."""
