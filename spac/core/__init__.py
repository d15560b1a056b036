"""The types that every stage shares. Nothing here imports torch or OpenGL."""
