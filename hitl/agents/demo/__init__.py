"""The parts of the demo model that any agent can use. Each agent brings its own rules."""
