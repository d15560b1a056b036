"""Renders repainted so that they look more like photos, with their labels left valid."""
