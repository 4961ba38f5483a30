"""The Lab page: conversations with their branches, corrections and scenarios."""
