"""Posed animals into labelled pictures. Only `rasterizer` touches OpenGL, and it belongs in worker processes."""
