"""The fault campaign: kills and races, for the desk and for plain LangGraph."""
