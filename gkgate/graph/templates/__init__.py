"""Graphs with parameters: their format, where they are kept, and how they are made and used."""
