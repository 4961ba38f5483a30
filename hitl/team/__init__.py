"""The team: its accounts and their rights, its rules, and the notices that it is sent."""
