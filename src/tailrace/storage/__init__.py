"""Listing, opening, staging and committing files."""
