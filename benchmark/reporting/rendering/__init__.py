"""Formats a comparison as tables, figures and pages."""
