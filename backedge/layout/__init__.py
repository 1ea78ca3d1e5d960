"""Lays a topology out on a grid of terminal cells."""
