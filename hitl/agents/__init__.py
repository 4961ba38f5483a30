"""The built-in agents, and the demo model that runs them without a key."""
