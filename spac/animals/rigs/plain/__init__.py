"""Bones for a mesh that has none: which way it stands, where its joints are, and what skin each one carries."""
