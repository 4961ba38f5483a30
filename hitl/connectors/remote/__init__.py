"""What the connectors for agents on other servers share."""
