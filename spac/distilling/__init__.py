"""A small, quick model for one user's footage, taught by a large one."""
