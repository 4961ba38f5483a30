"""The tables that hold a graph's own state."""
