"""Works out what an action will do and where its values came from, with no model and no tool."""
