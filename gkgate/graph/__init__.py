"""Reading and checking graphs and criteria."""
