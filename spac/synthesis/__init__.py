"""Jobs that make labelled synthetic pictures."""
