"""Numba decorators and general numerical routines."""
