"""The rules by which the demo model plays the office assistant, in English and Chinese."""
