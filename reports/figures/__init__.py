"""Figures, as inline SVG. They are drawn from plain tables."""
