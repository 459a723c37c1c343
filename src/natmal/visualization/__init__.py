"""Projections, plots and the explorer page."""
