"""How a review gets decided: by people, by standing rules, or by its deadline."""
