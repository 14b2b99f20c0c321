"""Changing the values in a YAML text while every other character stays where it is."""
