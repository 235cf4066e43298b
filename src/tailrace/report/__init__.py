"""Showing a flow and its run: descriptions, diagrams, progress and the HTML report."""
