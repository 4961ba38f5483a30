"""The types that every other part shares. Nothing here reads or writes anything."""
