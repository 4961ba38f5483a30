"""How the desk talks to each kind of agent."""
