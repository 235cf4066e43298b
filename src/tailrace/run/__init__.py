"""Flows, cascades and jobs."""
