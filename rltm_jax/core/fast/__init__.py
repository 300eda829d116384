"""Folded and sparse forms of the equations, each tested against the plain one."""
