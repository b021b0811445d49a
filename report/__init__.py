"""Plots and the HTML report. They draw the numbers that a fit gives, and compute none."""
