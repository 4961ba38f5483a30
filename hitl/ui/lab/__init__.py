"""The Lab page: the timeline, the branches and the graph of one conversation."""
