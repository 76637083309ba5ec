"""Placements have rules by attribute, which are compiled over our own copy of the catalogue's columns."""
